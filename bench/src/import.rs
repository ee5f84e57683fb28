//! Importing history: four connections at once, with keys from `snowflake_id_at` or the default.

use std::thread;

use harness::Server;

use crate::measure::{interleave, median, production, seconds};
use crate::report::{Report, Target};

const IMPORTERS: u32 = 4;
const ROUNDS: usize = 5;

const SHARED_DATES: &str = "timestamptz '2020-01-01Z' + n % 80 * interval '24 hours'";
const OWN_TIMES: &str = "timestamptz '2020-01-01Z' + n * interval '1 second'";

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

/// `IMPORT_ROWS` sets the size.
pub fn run(report: &mut Report) {
    let rows = std::env::var("IMPORT_ROWS").map_or(1_000_000, |rows| rows.parse().unwrap());
    let server = production().start();
    prepare(&server, "dates", rows, SHARED_DATES);
    let times = interleave(ROUNDS, 2, |contender| {
        load(&server, [WITH_DEFAULT, WITH_ID_AT][contender], "dates", rows)
    });
    let [default, id_at] = [median(&times[0]), median(&times[1])];
    report.figure(&format!("{IMPORTERS} importers, {rows} rows, the default"), default, "s");
    report.figure("the same with snowflake_id_at on 80 dates, no collision", id_at, "s");
    report.check("time / the default's", id_at / default, Target::AtMost(3.0));

    // Each new time costs a look into the table, so this is the slowest case.
    let fewer = rows / 10;
    prepare(&server, "times", fewer, OWN_TIMES);
    let per_row = load(&server, WITH_ID_AT, "times", fewer) * 1e6 / f64::from(fewer);
    report.figure("snowflake_id_at where each row has a time of its own", per_row, "µs a row");
}
