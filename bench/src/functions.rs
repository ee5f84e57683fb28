//! Every function that reads or converts IDs, in both editions: over many rows, and for a single row.

use harness::Conn;

use crate::editions::{Edition, LAYOUTS, Peer, start_with_peers};
use crate::measure::{interleave, least, seconds};
use crate::report::Report;
use crate::report::Target::AtMost;

const NEXTVAL: &str = "nextval('plain')";
const ARITHMETIC: &str = "to_timestamp(((id >> 22) + 1288834974657) / 1000::float8)";
const PRINT: &str = "id::text";
const READ: &str = "decimal::bigint";

/// `{}` stands for the layout.
pub const WITH_LAYOUT: [&str; 9] = [
    "snowflake_time(id{})",
    "snowflake_decode(id{})",
    "(snowflake_decode(id{})).worker_id",
    "snowflake_min_id(at{})",
    "snowflake_encode(at, 0, 1, n % 256{})",
    "snowflake_to_uuid(id{})",
    "snowflake_from_uuid(uuid{})",
    "snowflake_to_ulid(id{})",
    "snowflake_from_ulid(ulid{})",
];

pub const WITHOUT_LAYOUT: [&str; 14] = [
    "snowflake_to_text(id)",
    "snowflake_to_text(id, 'base62')",
    "snowflake_from_text(base32)",
    "snowflake_from_text(base62, 'base62')",
    "snowflake_from_text(as_typed)",
    "snowflake_try_from_text(base32)",
    "snowflake_try_from_text(decimal)",
    "snowflake_shard(id, 16)",
    "snowflake_shard(id, 100000)",
    "snowflake_encrypt(id, '0123456789abcdef')",
    "snowflake_decrypt(id, '0123456789abcdef')",
    "snowflake_lastval()",
    "layout::snowflake_layout::text",
    "snowflake_layout_info(layout::snowflake_layout)",
];

/// Replaces the table `ids` by one with random IDs of a layout, each in every form.
fn fill(conn: &mut Conn, rows: u32, layout: &str) {
    conn.run(&format!(
        "DROP TABLE IF EXISTS ids;
         SELECT setseed(0.5), snowflake_nextval();
         CREATE TABLE ids AS
         SELECT n, id, at, snowflake_to_uuid(id{layout}) AS uuid, id::text AS decimal,
             snowflake_to_text(id) AS base32, snowflake_to_text(id, 'base62') AS base62,
             snowflake_to_ulid(id{layout}) AS ulid, lower(snowflake_to_text(id)) || ' ' AS as_typed,
             (ARRAY['js53', 'time=41 worker=9 sequence=13 epoch=2021-05-01'])[n % 2 + 1] AS layout
         FROM (SELECT n, timestamptz '2020-01-01Z' + random() * interval '2000 days' AS at,
                   (random() * 100)::int AS sequence
               FROM generate_series(1, {rows}) n) AS times,
             snowflake_encode(at, 0, n % 32, sequence{layout}) AS id;
         ALTER TABLE ids ADD PRIMARY KEY (n)"
    ));
    conn.run("VACUUM (FREEZE, ANALYZE) ids");
}

/// Nanoseconds for each row. The query beside it reads the same columns, and calls nothing.
fn over_many_rows(conn: &mut Conn, calls: &[String], rows: u32) -> Vec<f64> {
    // PostgreSQL takes a row apart up to the last column that is read, so each call has its own baseline.
    let columns = ["id", "at", "uuid", "decimal", "base32", "base62", "ulid", "as_typed", "layout"];
    let column_of = |call: &str| {
        let first = call.split(['(', ',', ')', ':', ' ']).find(|word| columns.contains(word));
        first.unwrap_or("1").to_owned()
    };
    let queries: Vec<_> = calls.iter().flat_map(|call| [call.clone(), column_of(call)]).collect();
    let rounds = if rows < 10_000 { 8 } else { 40 };
    let samples = interleave(rounds, queries.len(), |index| {
        seconds(|| conn.run(&format!("SELECT count({}) FROM ids", queries[index])))
    });
    let net = |pair: &[Vec<f64>]| (least(&pair[0]) - least(&pair[1])) * 1e9 / f64::from(rows);
    samples.chunks(2).map(net).collect()
}

