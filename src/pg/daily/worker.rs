//! The background worker that fetches blocks of counter values from Redis.
//!
//! Only its main thread touches shared memory. Each lane of the mailbox has a thread for the
//! network, so neither a slow Redis nor a slow name look-up delays a reload or a shutdown.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use pgrx::prelude::*;

use super::{ANSWERS, REQUESTS, STATE, source};
use crate::engine::daily::{Block, BlockRequest, FetchError, LANES, Source};
use crate::pg::host::Postgres;
use crate::pg::settings;
use crate::pg::sys::worker::{self, Wake, Worker};
use crate::store::redis::{Connection, fetch_block};

const REDIS_TIMEOUT: Duration = Duration::from_secs(2);

/// Whether or not `counter_url` is set, as a reload may set it.
pub fn register() {
    worker::register("snowflake_id counters", "snowflake_counters_main");
}

/// The threads of one URL. Each ends when this is dropped and its fetch is over.
struct Lanes {
    source: Source,
    requests: [Sender<BlockRequest>; LANES],
    answers: Receiver<(BlockRequest, Result<Block, FetchError>)>,
}

impl Lanes {
    fn start(worker: &Worker, url: &str) -> Self {
        let (answer, answers) = mpsc::channel();
        let requests = std::array::from_fn(|_| {
            let (answer, (sender, requests)) = (answer.clone(), mpsc::channel());
            let mut redis = url.parse().map(|url| Connection::new(url, REDIS_TIMEOUT));
            worker.spawn(move |waker| {
                for request in requests {
                    let fetched = match &mut redis {
                        Ok(redis) => fetch_block(redis, &request),
                        Err(bad_url) => Err(FetchError::from(&*bad_url)),
                    };
                    if answer.send((request, fetched)).is_err() {
                        return;
                    }
                    waker.wake();
                }
            });
            sender
        });
        // An earlier worker, or the threads of an earlier URL, may have left some unanswered.
        STATE.get().reopen(&Postgres);
        Self { source: Source::of_url(Some(url)), requests, answers }
    }

    fn deliver(&self) {
        for (request, fetched) in self.answers.try_iter() {
            STATE.get().answer(&Postgres, &request, fetched);
            ANSWERS.get().broadcast();
        }
    }

    fn dispatch(&self) {
        for request in STATE.get().collect(&Postgres, self.source) {
            if self.requests[request.lane].send(request).is_err() {
                error!("a thread that fetches daily counters has ended");
            }
        }
    }
}

pub fn run() {
    let worker = Worker::begin();
    loop {
        let url = settings::counter_url();
        let lanes = url.as_deref().map(|url| Lanes::start(&worker, url));
        while settings::counter_url() == url {
            source::agree();
            lanes.iter().for_each(Lanes::deliver);
            // After the answers, as ringing one bell stops a process listening to another.
            let listener = REQUESTS.get().listen();
            lanes.iter().for_each(Lanes::dispatch);
            let wake = worker.wait(None);
            drop(listener);
            if wake == Wake::Stop {
                worker.exit();
            }
        }
    }
}
