//! Each generator as a column's default, in both editions: under `INSERT ... SELECT` and `COPY`, and for a
//! single row. The tables are unlogged and have no index, so that little hides the generator's cost.

use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use harness::Conn;

use crate::editions::{Edition, LAYOUTS, start_with_peers};
use crate::measure::{interleave, least, seconds};
use crate::report::Report;

pub const GENERATORS: [&str; 7] = [
    "nextval('plain')",
    "snowflake_nextval()",
    "snowflake_id()",
    "snowflake_id({})",
    "snowflake_serial()",
    "snowflake_serial({})",
    "snowflake_daily_nextval('orders')",
];

/// Fewer than the slowest layout gives in `max_lead`, so that no call has to wait for the clock.
const ROWS: u32 = 5000;
const STATEMENTS: u32 = 100;

/// Inserts into a table, and returns how many rows it has added.
type Way = (&'static str, fn(&mut Conn, &str) -> u32);

const WAYS: [Way; 4] = [
    ("INSERT ... SELECT", |conn, table| {
        conn.run(&format!("INSERT INTO {table} (n) SELECT generate_series(1, {ROWS})"));
        ROWS
    }),
    ("COPY", |conn, table| {
        let mut copy = conn.client.copy_in(&format!("COPY {table} (n) FROM STDIN")).unwrap();
        copy.write_all("1\n".repeat(ROWS as usize).as_bytes()).unwrap();
        copy.finish().unwrap() as u32
    }),
    ("one row", |conn, table| {
        let insert = format!("INSERT INTO {table} (n) VALUES (1)");
        (0..STATEMENTS).for_each(|_| conn.run(&insert));
        STATEMENTS
    }),
    ("one row, prepared", |conn, table| {
        let insert = conn.client.prepare(&format!("INSERT INTO {table} (n) VALUES (1)")).unwrap();
        (0..STATEMENTS).map(|_| conn.client.execute(&insert, &[]).unwrap() as u32).sum()
    }),
];

pub fn run(report: &mut Report) {
    let (server, _) = start_with_peers();
    for edition in Edition::BOTH {
        let mut conn = edition.open(&server);
        conn.run("SET synchronous_commit = off");
        let mut defaults: Vec<_> = (GENERATORS.iter().filter(|call| edition.can_run(call)))
            .flat_map(|call| {
                LAYOUTS[1..].iter().map(|(_, layout)| call.replace("{}", &layout[2..]))
            })
            .collect();
        defaults.dedup();
        for (index, default) in defaults.iter().enumerate() {
            conn.run(&format!(
                "CREATE UNLOGGED TABLE t{index} (id bigint DEFAULT {default}, n int)"
            ));
        }
        for (way, insert) in WAYS {
            println!("-- {}, {way}", edition.name());
            let samples = interleave(4, defaults.len(), |index| {
                let mut rows = 0;
                let took = seconds(|| rows = insert(&mut conn, &format!("t{index}")));
                if defaults[index].contains("sonyflake") {
                    // This layout has 256 IDs in 10 ms. Let the clock catch up.
                    sleep(Duration::from_millis(u64::from(rows) / 25));
                }
                took * 1e6 / f64::from(rows)
            });
            for (default, costs) in defaults.iter().zip(&samples) {
                let rest =
                    format!("us a row, {:.2} times nextval's", least(costs) / least(&samples[0]));
                report.figure(
                    &default.replace(&LAYOUTS[2].1[2..], "'time=...'"),
                    least(costs),
                    &rest,
                );
            }
        }
    }
}
