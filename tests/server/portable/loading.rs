//! Loading the file: for the first time, as an upgrade, and from a dump.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use harness::{Config, Ledger, PORTABLE, blocks_run_by, output};

const INSERT: &str = "INSERT INTO orders DEFAULT VALUES RETURNING id";

#[test]
fn an_owner_loads_the_file_with_psql_and_gets_no_id_before_a_worker_id() {
    let server = Config::bare().start();
    let mut conn = server.create_owned_database("shop");
    let file = server.dir().join("portable.sql");
    std::fs::write(&file, &*PORTABLE).unwrap();
    output(
        server.tool_as_owner("psql", "shop").args(["-X", "-v", "ON_ERROR_STOP=1", "-f"]).arg(file),
    );

    conn.refuses("SELECT snowflake_nextval()", "55000", "snowflake_configure");
    conn.refuses("SELECT snowflake_configure(-1)", "22023", "from 0");
    conn.refuses("SELECT snowflake_configure(NULL)", "22023", "from 0");
    assert_eq!(conn.status("ready, worker_id"), "f|");
    let test = "an_owner_loads_the_file_with_psql_and_gets_no_id_before_a_worker_id";
    conn.run(&blocks_run_by("docs/portable.md", test).concat());
    assert_eq!(conn.status("ready, worker_id"), "t|1");
    Ledger::default().draw_well_dated(&mut conn);
}

#[test]
fn it_goes_into_any_schema_and_leaves_the_callers_settings_alone() {
    let server = Config::bare().start();
    let mut conn = server.create_owned_database("shop");
    conn.run("SET search_path = nowhere");
    assert_eq!(conn.try_load(&PORTABLE).unwrap_err().code().code(), "3F000");
    conn.run("CREATE SCHEMA _snowflake; SET search_path = public");
    assert_eq!(conn.try_load(&PORTABLE).unwrap_err().code().code(), "42P06");

    conn.run(
        r#"DROP SCHEMA _snowflake; CREATE SCHEMA "My IDs"; SET search_path = "My IDs";
           SET standard_conforming_strings = off; SET quote_all_identifiers = on; BEGIN"#,
    );
    conn.load_portable();
    assert_eq!(conn.text("SHOW search_path; SHOW check_function_bodies"), "\"My IDs\"\non");
    conn.run("COMMIT; SET search_path = public");
    conn.load_portable();
    conn.run(
        r#"SELECT "My IDs".snowflake_configure(3);
           CREATE TABLE orders (id serial PRIMARY KEY); CALL "My IDs".snowflake_adopt('orders')"#,
    );
    assert_eq!(conn.one::<i64>(INSERT) >> 12 & 31, 3);
    assert_eq!(
        conn.text("SELECT count(*) FROM pg_proc WHERE pronamespace = 'public'::regnamespace"),
        "0"
    );
}

#[test]
fn a_newer_file_upgrades_in_place_under_writes_and_an_older_one_is_refused() {
    let server = Config::bare().clock("+1h").start();
    let mut conn = server.create_owned_database("shop");
    // An earlier release, with another body here and other arguments there.
    let version = PORTABLE.split("snowflake_id ").nth(1).unwrap().split(',').next().unwrap();
    let older =
        PORTABLE.replace(&format!("'{version}'"), "'1.1.9'").replace("RETURN shard;", "RETURN -1;");
    conn.try_load(&older).unwrap();
    conn.run(
        "CREATE FUNCTION _snowflake.default_layout(gone int) RETURNS int RETURN 1;
         SELECT snowflake_configure(7);
         CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_nextval(),
             other bigint DEFAULT snowflake_id('js53'), layout snowflake_layout DEFAULT 'discord',
             created_at timestamptz GENERATED ALWAYS AS (snowflake_time(id)) STORED);
         CREATE VIEW shards AS SELECT snowflake_shard(id, 1) FROM orders, snowflake_status;
         REVOKE EXECUTE ON FUNCTION snowflake_to_text FROM PUBLIC",
    );
    let mut ledger = Ledger::default();
    ledger.note(conn.column(INSERT));
    assert_eq!(conn.text("TABLE shards"), "-1");
    server.move_clock("+0");

    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                ledger.note(conn.column(INSERT));
            }
            ledger.note(conn.column(INSERT));
        });
        // A superuser's load must not leave objects that the owner cannot upgrade.
        let loads = ["dbname=shop", "dbname=shop user=shop"]
            .map(|who| server.connect_with(who).try_load(&PORTABLE));
        done.store(true, Relaxed);
        loads.into_iter().for_each(Result::unwrap);
    });
    assert_eq!(conn.text("SELECT DISTINCT * FROM shards"), "0");
    assert_eq!(conn.text("SELECT DISTINCT id >> 12 & 31, layout FROM orders"), "7|discord");
    assert_eq!(
        conn.text(
            "SELECT has_function_privilege('public', 'snowflake_to_text(bigint, text)', 'EXECUTE')"
        ),
        "f"
    );
    assert!(conn.try_load(&older).unwrap_err().message().contains("a newer portable edition"));
}

#[test]
fn its_own_dump_restores_with_the_worker_id_and_above_every_id() {
    let source = Config::bare().start();
    let mut conn = source.create_portable_database("shop");
    conn.run("CREATE TABLE orders (id bigint DEFAULT snowflake_nextval(), layout snowflake_layout DEFAULT 'js53')");
    conn.run(INSERT);
    let selected = conn.next_id();
    let dump = source.dir().join("dump");
    output(source.tool_as_owner("pg_dump", "shop").args(["-Fc", "-f"]).arg(&dump));

    let target = Config::bare().clock("-1h").start();
    let mut conn = target.create_owned_database("shop");
    output(target.tool_as_owner("pg_restore", "shop").args(["-1", "-d", "shop"]).arg(&dump));
    conn.load_portable();
    assert!(conn.one::<i64>(INSERT) > selected);
}
