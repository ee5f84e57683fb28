//! An application's transactions at a steady rate, with how long each took and which ones failed.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use postgres::{Client, NoTls};

use crate::process::eventually;

pub struct Traffic {
    turns: Arc<Turns>,
    clients: Vec<JoinHandle<Outcome>>,
}

#[derive(Default)]
struct Turns {
    next: AtomicU64,
    stop: AtomicBool,
}

#[derive(Default)]
pub struct Outcome {
    /// From when each transaction was due, so a wait behind a stalled one counts too.
    pub seconds: Vec<f64>,
    pub failures: Vec<String>,
    /// When each was due, in the order of `seconds`.
    due: Vec<Instant>,
}

impl Outcome {
    /// The seconds of the slowest transaction that was due in `period`.
    pub fn slowest_in(&self, period: &Range<Instant>) -> f64 {
        let within = self.due.iter().zip(&self.seconds).filter(|(due, _)| period.contains(due));
        within.map(|(_, seconds)| *seconds).fold(0.0, f64::max)
    }
}

impl Traffic {
    /// `transaction` gives the statements of each turn, which count up from 0.
    pub fn start(
        conninfo: &str,
        clients: usize,
        per_second: u32,
        transaction: impl Fn(u64) -> String + Clone + Send + 'static,
    ) -> Self {
        let connections: Vec<_> =
            (0..clients).map(|_| Client::connect(conninfo, NoTls).unwrap()).collect();
        let (turns, began) = (Arc::new(Turns::default()), Instant::now());
        let serve = |mut client: Client| {
            let (turns, transaction) = (turns.clone(), transaction.clone());
            thread::spawn(move || {
                let mut outcome = Outcome::default();
                while !turns.stop.load(Relaxed) {
                    let turn = turns.next.fetch_add(1, Relaxed);
                    let due = began + Duration::from_secs_f64(turn as f64 / f64::from(per_second));
                    thread::sleep(due.saturating_duration_since(Instant::now()));
                    if let Err(error) = client.batch_execute(&transaction(turn)) {
                        outcome.failures.push(format!("turn {turn}: {error:?}"));
                    }
                    outcome.seconds.push(due.elapsed().as_secs_f64());
                    outcome.due.push(due);
                }
                outcome
            })
        };
        Self { clients: connections.into_iter().map(serve).collect(), turns }
    }

    /// Waits until every client could have had two more turns.
    #[track_caller]
    pub fn flows(&self) {
        let enough = self.turns.next.load(Relaxed) + 2 * self.clients.len() as u64;
        eventually("transactions run", || self.turns.next.load(Relaxed) > enough);
    }

    pub fn finish(mut self) -> Outcome {
        self.turns.stop.store(true, Relaxed);
        let mut all = Outcome::default();
        for outcome in self.clients.drain(..).map(|client| client.join().unwrap()) {
            all.seconds.extend(outcome.seconds);
            all.due.extend(outcome.due);
            all.failures.extend(outcome.failures);
        }
        all
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.turns.stop.store(true, Relaxed);
    }
}
