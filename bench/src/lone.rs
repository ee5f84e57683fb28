//! What a web application sees: one call in a transaction, a new connection, a server just started.
//!
//! pgEdge's `snowflake` and `pg_snowid` take part if they are installed in the PostgreSQL.

use std::thread::sleep;
use std::time::Duration;

use harness::{Conn, Server, Stop};

use crate::editions::{Peer, start_with_peers};
use crate::measure::{create_yardsticks, interleave, median, production, seconds};
use crate::report::Report;
use crate::report::Target::AtMost;

const ROUNDS: usize = 6;
const CALLS_PER_ROUND: usize = 400;
const PAUSE: Duration = Duration::from_millis(2);
const QUIET: Duration = Duration::from_millis(1100);

#[derive(Clone, Copy)]
struct Contender {
    name: &'static str,
    /// The arguments of `time_call`.
    timed: &'static str,
    /// A column's default.
    default: &'static str,
}

const fn contender(name: &'static str, timed: &'static str, default: &'static str) -> Contender {
    Contender { name, timed, default }
}

const OURS: usize = 0;
const NEXTVAL: usize = 1;

const ALWAYS: [Contender; 3] = [
    contender("snowflake_nextval", "'snowflake_nextval()', 0", "snowflake_nextval()"),
    contender("nextval", "'nextval(regclass)', 'plain'::regclass", "nextval('plain')"),
    contender("the floor", "'floor_call()', 0", "floor_call()"),
];

pub fn run(report: &mut Report) {
    let (server, peers) = start_with_peers();
    let contenders = set_up(&server, &peers);
    for synchronous_commit in ["on", "off"] {
        lone_calls(report, &server, &contenders, synchronous_commit);
    }
    after_quiet(report, &server, &contenders);
    first_inserts(report, &server, &contenders);
    drop(server);
    after_restarts(report);
}

fn set_up(server: &Server, peers: &[&Peer]) -> Vec<Contender> {
    create_yardsticks(server);
    let mut conn = server.connect();
    conn.run("CREATE TABLE work (n int PRIMARY KEY GENERATED ALWAYS AS IDENTITY)");
    let peers = peers.iter().map(|peer| contender(peer.name, peer.timed, peer.draw));
    let contenders: Vec<_> = ALWAYS.into_iter().chain(peers).collect();
    for (index, Contender { default, .. }) in contenders.iter().enumerate() {
        // The floor's numbers repeat, so no table has a unique index.
        conn.run(&format!(
            "CREATE TABLE t{index} (id bigint DEFAULT {default}); CREATE INDEX ON t{index} (id)"
        ));
    }
    contenders
}

/// Microseconds, measured inside the server.
fn time_call(conn: &mut Conn, contender: &Contender) -> f64 {
    conn.text(&format!("SELECT time_call({})", contender.timed)).parse::<f64>().unwrap() / 1000.0
}

fn lone_calls(report: &mut Report, server: &Server, contenders: &[Contender], commit: &str) {
    let mut conn = server.connect();
    conn.run(&format!("SET synchronous_commit = {commit}"));
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for (contender, samples) in contenders.iter().zip(&mut samples) {
            // This call follows the others' turns. `after_quiet` measures such calls.
            time_call(&mut conn, contender);
            for _ in 0..CALLS_PER_ROUND {
                conn.run("INSERT INTO work DEFAULT VALUES");
                sleep(PAUSE);
                samples.push(time_call(&mut conn, contender));
            }
        }
    }
    let mean = |index: usize| samples[index].iter().sum::<f64>() / samples[index].len() as f64;
    let middle = |index: usize| median(&samples[index]);
    for (index, Contender { name, .. }) in contenders.iter().enumerate() {
        let slowest = samples[index].iter().copied().fold(0.0, f64::max);
        let rest = format!("us in the median, mean {:.2}, slowest {slowest:.0}", mean(index));
        report.figure(
            &format!("a lone call, synchronous_commit {commit}, {name}"),
            middle(index),
            &rest,
        );
    }
    report_slow_calls(report, &samples[OURS]);
    report.check("a lone call / nextval, median", middle(OURS) / middle(NEXTVAL), AtMost(0.25));
    report.check("a lone call / nextval, mean", mean(OURS) / mean(NEXTVAL), AtMost(0.15));
}

/// The few calls that check everything and renew the reservation set the mean apart from the median.
fn report_slow_calls(report: &mut Report, samples: &[f64]) {
    let limit = 10.0 * median(samples);
    let slow: Vec<f64> = samples.iter().copied().filter(|&sample| sample > limit).collect();
    let added = slow.iter().sum::<f64>() / samples.len() as f64;
    let rest = format!("of {}, which add {added:.2} us to the mean", samples.len());
    report.figure("our calls that take over ten times the median", slow.len() as f64, &rest);
}

fn after_quiet(report: &mut Report, server: &Server, contenders: &[Contender]) {
    let mut conn = server.connect();
    let samples = interleave(3, contenders.len(), |index| {
        sleep(QUIET);
        time_call(&mut conn, &contenders[index])
    });
    for (Contender { name, .. }, samples) in contenders.iter().zip(&samples) {
        report.figure(&format!("a call after a quiet second, {name}"), median(samples), "us");
    }
}

fn first_insert_ms(server: &Server, table: &str) -> f64 {
    let mut conn = server.connect();
    1000.0 * seconds(|| conn.run(&format!("INSERT INTO {table} DEFAULT VALUES")))
}

/// The median milliseconds of a new connection's first insert into each table.
pub fn first_insert_costs(tables: &[(&Server, String)]) -> Vec<f64> {
    let samples = interleave(300, tables.len(), |index| {
        let (server, table) = &tables[index];
        // Let the last connection's process end.
        sleep(PAUSE);
        first_insert_ms(server, table)
    });
    samples.iter().map(|samples| median(samples)).collect()
}

fn first_inserts(report: &mut Report, server: &Server, contenders: &[Contender]) {
    let tables: Vec<_> = (0..contenders.len()).map(|index| (server, format!("t{index}"))).collect();
    let costs = first_insert_costs(&tables);
    for (Contender { name, .. }, cost) in contenders.iter().zip(&costs) {
        report.figure(&format!("a connection's first insert, {name}"), *cost, "ms");
    }
    let ratio = costs[OURS] / costs[NEXTVAL];
    report.check("a connection's first insert / bigserial's", ratio, AtMost(1.6));
}

fn after_restarts(report: &mut Report) {
    let cases = [
        ("nothing preloaded", production(), "bigint DEFAULT snowflake_nextval()"),
        ("preloaded", production().preload(), "bigint DEFAULT snowflake_nextval()"),
        ("bigserial", production(), "bigserial"),
    ];
    let mut servers = cases.each_ref().map(|(_, config, key)| {
        let server = config.clone().start();
        server.connect().run(&format!("CREATE TABLE t (id {key} PRIMARY KEY)"));
        server
    });
    let samples = interleave(7, servers.len(), |index| {
        first_insert_ms(&servers[index], "t");
        servers[index].restart(Stop::Fast);
        first_insert_ms(&servers[index], "t")
    });
    for ((name, ..), samples) in cases.iter().zip(&samples) {
        report.figure(&format!("the first insert after a restart, {name}"), median(samples), "ms");
    }
    let ratio = median(&samples[0]) / median(&samples[2]);
    report.check("the first insert after a restart / bigserial's", ratio, AtMost(5.0));
}
