//! The online path: `snowflake_migration_plan`, `snowflake_online_plan`, the undo and the progress.

mod checked;
mod dated;
mod interruptions;
mod many;
mod meanwhile;
mod readers;
mod records;
mod refusals;
mod replication;
mod same_table;
mod talking;
mod twins;
mod uuids;

use harness::{Conn, Server};

use super::start;

const PLAN: &str = "snowflake_online_plan('t')";
const BEFORE_SWAP: &str = "WHERE phase IN ('prepare', 'backfill', 'index')";
const SWAP: &str = "CALL _snowflake.online_task('t', 'swap')";

/// A table `t`, and a partitioned table `c` with no primary key that refers to it.
const TABLES: &str = "
    CREATE TABLE t (id serial PRIMARY KEY, n int);
    INSERT INTO t (n) SELECT generate_series(1, 1000);
    CREATE TABLE c (n int, t int REFERENCES t) PARTITION BY RANGE (n);
    CREATE TABLE c0 PARTITION OF c FOR VALUES FROM (0) TO (2000);
    INSERT INTO c SELECT n, id FROM t";

fn start_with(more: &str) -> (Server, Conn) {
    let (server, mut owner) = start();
    owner.run(&format!("{TABLES}; {more}"));
    (server, owner)
}

/// The name of the copy, the log or the map of a table.
fn part_of(conn: &mut Conn, kind: &str, table: &str) -> String {
    conn.text(&format!(
        "SELECT 'snowflake_{kind}_' || name FROM _snowflake.migration_tables WHERE table_name = '{table}'"
    ))
}

/// Runs the swap as far as its wait for an older transaction, which leaves the triggers mirroring.
fn mirror(server: &Server, owner: &mut Conn, swap: &str) {
    let mut older = server.connect();
    older.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    owner.run("SET lock_timeout = '200ms'");
    owner.refuses(swap, "55P03", "an older transaction");
    owner.run("RESET lock_timeout");
    older.run("COMMIT");
}

#[track_caller]
fn assert_nothing_is_left(conn: &mut Conn) {
    let left =
        "SELECT relname FROM pg_class WHERE relname ~ '^snowflake_(copy|log|map|guard|online)_';
         SELECT proname FROM pg_proc WHERE proname ~ '^snowflake_(follow_|online_[0-9a-f]{8})';
         SELECT name FROM _snowflake.migrations";
    assert_eq!(conn.text(left), "");
}
