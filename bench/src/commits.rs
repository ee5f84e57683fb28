//! Single-row inserts from several clients, where a flush of the reservation could show.

use std::thread;
use std::time::{Duration, Instant};

use harness::Conn;

use crate::measure::{interleave, median, production, quantile, seconds};
use crate::report::Report;
use crate::report::Target::{AtLeast, AtMost};

pub const CLIENTS: usize = 8;
pub const ROUNDS: usize = 10;
/// Long enough for two renewals of the reservation.
pub const ROUND: Duration = Duration::from_secs(1);

/// The milliseconds of each insert.
pub fn insert_for_a_round(conn: &mut Conn, table: &str) -> Vec<f64> {
    let insert = conn.client.prepare(&format!("INSERT INTO {table} (n) VALUES (1)")).unwrap();
    let (start, mut latencies) = (Instant::now(), Vec::new());
    while start.elapsed() < ROUND {
        latencies.push(1000.0 * seconds(|| _ = conn.client.execute(&insert, &[]).unwrap()));
    }
    latencies
}

pub fn run(report: &mut Report) {
    let server = production().start();
    server.connect().run(
        "CREATE TABLE ours (id bigint PRIMARY KEY DEFAULT snowflake_nextval(), n int);
         CREATE TABLE theirs (id bigserial PRIMARY KEY, n int)",
    );
    let mut conns: Vec<Conn> = (0..CLIENTS).map(|_| server.connect()).collect();
    let mut tails = [Vec::new(), Vec::new()];
    let rates = interleave(ROUNDS, 2, |contender| {
        let table = ["ours", "theirs"][contender];
        let latencies: Vec<f64> = thread::scope(|scope| {
            let clients =
                conns.iter_mut().map(|conn| scope.spawn(|| insert_for_a_round(conn, table)));
            clients
                .collect::<Vec<_>>()
                .into_iter()
                .flat_map(|client| client.join().unwrap())
                .collect()
        });
        tails[contender].push(quantile(&latencies, 0.999));
        latencies.len() as f64 / ROUND.as_secs_f64()
    });
    let (rate, tail) = ([0, 1].map(|i| median(&rates[i])), tails.map(|tail| median(&tail[1..])));
    for (i, name) in ["snowflake_id", "bigserial"].into_iter().enumerate() {
        report.figure(
            &format!("8 clients, {name}"),
            rate[i],
            &format!("a second, p99.9 {:.2} ms", tail[i]),
        );
    }
    report.check("throughput / bigserial's", rate[0] / rate[1], AtLeast(0.98));
    report.check("p99.9 latency / bigserial's", tail[0] / tail[1], AtMost(1.1));

    // By our one page, as PostgreSQL and autovacuum write WAL of their own after a load.
    let position =
        "SELECT (lsn - '0/0')::float8 FROM page_header(get_raw_page('snowflake_reservation', 0))";
    conns[0].run("CREATE EXTENSION pageinspect");
    let before: f64 = conns[0].one(position);
    thread::sleep(Duration::from_secs(5));
    let moved = conns[0].one::<f64>(position) - before;
    report.check("the reservation's WAL position in 5 idle seconds, bytes on", moved, AtMost(0.0));
}