/// The microseconds that each call adds to a statement which finds one row, in a transaction of its own.
fn for_one_row(conn: &mut Conn, calls: &[String], is_prepared: bool) -> Vec<f64> {
    const STATEMENTS: u32 = 100;
    // The server runs the loop itself, because a round trip varies by more than most calls cost.
    let samples = interleave(4, calls.len() + 1, |index| {
        let rest = format!("{} FROM ids WHERE n = 7", calls.get(index).map_or("id", |call| call));
        let statement = match is_prepared {
            true => format!("PERFORM {rest}"),
            false => format!("EXECUTE $sql$SELECT {rest}$sql$"),
        };
        let each = format!(
            "DO $$ BEGIN FOR i IN 1..{STATEMENTS} LOOP {statement}; COMMIT; END LOOP; END $$"
        );
        seconds(|| conn.run(&each)) * 1e6 / f64::from(STATEMENTS)
    });
    let plain = least(&samples[calls.len()]);
    samples[..calls.len()].iter().map(|samples| least(samples) - plain).collect()
}

/// Prints the costs of `calls`, and returns those over many rows.
fn measure(report: &mut Report, conn: &mut Conn, calls: &[String], rows: u32) -> Vec<f64> {
    let many = over_many_rows(conn, calls, rows);
    let [planned, prepared] = [false, true].map(|prepared| for_one_row(conn, calls, prepared));
    for (index, call) in calls.iter().enumerate() {
        let (ratio, planned, prepared) = (many[index] / many[0], planned[index], prepared[index]);
        let rest = format!(
            "ns, {ratio:.2} of nextval; for one row {planned:.1} us, prepared {prepared:.1}"
        );
        report.figure(&call.replace(LAYOUTS[2].1, ", 'time=...'"), many[index], &rest);
    }
    many
}

/// Each call with its limit, as a multiple of another call's cost.
fn targets(edition: Edition, peers: &[&Peer]) -> Vec<(&'static str, f64, &'static str)> {
    if edition == Edition::Portable {
        return vec![
            (WITH_LAYOUT[0], 1.0, NEXTVAL),
            (WITHOUT_LAYOUT[0], 5.0, NEXTVAL),
            (WITHOUT_LAYOUT[2], 10.0, NEXTVAL),
        ];
    }
    let mut targets = vec![
        (WITH_LAYOUT[0], 1.0, ARITHMETIC),
        (WITH_LAYOUT[1], 0.35, NEXTVAL),
        (WITH_LAYOUT[7], 2.0, PRINT),
        (WITH_LAYOUT[8], 2.0, READ),
        (WITHOUT_LAYOUT[0], 1.0, PRINT),
        (WITHOUT_LAYOUT[1], 1.0, PRINT),
        (WITHOUT_LAYOUT[2], 1.0, READ),
        (WITHOUT_LAYOUT[3], 1.0, READ),
    ];
    targets.extend(peers.iter().map(|peer| (WITH_LAYOUT[0], 0.5, peer.decoder)));
    targets
}

pub fn run(report: &mut Report) {
    let (server, peers) = start_with_peers();
    for edition in Edition::BOTH {
        let mut conn = edition.open(&server);
        conn.run("SET max_parallel_workers_per_gather = 0; SET synchronous_commit = off");
        let rows = if edition == Edition::Extension { 50_000 } else { 2500 };
        for (name, layout) in LAYOUTS {
            println!("-- {}, {name}, {rows} rows", edition.name());
            fill(&mut conn, rows, layout);
            let mut calls = vec![NEXTVAL, ARITHMETIC, PRINT, READ];
            calls.extend(peers.iter().filter(|_| edition == Edition::Extension).map(|p| p.decoder));
            calls.extend(WITH_LAYOUT);
            calls.extend(WITHOUT_LAYOUT.iter().filter(|c| layout.is_empty() && edition.can_run(c)));
            let spelled: Vec<_> = calls.iter().map(|call| call.replace("{}", layout)).collect();
            let costs = measure(report, &mut conn, &spelled, rows);

            let cost = |call| calls.iter().position(|&other| other == call).map(|at| costs[at]);
            for (call, limit, beside) in targets(edition, &peers) {
                let Some((ours, theirs)) = cost(call).zip(cost(beside)) else { continue };
                let beside = beside.replace(ARITHMETIC, "the arithmetic");
                let check =
                    format!("{}, {name}: {} / {beside}", edition.name(), call.replace("{}", ""));
                report.check(&check, ours / theirs, AtMost(limit));
            }
        }
    }
}
