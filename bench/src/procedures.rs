//! The routines that an administrator calls, on a small table, in both editions. Other sections time the
//! migrations of large ones.

use harness::Conn;

use crate::editions::{Edition, start_with_peers};
use crate::measure::{least, seconds};
use crate::report::Report;
use crate::{defaults, functions};

const TABLES: &str = "
    DROP SCHEMA IF EXISTS small CASCADE;
    CREATE SCHEMA small;
    SET search_path = small, public;
    CREATE TABLE orders (id serial PRIMARY KEY, at timestamptz NOT NULL);
    CREATE TABLE lines (id serial PRIMARY KEY, order_id int REFERENCES orders);
    INSERT INTO orders (at) SELECT date '2020-01-01' + n FROM generate_series(1, 1000) n;
    INSERT INTO lines (order_id) SELECT id FROM orders;
    CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_id()) PARTITION BY RANGE (id)";

/// They run in this order.
const STATEMENTS: [&str; 15] = [
    "SELECT * FROM snowflake_status",
    "SELECT snowflake_accept_clock()",
    "SELECT snowflake_accept_worker_id()",
    "SELECT snowflake_configure(1)",
    "SELECT * FROM snowflake_online_plan('orders')",
    "SELECT * FROM snowflake_migration_plan('{orders,lines}')",
    "SELECT * FROM snowflake_online_progress()",
    "SELECT * FROM snowflake_online_undo('orders')",
    "SELECT * FROM snowflake_adopt_plan('orders')",
    "CALL snowflake_adopt('orders')",
    "SELECT * FROM snowflake_rekey_plan('orders', 'at')",
    "CALL snowflake_rekey('orders', 'at')",
    "CALL snowflake_maintain_partitions('events', 'month')",
    "CALL snowflake_create_partitions('events', 'month', '2020-01-01Z', '2020-12-01Z')",
    "SELECT snowflake_id_at('events', '2020-05-05Z')",
];

const LEAVING: &str = "CALL snowflake_use_extension()";

/// Panics if the edition has a public routine that no section calls.
fn assert_all_are_timed(conn: &mut Conn) {
    let lists = [
        &STATEMENTS[..],
        &defaults::GENERATORS,
        &functions::WITH_LAYOUT,
        &functions::WITHOUT_LAYOUT,
    ];
    // The section `lease` times the first. The others implement the type `snowflake_layout`.
    let names = "SELECT proname || '(' FROM pg_proc WHERE proname LIKE 'snowflake%' AND proname !~
        '_accept_store|_layout_(in|out|send|recv|eq|ne|hash)$'";
    let timed = lists.concat().concat() + LEAVING;
    conn.column::<String>(names).iter().for_each(|name| assert!(timed.contains(name), "{name})"));
}

pub fn run(report: &mut Report) {
    let (server, _) = start_with_peers();
    for edition in Edition::BOTH {
        println!("-- {}", edition.name());
        let mut conn = edition.open(&server);
        assert_all_are_timed(&mut conn);
        let is_portable = edition == Edition::Portable;
        let statements = STATEMENTS.iter().filter(|sql| is_portable || !sql.contains("configure"));
        let rounds = [(); 3].map(|()| {
            conn.run(TABLES);
            statements.clone().map(|sql| seconds(|| conn.run(sql))).collect::<Vec<_>>()
        });
        for (index, sql) in statements.enumerate() {
            let name = sql.split('(').next().unwrap().rsplit(' ').next().unwrap();
            report.figure(name, 1000.0 * least(&rounds.each_ref().map(|round| round[index])), "ms");
        }
        if is_portable {
            // The move needs a superuser while the edition's IDs are dated ahead of the clock.
            let mut admin = server.connect_with("dbname=shop");
            report.figure("snowflake_use_extension", 1000.0 * seconds(|| admin.run(LEAVING)), "ms");
        }
    }
}
