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

/// Runs a test in each edition, as the ordinary role that owns the database. Both have the name that
/// the test is given. The owner may become `visitor`, who has no rights.
pub fn in_both_editions(test: impl Fn(&Server, &mut Conn, &str)) {
    for name in ["extension", "portable"] {
        let server = Server::start();
        let mut conn = if name == "portable" {
            server.create_portable_database(name)
        } else {
            let conn = server.create_owned_database(name);
            server.connect_with("dbname=extension").run("CREATE EXTENSION snowflake_id");
            conn
        };
        server.connect().run(&format!("CREATE ROLE visitor LOGIN ROLE {name}"));
        test(&server, &mut conn, name);
    }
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
