//! Daily counters, in shared memory and in Redis.

mod flash_sale;
mod local;
mod redis;
mod shares;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::SystemTime;

use harness::{Config, Conn, Server, eventually};

/// 2025-03-02 00:00:00 UTC, as a second of the `daily` layout. In the past, as libfaketime shows a
/// signal handler the real time, by which a `statement_timeout` in the future would never be due.
const MIDNIGHT: i64 = 1_740_873_600 - EPOCH;
const EPOCH: i64 = 1_640_995_200;
/// Of 2025-03-01, so that a test meets midnight only where it means to.
const NOON: i64 = MIDNIGHT - 12 * 3600;

/// A running clock that now reads the start of `second`. The offset is rounded up, because a quick
/// server could otherwise answer the next call within the second before.
fn clock_at(second: i64) -> String {
    let now_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    format!("{:+.3}", ((EPOCH + second) * 1000 - now_ms + 1) as f64 / 1000.0)
}

/// With no worker ID, which daily counters do not need.
fn at_noon() -> Config {
    Config::default().unset("snowflake_id.worker_id").clock(&clock_at(NOON))
}

fn second_of(id: i64) -> i64 {
    id >> 32
}

fn counter_of(id: i64) -> i64 {
    id & 0xffff_ffff
}

fn call(key: &str) -> String {
    format!("SELECT snowflake_daily_nextval('{key}')")
}

#[track_caller]
fn next(conn: &mut Conn, key: &str) -> i64 {
    conn.one(&call(key))
}

#[track_caller]
fn draw(conn: &mut Conn, key: &str, count: usize) -> Vec<i64> {
    conn.column(&format!("{} FROM generate_series(1, {count})", call(key)))
}

/// Sorts the numbers.
#[track_caller]
fn assert_distinct(numbers: &mut [i64]) {
    numbers.sort_unstable();
    assert_eq!(numbers.windows(2).find(|pair| pair[0] == pair[1]), None);
}

/// 16 clients in four time zones draw IDs of one key while `act` runs. It is given a function that
/// waits until every client has begun and ended a statement.
fn crowd(server: &Server, key: &str, act: impl FnOnce(&dyn Fn())) -> Vec<i64> {
    const ZONES: [&str; 4] = ["UTC", "Pacific/Kiritimati", "Pacific/Pago_Pago", "Asia/Kathmandu"];
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }

    let (stop, rounds) = (&AtomicBool::new(false), [const { AtomicUsize::new(0) }; 16]);
    let client = |zone: &str, rounds: &AtomicUsize| {
        let (mut conn, mut ids) = (server.connect(), Vec::new());
        conn.run(&format!("SET timezone = '{zone}'"));
        while !stop.load(SeqCst) {
            ids.extend(draw(&mut conn, key, 50));
            rounds.fetch_add(1, SeqCst);
            thread::sleep(std::time::Duration::from_millis(20));
        }
        assert!(ids.is_sorted(), "a client's IDs fell");
        ids
    };
    thread::scope(|scope| {
        let clients = rounds.iter().zip(ZONES.iter().cycle());
        let clients: Vec<_> =
            clients.map(|(own, zone)| scope.spawn(|| client(zone, own))).collect();
        let stopper = StopOnDrop(stop);
        act(&|| {
            let before = rounds.each_ref().map(|count| count.load(SeqCst));
            let moved = |(count, before): (&AtomicUsize, usize)| count.load(SeqCst) > before + 1;
            eventually("every client draws", || rounds.iter().zip(before).all(moved));
        });
        drop(stopper);
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    })
}

/// Takes a crowd over midnight, back before it, and over it again. Returns the counters that were
/// drawn on each day, in order, having seen that none came twice.
fn counters_around_midnight(server: &Server) -> BTreeMap<&'static str, Vec<i64>> {
    let mut conn = server.connect();
    let mut is_past = || conn.one::<bool>("SELECT clock_timestamp() >= '2025-03-02Z'");
    let ids = crowd(server, "order", |all_draw| {
        all_draw();
        for _ in 0..2 {
            server.move_clock(&clock_at(MIDNIGHT - 1));
            eventually("it is midnight", &mut is_past);
            all_draw();
            server.move_clock(&clock_at(MIDNIGHT - 600));
            assert!(!is_past());
            all_draw();
        }
    });
    let mut days: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for id in ids {
        let day = if second_of(id) < MIDNIGHT { "20250301" } else { "20250302" };
        days.entry(day).or_default().push(counter_of(id));
    }
    assert_eq!(days.len(), 2);
    days.values_mut().for_each(|counters| assert_distinct(counters));
    days
}
