//! Bulk inserts with each kind of key: time, index size and WAL.

use harness::{Conn, repository};

use crate::chart::{self, Panel};
use crate::measure::{interleave, median, production, seconds};
use crate::report::Report;
use crate::report::Target::{AtLeast, AtMost};

const KEYS: [(&str, &str); 4] = [
    ("snowflake_id", "bigint DEFAULT snowflake_nextval()"),
    ("bigserial", "bigserial"),
    ("UUIDv4", "uuid DEFAULT gen_random_uuid()"),
    ("UUIDv7", "uuid DEFAULT uuidv7()"),
];

#[derive(Clone, Copy, Default)]
struct Load {
    seconds: f64,
    index_mb: f64,
    wal_mb: f64,
    leaf_percent: f64,
}

fn load(conn: &mut Conn, key: &str, rows: u32) -> Load {
    conn.run(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id {key} PRIMARY KEY, n int)"));
    conn.run("CHECKPOINT");
    let lsn = conn.text("SELECT pg_current_wal_insert_lsn()");
    Load {
        seconds: seconds(|| {
            conn.run(&format!("INSERT INTO t (n) SELECT generate_series(1, {rows})"))
        }),
        wal_mb: conn.one(&format!("SELECT (pg_current_wal_insert_lsn() - '{lsn}')::float8 / 1e6")),
        index_mb: conn.one("SELECT pg_relation_size('t_pkey')::float8 / 1e6"),
        leaf_percent: conn.one("SELECT avg_leaf_density FROM pgstatindex('t_pkey')"),
    }
}

fn compare(conn: &mut Conn, report: &mut Report, millions: u32, rounds: usize) -> Vec<Load> {
    conn.run("CREATE EXTENSION pgstattuple");
    // Only PostgreSQL 18 has the last.
    let keys = &KEYS[..if conn.major_version() >= 18 { 4 } else { 3 }];
    let mut loads = vec![Load::default(); keys.len()];
    let times = interleave(rounds, keys.len(), |key| {
        loads[key] = load(conn, keys[key].1, millions * 1_000_000);
        loads[key].seconds
    });
    for ((name, _), (load, times)) in keys.iter().zip(loads.iter_mut().zip(&times)) {
        load.seconds = median(times);
        let Load { index_mb, wal_mb, leaf_percent, .. } = *load;
        let rest = format!(
            "s, index {index_mb:.0} MB, leaves {leaf_percent:.1}% full, WAL {wal_mb:.0} MB"
        );
        report.figure(&format!("{millions} million rows, {name}"), load.seconds, &rest);
    }
    let ours = loads[0];
    report.check("time / bigserial's", ours.seconds / loads[1].seconds, AtMost(1.0));
    report.check("time / UUIDv4's", ours.seconds / loads[2].seconds, AtMost(0.6));
    report.check("leaf pages full, %", ours.leaf_percent.round(), AtLeast(90.0));
    loads
}

pub fn run(report: &mut Report) {
    let server = production().start();
    compare(&mut server.connect(), report, 1, 3);
}

pub fn run_scale(report: &mut Report) {
    let server = production().start();
    let mut conn = server.connect();
    let loads = compare(&mut conn, report, 10, 1);

    let panel =
        |title, value: fn(&Load) -> f64| Panel { title, values: loads.iter().map(value).collect() };
    let panels = [
        panel("time, s", |load| load.seconds),
        panel("index, MB", |load| load.index_mb),
        panel("WAL, MB", |load| load.wal_mb),
    ];
    let title =
        format!("Inserting 10 million rows, PostgreSQL {} (less is better)", conn.major_version());
    let file = repository().join("target/inserts.svg");
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(&file, chart::bars(&title, &KEYS.map(|(name, _)| name), &panels)).unwrap();
    println!("Plotted in target/inserts.svg");
}
