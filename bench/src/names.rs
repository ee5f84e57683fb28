//! What the generator costs under its other names, `snowflake_id` and `snowflake_serial`.

use std::thread;
use std::time::{Duration, Instant};

use harness::{Conn, Server};

use crate::measure::{call_costs, interleave, median, production};
use crate::report::Report;
use crate::report::Target::{AtLeast, AtMost};

const ROUNDS: usize = 5;
/// Long enough for two renewals of the reservation.
const ROUND: Duration = Duration::from_secs(1);

fn compare_calls(server: &Server, report: &mut Report) {
    let calls = [
        "snowflake_nextval()",
        "snowflake_id()",
        "snowflake_nextval('pgedge')",
        "snowflake_id('pgedge')",
        "snowflake_serial()",
        "nextval('theirs_id_seq')",
    ];
    let costs = call_costs(&mut [server.connect()], &calls.map(|call| (0, call)));
    calls.iter().zip(&costs).for_each(|(call, cost)| report.figure(call, *cost, "ns"));
    report.check("snowflake_id / snowflake_nextval", costs[1] / costs[0], AtMost(1.05));
    report.check("the same with a layout", costs[3] / costs[2], AtMost(1.05));
    report.check("snowflake_serial / nextval", costs[4] / costs[5], AtMost(2.5));
}

/// How many rows one client inserts in a second, each in a transaction of its own.
fn insert_rate(conn: &mut Conn, table: &str) -> f64 {
    let insert = conn.client.prepare(&format!("INSERT INTO {table} (n) VALUES (1)")).unwrap();
    let (start, mut rows) = (Instant::now(), 0);
    while start.elapsed() < ROUND {
        rows += conn.client.execute(&insert, &[]).unwrap();
    }
    rows as f64 / start.elapsed().as_secs_f64()
}

fn compare_inserts(server: &Server, report: &mut Report, clients: usize, flush: &str) {
    let options = format!("options=-csynchronous_commit={flush}");
    let mut conns: Vec<Conn> = (0..clients).map(|_| server.connect_with(&options)).collect();
    let rates = interleave(ROUNDS, 2, |contender| {
        let table = ["ours", "theirs"][contender];
        thread::scope(|scope| {
            let threads: Vec<_> =
                conns.iter_mut().map(|conn| scope.spawn(|| insert_rate(conn, table))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        })
    });
    let (ours, theirs) = (median(&rates[0]), median(&rates[1]));
    let case = format!("{clients} at once, synchronous_commit {flush}");
    report.figure(&format!("{case}, snowflake_serial"), ours, "inserts a second");
    report.figure(&format!("{case}, bigserial"), theirs, "inserts a second");
    report.check(&format!("{case}, rate / bigserial's"), ours / theirs, AtLeast(0.9));
}

pub fn run(report: &mut Report) {
    let server = production().start();
    server.connect().run(
        "CREATE TABLE ours (id bigint PRIMARY KEY DEFAULT snowflake_serial(), n int);
         CREATE TABLE theirs (id bigserial PRIMARY KEY, n int)",
    );
    compare_calls(&server, report);
    compare_inserts(&server, report, 1, "on");
    compare_inserts(&server, report, 8, "on");
    // Without a flush at each commit, the disk cannot hide the cost of the call.
    compare_inserts(&server, report, 8, "off");
}
