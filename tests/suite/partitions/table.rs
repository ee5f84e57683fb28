//! The table that these tests partition.

use harness::{Config, Conn, Server};

pub const TABLE: &str =
    "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_nextval()) PARTITION BY RANGE (id)";

/// The last day of 2026 is in week 53, which ends in 2027.
pub fn on_new_years_eve() -> (Server, Conn) {
    let server = Config::default().clock("2026-12-31 23:30:00").start();
    let mut conn = server.connect();
    assert_eq!(conn.text("SELECT now()"), "2026-12-31 23:30:00+00");
    conn.run(TABLE);
    (server, conn)
}

pub fn maintain(arguments: &str) -> String {
    format!("CALL snowflake_maintain_partitions({arguments})")
}

pub fn partitions(conn: &mut Conn, table: &str) -> String {
    conn.text(&format!(
        "SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
         JOIN pg_inherits ON inhrelid = oid WHERE inhparent = '{table}'::regclass"
    ))
}

/// Inserts the ID that is `offset` from the first one of `time`, and tells where it went.
pub fn insert(conn: &mut Conn, time: &str, offset: i64) -> String {
    conn.text(&format!(
        "INSERT INTO t VALUES (snowflake_min_id('{time}') + {offset}) RETURNING tableoid::regclass"
    ))
}

/// Moves the clock, and vouches for the new time as an administrator would.
pub fn set_clock(server: &Server, time: &str) {
    server.move_clock(time);
    server.connect().run("SELECT snowflake_accept_clock()");
}
