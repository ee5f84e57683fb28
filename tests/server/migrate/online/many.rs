//! Many tables in one plan, and columns that are only widened.

use super::{BEFORE_SWAP, assert_nothing_is_left};
use crate::migrate::{assert_same_dump, dump, messages, start, type_of};

const ALL: &str = "snowflake_migration_plan(ARRAY(
    SELECT oid::regclass FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p')))";

/// A chain of tables, each of which also refers to the first, and some that have no key of their own.
fn chain(length: u32) -> String {
    let mut script =
        "CREATE TABLE t0 (id serial PRIMARY KEY); INSERT INTO t0 DEFAULT VALUES;".to_owned();
    for n in 1..length {
        script += &format!(
            "CREATE TABLE t{n} (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
                 first int REFERENCES t0, last int REFERENCES t{});
             INSERT INTO t{n} (first, last) VALUES (1, 1);",
            n - 1
        );
    }
    script
        + &format!(
            "CREATE TABLE pairs (a int REFERENCES t0, b int REFERENCES t1, PRIMARY KEY (a, b));
         CREATE TABLE profiles (t int PRIMARY KEY REFERENCES t1);
         CREATE TABLE wide (id bigserial PRIMARY KEY); CREATE TABLE loose (n int);
         CREATE MATERIALIZED VIEW ends AS SELECT id FROM t0 UNION ALL SELECT id FROM t{}",
            length - 1
        )
}

#[test]
fn a_whole_database_moves_in_one_plan_and_no_table_is_copied_twice() {
    let (server, _) = start();
    let [offline, online] = ["offline", "online"].map(|name| {
        server.create_database(name).run("GRANT CREATE ON SCHEMA public TO owner");
        let mut owner = server.connect_with(&format!("user=owner dbname={name}"));
        owner.run(&chain(24));
        if name == "offline" {
            (0..24).for_each(|n| owner.run(&format!("CALL snowflake_adopt('t{n}')")));
            owner.run("CALL snowflake_adopt('wide')");
        } else {
            let notes = owner.text(&format!("SELECT note FROM {ALL}"));
            assert!(notes.contains("No key of its own was found in public.loose, so"), "{notes}");
            owner.run_plan(&format!("{ALL} {BEFORE_SWAP}"));
            let copies =
                "SELECT oid FROM pg_class WHERE relname ~ '^snowflake_copy_.{8}$' ORDER BY 1";
            let made = owner.text(copies);
            owner.run_plan(ALL);
            let tables =
                "SELECT oid FROM pg_class WHERE relname ~ '^(t[0-9]+|pairs|profiles)$' ORDER BY 1";
            assert_eq!(owner.text(tables), made);
            assert_eq!(owner.text(&format!("SELECT * FROM {ALL}")), "");
            assert_nothing_is_left(&mut owner);
        }
        dump(&server, &[name])
    });
    assert_same_dump(&online, &offline);
}

/// A large migration swaps a few tables at a time. This one is stopped by a reader of a view of its last table.
#[test]
fn a_key_draws_no_id_until_all_its_references_can_hold_one() {
    let (server, mut owner) = start();
    owner.run(&format!("{}; CREATE MATERIALIZED VIEW latest AS TABLE t23", chain(24)));
    owner.run_plan(&format!("{ALL} {BEFORE_SWAP}"));
    let swap = &owner.statements_of(ALL)[0];
    let mut reader = server.connect();
    reader.run("BEGIN; TABLE latest");
    owner.run("SET lock_timeout = '2s'");
    owner.refuses(swap, "55P03", "lock timeout");
    reader.run("COMMIT");
    assert_eq!(type_of(&mut owner, "t0", "id"), "bigint");
    assert_eq!(type_of(&mut owner, "t23", "first"), "integer");
    let sale = "WITH new AS (INSERT INTO t0 DEFAULT VALUES RETURNING id)
                INSERT INTO t23 (first) TABLE new RETURNING first";
    assert_eq!(owner.text(sale), "2");
    assert!(owner.one::<bool>("INSERT INTO t5 DEFAULT VALUES RETURNING id > 1e15"));
    owner.refuses("SELECT FROM snowflake_online_undo('t23')", "55000", "The swap is done");

    owner.run_plan("snowflake_online_plan('pairs')");
    assert!(owner.one::<i64>(sale) > 1 << 50);
    assert_eq!(owner.text("SELECT conname FROM pg_constraint WHERE NOT convalidated"), "");
}

