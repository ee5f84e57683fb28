//! Importing history: four connections at once, with keys from `snowflake_id_at` or the default.

use std::thread;

use harness::{Conn, Server};

use crate::editions::{Edition, start_with_peers};
use crate::measure::{interleave, least, median, production, seconds};
use crate::report::{Report, Target};

const IMPORTERS: u32 = 4;
const ROUNDS: usize = 2;

const SHARED_DATES: &str = "timestamptz '2020-01-01Z' + n % 80 * interval '24 hours'";

/// What one connection imports: the rows that the table has already, and the time of row `n` in seconds.
const CASES: [(&str, u32, &str); 5] = [
    ("own times, in order", 0, "n * 60"),
    ("own times, shuffled", 0, "n::bigint * 7919 % 100003 * 60"),
    ("own times, shuffled, among as many older rows", 100_000, "n::bigint * 7919 % 100003 * 60"),
    ("three rows for each time, in order", 0, "n / 3 * 60"),
    ("3,000 dates, shuffled", 0, "n * 7 % 3000 * 86400"),
];

const WITH_DEFAULT: &str = "INSERT INTO t (at) SELECT at";
const WITH_ID_AT: &str = "INSERT INTO t (id, at) SELECT snowflake_id_at('t', at), at";

fn prepare(server: &Server, table: &str, rows: u32, time: &str) {
    let mut conn = server.connect();
    for importer in 0..IMPORTERS {
        conn.run(&format!(
            "CREATE TABLE {table}_{importer} AS
             SELECT {time} AS at FROM generate_series(1, {}) n",
            rows / IMPORTERS
        ));
    }
    conn.run("VACUUM ANALYZE");
}

/// The seconds until all importers have committed. A collision would fail on the primary key.
fn load(server: &Server, insert: &str, source: &str, rows: u32) -> f64 {
    let mut conn = server.connect();
    conn.run(
        "DROP TABLE IF EXISTS t;
         CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_nextval(), at timestamptz)",
    );
    conn.run("CHECKPOINT");
    let importers: Vec<_> = (0..IMPORTERS).map(|number| (number, server.connect())).collect();
    let took = seconds(|| {
        thread::scope(|scope| {
            for (number, mut conn) in importers {
                scope.spawn(move || conn.run(&format!("{insert} FROM {source}_{number}")));
            }
        });
    });
    let right = if insert == WITH_ID_AT { "snowflake_time(id) = at" } else { "true" };
    let loaded: i64 = conn.one(&format!("SELECT count(*) FROM t WHERE {right}"));
    assert_eq!(loaded, i64::from(rows / IMPORTERS * IMPORTERS));
    took
}

pub fn run(report: &mut Report) {
    let rows = 1_000_000;
    let server = production().start();
    prepare(&server, "dates", rows, SHARED_DATES);
    let times = interleave(ROUNDS, 2, |contender| {
        load(&server, [WITH_DEFAULT, WITH_ID_AT][contender], "dates", rows)
    });
    let [default, id_at] = [median(&times[0]), median(&times[1])];
    report.figure(&format!("{IMPORTERS} importers, {rows} rows, the default"), default, "s");
    report.figure("the same with snowflake_id_at on 80 dates, no collision", id_at, "s");
    report.check("time / the default's", id_at / default, Target::AtMost(3.0));

    let (server, _) = start_with_peers();
    for edition in Edition::BOTH {
        let mut conn = edition.open(&server);
        for (case, older, time) in CASES {
            let cost = added_to_a_row(&mut conn, older, time);
            let name = format!("{}, {case}, us a row", edition.name());
            match case.starts_with("own times") {
                true => report.check(&name, cost, Target::AtMost(10.0)),
                false => report.figure(&name, cost, ""),
            }
        }
    }
}

/// The microseconds that `snowflake_id_at` adds to each row, over a key that is computed from the time.
fn added_to_a_row(conn: &mut Conn, older: u32, time: &str) -> f64 {
    const ROWS: u32 = 100_000;
    let start = "timestamptz '2015-01-01Z'";
    conn.run(&format!(
        "DROP TABLE IF EXISTS old;
         CREATE TABLE old AS SELECT n, snowflake_min_id(at) AS tick, at
         FROM (SELECT n, {start} + {time} * interval '1 s' AS at FROM generate_series(1, {ROWS}) n) AS times"
    ));
    let samples = interleave(2, 2, |contender| {
        conn.run(&format!(
            "DROP TABLE IF EXISTS t;
             CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_nextval(), at timestamptz);
             INSERT INTO t SELECT tick + 200000 + n, at FROM old WHERE n <= {older}"
        ));
        let key = ["tick + n", "snowflake_id_at('t', at)"][contender];
        seconds(|| conn.run(&format!("INSERT INTO t SELECT {key}, at FROM old")))
    });
    (least(&samples[1]) - least(&samples[0])) * 1e6 / f64::from(ROWS)
}
