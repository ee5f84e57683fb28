//! The table that these tests import into.

use harness::{Conn, Server};

/// Only 256 IDs share a time, so tests reach the limits soon.
pub const NARROW: &str = "time=41 worker=2 sequence=6 epoch=2020-01-01";

pub fn with_table(layout: &str) -> (Server, Conn) {
    let server = Server::start();
    let mut conn = server.connect();
    conn.run(&format!(
        "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_nextval('{layout}'), at timestamptz)"
    ));
    (server, conn)
}

/// Inserts `rows` rows, whose times are the expression `at` of their number `n`.
pub fn import(rows: u32, at: &str) -> String {
    format!(
        "INSERT INTO t SELECT snowflake_id_at('t', at), at
         FROM (SELECT ({at})::timestamptz AS at FROM generate_series(1, {rows}) n) AS old"
    )
}

/// How many rows have a key that carries their time.
pub fn well_dated(conn: &mut Conn, layout: &str) -> i64 {
    conn.one(&format!("SELECT count(*) FROM t WHERE snowflake_time(id, '{layout}') = at"))
}
