//! A migration's record and its tables: who can touch them, and what they survive.

use harness::output;

use super::{BEFORE_SWAP, PLAN, SWAP, assert_nothing_is_left, mirror, part_of, start_with};
use crate::migrate::{start, type_of};

#[test]
fn copies_and_logs_show_no_row_that_their_table_hides() {
    let (server, mut owner) = start_with(
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app; ALTER TABLE t ENABLE ROW LEVEL SECURITY",
    );
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    owner.run("INSERT INTO t (n) VALUES (0)");
    let mut app = server.connect_with("user=app");
    let parts = ["copy", "log"].map(|kind| part_of(&mut owner, kind, "t"));
    for part in &parts {
        assert_ne!(owner.text(&format!("TABLE {part}")), "");
        assert_eq!(app.fails(&format!("TABLE {part}")).code().code(), "42501");
    }
    owner.run("GRANT SELECT ON ALL TABLES IN SCHEMA public TO app; REVOKE ALL ON c0 FROM app");
    parts.iter().for_each(|part| assert_eq!(app.text(&format!("TABLE {part}")), ""));
    let hashes = "SELECT tablename FROM pg_stats WHERE attname ~ '^hash'";
    assert_eq!(server.connect().text(hashes), "");
    owner.run_plan(PLAN);
    assert_eq!(app.text("TABLE t"), "");
    assert_eq!(app.fails("TABLE c0").code().code(), "42501");
}

#[test]
fn a_role_that_passes_row_security_moves_a_table_that_binds_its_owner() {
    let (server, mut owner) = start_with(
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         CREATE POLICY few ON t USING (n < 3)",
    );
    let mut admin = server.connect();
    admin.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    mirror(&server, &mut admin, SWAP);
    owner.run("UPDATE t SET n = n - 1");
    let [copy, log] = ["copy", "log"].map(|kind| part_of(&mut owner, kind, "t"));
    assert_eq!(owner.text(&format!("TABLE {copy}")), "");
    assert_eq!(admin.text(&format!("TABLE {log}")), "");
    admin.run_plan(PLAN);
    assert_eq!(owner.text("TABLE t ORDER BY 1"), "1|0\n2|1");
}

#[test]
fn another_role_can_neither_change_a_record_nor_claim_a_table() {
    let (server, mut owner) = start_with("CREATE TABLE u (id serial PRIMARY KEY)");
    owner.run_plan(&format!("{PLAN} WHERE phase = 'prepare'"));
    let mut stranger = server.connect_with("user=stranger");
    for meddling in [
        "DELETE FROM _snowflake.migrations",
        "UPDATE _snowflake.migration_tables SET stage = 'indexed'",
        "UPDATE _snowflake.migration_columns SET layout = 'js53'",
        "INSERT INTO _snowflake.migration_leftovers SELECT name, 'attach', '', '', '' FROM _snowflake.migrations",
        "DELETE FROM _snowflake.past_ids",
    ] {
        assert_eq!(stranger.fails(meddling).code().code(), "42501", "{meddling}");
    }
    stranger.run(
        "INSERT INTO _snowflake.migrations VALUES ('forged', 'owner');
         INSERT INTO _snowflake.migration_tables
         VALUES ('00000000', 'forged', 'public', 'u', 'u'::regclass, _snowflake.this_database())",
    );
    owner.run("CALL snowflake_adopt('u')");
}

#[test]
fn a_migration_goes_on_under_a_new_owner_and_the_old_one_gets_no_more_rows() {
    let (server, mut owner) = start_with("");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    mirror(&server, &mut owner, SWAP);
    let copy = part_of(&mut owner, "copy", "t");
    server.connect().run(
        "GRANT CREATE ON SCHEMA public TO app;
         ALTER TABLE t OWNER TO app; ALTER TABLE c OWNER TO app; ALTER TABLE c0 OWNER TO app",
    );
    let mut app = server.connect_with("user=app");
    app.run("INSERT INTO t (n) VALUES (1001)");
    assert_eq!(owner.text(&format!("SELECT max(n) FROM {copy}")), "1000");
    assert_eq!(app.text("SELECT table_name FROM snowflake_online_progress()"), "t");
    app.run_plan(PLAN);
    assert_eq!(app.text("SELECT count(*), pg_typeof(min(id)) FROM t"), "1001|bigint");
    assert_eq!(app.text("SELECT * FROM snowflake_online_progress()"), "");
}

#[test]
fn a_migration_of_uuids_goes_on_after_all_tables_have_got_a_new_owner() {
    let (server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), at date DEFAULT '2024-01-01');
         INSERT INTO t DEFAULT VALUES",
    );
    owner.run_plan(&format!("snowflake_online_plan('t', time_column => 'at') {BEFORE_SWAP}"));
    let mut admin = server.connect();
    let handover = "SELECT format('ALTER TABLE %I OWNER TO app', tablename) FROM pg_tables WHERE schemaname = 'public'";
    admin.column::<String>(handover).iter().for_each(|sql| admin.run(sql));
    admin.run("GRANT CREATE ON SCHEMA public TO app");
    let mut app = server.connect_with("user=app");
    app.run("INSERT INTO t DEFAULT VALUES");
    app.run_plan(PLAN);
    assert_eq!(app.text("SELECT count(*) FROM t WHERE snowflake_time(id) = at"), "2");
}

#[test]
fn a_migration_whose_tables_were_dropped_can_be_dumped_and_undone() {
    for (dropped, left) in [("t CASCADE", "c"), ("t, c", "snowflake_copy_")] {
        let (server, mut owner) = start_with("");
        owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
        owner.run(&format!("DROP TABLE {dropped}"));
        server.connect().run("CREATE ROLE backup LOGIN IN ROLE pg_read_all_data");
        output(server.tool("pg_dump").args([
            "-U",
            "backup",
            "--format=custom",
            "--file=half.dump",
        ]));
        server.connect().run("CREATE DATABASE restored");
        output(server.tool("pg_restore").args([
            "--exit-on-error",
            "--dbname=restored",
            "half.dump",
        ]));
        for mut owner in [owner, server.connect_with("user=owner dbname=restored")] {
            let named = owner.text("SELECT table_name FROM snowflake_online_progress()");
            assert!(named.starts_with(left), "{named}");
            owner.run_plan(&format!("snowflake_online_undo('{named}')"));
            assert_nothing_is_left(&mut owner);
        }
    }
}

#[test]
fn a_dropped_child_leaves_the_rest_to_finish() {
    let (_server, mut owner) = start_with("");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    owner.run("DROP TABLE c");
    owner.run_plan(PLAN);
    assert_eq!(type_of(&mut owner, "t", "id"), "bigint");
    assert_nothing_is_left(&mut owner);
}

#[test]
fn the_extension_cannot_be_dropped_from_under_the_triggers() {
    let (server, mut owner) = start_with("");
    owner.run_plan(&format!("{PLAN} WHERE phase = 'prepare'"));
    let mut admin = server.connect();
    assert_eq!(admin.fails("DROP EXTENSION snowflake_id").code().code(), "2BP01");
    admin.run("DROP EXTENSION snowflake_id CASCADE");
    owner.run("INSERT INTO t (n) VALUES (0)");
}