#[test]
fn widened_columns_hold_new_keys_and_get_no_default() {
    let (server, mut owner) = start();
    owner.run(
        r#"CREATE TABLE users (id serial PRIMARY KEY); CREATE TABLE visits (page text, user_id int);
           CREATE SCHEMA "A"; CREATE TABLE "A".events ("User" smallint DEFAULT 1);
           INSERT INTO users DEFAULT VALUES; INSERT INTO visits VALUES ('a', 1), ('b', NULL)"#,
    );
    let plan = "snowflake_migration_plan('{users}', widen => '{ Visits.User_Id }')";
    let risk = "visits.user_id looks like a reference";
    assert!(owner.text("SELECT note FROM snowflake_migration_plan('{users}')").contains(risk));
    assert!(!messages(&server, &owner.statements_of(plan)[0]).contains(risk));
    owner.run_plan(plan);
    let visit = "WITH new AS (INSERT INTO users DEFAULT VALUES RETURNING id)
                 INSERT INTO visits SELECT 'c', id FROM new RETURNING user_id > 1e15;
                 INSERT INTO visits (page) VALUES ('anonymous') RETURNING user_id IS NULL";
    assert_eq!(owner.text(visit), "t\nt");

    owner.run_plan(r#"snowflake_migration_plan('{}', widen => ARRAY['"A".events."User"'])"#);
    let event = r#"INSERT INTO "A".events DEFAULT VALUES RETURNING "User", pg_typeof("User")"#;
    assert_eq!(owner.text(event), "1|bigint");
}

#[test]
fn tables_whose_uuids_meet_in_a_view_swap_together() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE plans (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), at date DEFAULT '2025-01-01');
         CREATE TABLE extras (LIKE plans INCLUDING ALL);
         CREATE VIEW offers AS SELECT id FROM plans UNION SELECT id FROM extras;
         INSERT INTO plans DEFAULT VALUES; INSERT INTO extras DEFAULT VALUES",
    );
    owner.run_plan("snowflake_migration_plan('{plans, extras}', time_column => 'at')");
    assert_eq!(owner.text("SELECT count(*), pg_typeof(min(id)) FROM offers"), "2|bigint");
}

#[test]
fn a_swap_that_would_run_out_of_locks_is_a_blocker() {
    let mut server = harness::Config::default().set("max_connections", "15").start();
    server.connect().run("ALTER SYSTEM SET max_locks_per_transaction = 10");
    server.restart(harness::Stop::Fast);
    let mut conn = server.connect();
    conn.run("CREATE TABLE t (id serial PRIMARY KEY, k int)");
    conn.run(
        "CREATE TABLE c (k int, t int REFERENCES t) PARTITION BY LIST (k); CREATE INDEX ON c (t)",
    );
    (0..80)
        .for_each(|k| conn.run(&format!("CREATE TABLE c{k} PARTITION OF c FOR VALUES IN ({k})")));
    let start = &conn.statements_of("snowflake_online_plan('t')")[0];
    conn.refuses(start, "55000", "Set max_locks_per_transaction to at least");
}

#[test]
fn tables_whose_keys_must_have_the_same_type_in_a_view_swap_together() {
    for view in [
        "SELECT ARRAY[a.id] && ARRAY[b.id] AS hit FROM t0 a, last b",
        "WITH RECURSIVE up(id) AS (SELECT id FROM last UNION SELECT t0.id FROM t0, up) TABLE up",
    ] {
        let (_server, mut owner) = start();
        owner.run(&format!(
            "{}; CREATE VIEW last AS TABLE t23; CREATE VIEW met AS {view}",
            chain(24)
        ));
        owner.run_plan(ALL);
        assert_eq!(type_of(&mut owner, "last", "id"), "bigint");
        assert_ne!(owner.text("SELECT count(*) FROM met"), "0");
    }
}
