//! Re-keying a table with a child table: time that grows with the rows, and memory that does not.

use std::thread;
use std::time::Duration;

use harness::Server;

use crate::measure::{interleave, median, private_kb, production, quantile, seconds};
use crate::report::{Report, Target};

const ROWS: [u32; 2] = [100_000, 1_000_000];
const ROUNDS: usize = 3;

/// The seconds and the peak megabytes of one call.
fn rekey(server: &Server, rows: u32) -> (f64, f64) {
    let mut setup = server.connect();
    setup.run(&format!(
        "DROP TABLE IF EXISTS orders, items, orders_rekey_map;
         CREATE TABLE orders AS
         SELECT n::bigint AS id, timestamptz '2020-01-01' + n / 10 * interval '1s' AS created_at
         FROM generate_series(1, {rows}) n;
         CREATE TABLE items AS SELECT id, id AS order_id FROM orders;
         ALTER TABLE orders ADD PRIMARY KEY (id), ALTER id SET DEFAULT snowflake_nextval();
         ALTER TABLE items ADD PRIMARY KEY (id), ADD FOREIGN KEY (order_id) REFERENCES orders;
         CREATE INDEX ON items (order_id)"
    ));
    setup.run("VACUUM ANALYZE orders, items");
    setup.run("CHECKPOINT");

    let mut conn = server.connect();
    let pid = conn.pid();
    let measured = thread::scope(|scope| {
        let call =
            scope.spawn(|| seconds(|| conn.run("CALL snowflake_rekey('orders', 'created_at')")));
        let mut peak = 0.0;
        while !call.is_finished() {
            peak = (private_kb(pid) / 1024.0).max(peak);
            thread::sleep(Duration::from_millis(10));
        }
        (call.join().unwrap(), peak)
    });
    let dated = "SELECT count(*) FROM items JOIN orders ON orders.id = order_id
                 WHERE snowflake_time(order_id) = created_at";
    assert_eq!(setup.one::<i64>(dated), i64::from(rows));
    measured
}

pub fn run(report: &mut Report) {
    let (took, _) = rekey(&production().start(), ROWS[0]);
    report.figure(&format!("re-key {} rows and as many child rows", ROWS[0]), took, "s");
}

pub fn run_scale(report: &mut Report) {
    // Small enough for both sizes to use it up, so that any growth is the procedure's own.
    let server = production().set("maintenance_work_mem", "4MB").start();
    let mut peaks = [Vec::new(), Vec::new()];
    let times = interleave(ROUNDS, ROWS.len(), |size| {
        let (took, peak) = rekey(&server, ROWS[size]);
        peaks[size].push(peak);
        took
    });
    let times = [median(&times[0]), median(&times[1])];
    let peaks = peaks.map(|peaks| quantile(&peaks, 1.0));
    for (size, rows) in ROWS.iter().enumerate() {
        report.figure(&format!("re-key {rows} rows and as many child rows"), times[size], "s");
        report.figure(&format!("peak private memory, {rows} rows"), peaks[size], "MB");
    }
    report.check("time for ten times the rows, ratio", times[1] / times[0], Target::AtMost(12.0));
    report.check("memory for ten times the rows, ratio", peaks[1] / peaks[0], Target::AtMost(2.0));
}
