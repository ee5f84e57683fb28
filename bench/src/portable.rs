//! The portable edition: single-row inserts, and the memory of one long statement.

use std::thread;
use std::time::Duration;

use harness::{Conn, Server, Stage};

use crate::commits::{CLIENTS, ROUND, ROUNDS, insert_for_a_round};
use crate::measure::{interleave, median, private_kb, production, seconds};
use crate::report::Report;
use crate::report::Target::{AtLeast, AtMost};

const ROWS: u64 = 1_000_000;
const KEYS: [(&str, &str); 4] = [
    ("bigserial", "bigserial"),
    ("the default layout", "bigint DEFAULT snowflake_nextval()"),
    ("another preset", "bigint DEFAULT snowflake_nextval('js53')"),
    (
        "written-out fields",
        "bigint DEFAULT snowflake_nextval('time=41 worker=10 sequence=12 epoch=2024-01-01')",
    ),
];

fn single_rows(conns: &mut [Conn], report: &mut Report) {
    for (table, (_, key)) in KEYS.iter().enumerate() {
        conns[0].run(&format!("CREATE TABLE t{table} (id {key} PRIMARY KEY, n int)"));
    }
    let rates = interleave(ROUNDS, KEYS.len(), |contender| {
        let table = &format!("t{contender}");
        let rows: usize = thread::scope(|scope| {
            let clients =
                conns.iter_mut().map(|conn| scope.spawn(|| insert_for_a_round(conn, table)));
            clients.collect::<Vec<_>>().into_iter().map(|client| client.join().unwrap().len()).sum()
        });
        rows as f64 / ROUND.as_secs_f64()
    });
    let rates: Vec<f64> = rates.iter().map(|samples| median(samples)).collect();
    for ((name, _), rate) in KEYS.iter().zip(&rates) {
        let unit = format!("a second, {:.2} of bigserial's", rate / rates[0]);
        report.figure(&format!("{CLIENTS} clients, {name}"), *rate, &unit);
    }
    for (key, least) in [(1, 0.8), (2, 0.7), (3, 0.7)] {
        let name = format!("portable, {}: throughput / bigserial's", KEYS[key].0);
        report.check(&name, rates[key] / rates[0], AtLeast(least));
    }
}

fn long_statement(mut conn: Conn, rows: u64, report: &mut Report) {
    let insert = |rows: u64| format!("INSERT INTO bulk (n) SELECT generate_series(1, {rows})");
    conn.run(&format!("CREATE TABLE bulk (id {} PRIMARY KEY, n int)", KEYS[1].1));
    // A short statement first, which fills the connection's caches.
    conn.run(&insert(10_000));
    let pid = conn.pid();
    let before = private_kb(pid);
    let (mut peak, mut took) = (before, 0.0);
    thread::scope(|scope| {
        let statement = scope.spawn(|| took = seconds(|| conn.run(&insert(rows))));
        while !statement.is_finished() {
            peak = peak.max(private_kb(pid));
            thread::sleep(Duration::from_millis(100));
        }
    });
    report.figure(&format!("one statement of {rows} rows"), took, "s");
    report.check("the backend's growth during it, kB", peak - before, AtMost(1024.0));
}

fn start() -> Server {
    production().stage(Stage::current().without_extension()).empty().start()
}

pub fn run(report: &mut Report) {
    let server = start();
    let conn = server.create_portable_database("shop");
    let mut conns: Vec<Conn> = (0..CLIENTS).map(|_| server.connect_as_owner("shop")).collect();
    single_rows(&mut conns, report);
    long_statement(conn, ROWS, report);
}

pub fn run_scale(report: &mut Report) {
    let server = start();
    long_statement(server.create_portable_database("shop"), 10 * ROWS, report);
}
