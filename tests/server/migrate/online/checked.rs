//! The swap happens only if each copy equals its table, in its rows and in its definition.

use std::thread;

use harness::eventually;

use super::{BEFORE_SWAP, PLAN, SWAP, mirror, part_of, start_with};
use crate::migrate::{start, type_of};

#[test]
fn a_change_that_the_log_has_lost_stops_the_swap_and_the_table_is_copied_again() {
    for (table, write) in [
        ("t", "UPDATE t SET n = 0 WHERE n = 5"),
        ("t", "UPDATE t SET amount = 1.00 WHERE n = 5"),
        ("c0", "DELETE FROM c WHERE n = 5"),
        ("c0", "UPDATE c SET n = t, t = n WHERE n = 1001"),
    ] {
        let (_server, mut owner) = start_with(
            "ALTER TABLE t ADD amount numeric DEFAULT 1.0;
             INSERT INTO t (n) VALUES (1001); INSERT INTO c VALUES (1001, 1)",
        );
        owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
        let log = part_of(&mut owner, "log", table);
        owner.run(&format!("{write}; DELETE FROM {log}"));
        let rows = "TABLE t ORDER BY 1; TABLE c ORDER BY 1, 2";
        let before = owner.text(rows);

        owner.refuses(SWAP, "55000", &format!("the copy of public.{table} differs"));
        assert_eq!(type_of(&mut owner, "t", "id"), "integer");
        assert!(owner.text(&format!("SELECT sql FROM {PLAN}")).contains("copy rows"));
        owner.run_plan(PLAN);
        assert_eq!(type_of(&mut owner, "t", "id"), "bigint");
        assert_eq!(owner.text(rows), before);
    }
}

/// The rows have been compared, and the swap is waiting for its lock.
#[test]
fn what_is_done_at_the_last_moment_is_not_lost() {
    for (change, check, expected) in [
        (
            "ALTER TABLE t DISABLE TRIGGER USER; UPDATE t SET n = 0 WHERE id = 1;
             ALTER TABLE t ENABLE ALWAYS TRIGGER \"!snowflake_@\"",
            "SELECT n FROM t WHERE id = 1",
            "0",
        ),
        (
            "ALTER TABLE t RENAME id TO k; UPDATE t SET n = 0 WHERE k = 1; ALTER TABLE t RENAME k TO id",
            "SELECT n FROM t WHERE id = 1",
            "0",
        ),
        ("ALTER TABLE t ADD late int DEFAULT 3", "SELECT min(late) FROM t", "3"),
        ("GRANT SELECT ON t TO app", "SELECT has_table_privilege('app', 't', 'SELECT')", "t"),
        (
            "CREATE POLICY late ON t USING (false); ALTER TABLE t ALTER n SET DEFAULT 4",
            "SELECT polname FROM pg_policy WHERE polrelid = 't'::regclass;
             INSERT INTO t DEFAULT VALUES RETURNING n",
            "late\n4",
        ),
        // The copy's check refuses this row, so it goes to the log.
        (
            "CREATE OR REPLACE FUNCTION is_fine(oid) RETURNS boolean RETURN $1 = 't'::regclass;
             UPDATE t SET n = 0 WHERE id = 1;
             CREATE OR REPLACE FUNCTION is_fine(oid) RETURNS boolean RETURN true",
            "SELECT n FROM t WHERE id = 1",
            "0",
        ),
    ] {
        let (server, mut owner) = start_with(
            "CREATE FUNCTION is_fine(oid) RETURNS boolean RETURN true;
             ALTER TABLE t ADD CHECK (is_fine(tableoid))",
        );
        owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
        let name = part_of(&mut owner, "copy", "t").replace("snowflake_copy_", "");
        let (mut other, mut watcher) = (server.connect_with("user=owner"), server.connect());
        other.run("BEGIN; LOCK t IN ACCESS SHARE MODE");
        thread::scope(|scope| {
            scope.spawn(|| owner.run(SWAP));
            let waits =
                "SELECT bool_or(NOT granted AND mode = 'AccessExclusiveLock') FROM pg_locks";
            eventually("the swap waits", || watcher.one(waits));
            other.run(&format!("{}; COMMIT", change.replace('@', &name)));
        });
        assert_eq!(type_of(&mut owner, "t", "id"), "bigint");
        assert_eq!(owner.text(check), expected, "{change}");
    }
}

#[test]
fn a_writer_whose_snapshot_is_older_than_the_copy_neither_fails_nor_is_lost() {
    let (server, mut owner) = start_with("");
    let mut writer = server.connect_with("user=owner");
    writer.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    mirror(&server, &mut owner, SWAP);
    writer.run("DELETE FROM c WHERE n < 3; DELETE FROM t WHERE n = 1; UPDATE t SET n = 0 WHERE n = 2; COMMIT");
    let log = part_of(&mut owner, "log", "t");
    assert_eq!(owner.text(&format!("TABLE {log} ORDER BY 1")), "1\n2");
    owner.run_plan(PLAN);
    assert_eq!(owner.text("SELECT count(*) FROM c; TABLE t ORDER BY 1 LIMIT 1"), "998\n2|0");
}

#[test]
fn a_reference_that_slipped_past_its_foreign_key_stops_the_swap_of_uuids() {
    let (server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id uuid PRIMARY KEY, at date); CREATE TABLE c (t uuid REFERENCES t);
         INSERT INTO t VALUES (md5('key')::uuid, '2020-01-01'); INSERT INTO c SELECT id FROM t",
    );
    let orphan = "INSERT INTO c VALUES (md5('orphan')::uuid)";
    server.connect().run(&format!("SET session_replication_role = replica; {orphan}"));
    owner.run_plan(&format!("snowflake_online_plan('t', time_column => 'at') {BEFORE_SWAP}"));
    owner.refuses(SWAP, "23503", "which is no key of public.t");
    owner.run("DELETE FROM c WHERE t = md5('orphan')::uuid");
    owner.run_plan(PLAN);
    assert_eq!(owner.text("SELECT count(*) FROM c JOIN t ON id = c.t"), "1");
}

#[test]
fn a_key_that_is_no_number_is_written_but_stops_the_migration_until_it_is_gone() {
    let (server, mut owner) = start();
    owner.run("CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES ('7')");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    mirror(&server, &mut owner, SWAP);
    owner.run("INSERT INTO t VALUES ('007')");
    owner.refuses(SWAP, "22023", "'007' cannot become a bigint");
    owner.run("UPDATE t SET id = '8' WHERE id = '007'");
    owner.run_plan(PLAN);
    assert_eq!(owner.column::<i64>("TABLE t ORDER BY 1"), [7, 8]);
}
