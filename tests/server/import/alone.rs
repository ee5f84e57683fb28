//! One importer: its keys are dated, free, and distinct even before they are inserted.

use harness::Config;

use super::table::{NARROW, import, well_dated, with_table};

#[test]
fn a_key_carries_its_time_cut_to_the_unit_of_the_tables_layout() {
    let server = Config::default().unset("snowflake_id.worker_id").start();
    let mut conn = server.connect();
    for (number, default, layout) in [
        (1, "snowflake_nextval()", "twitter"),
        (2, "snowflake_nextval('sonyflake')", "sonyflake"),
        (3, "snowflake_daily_nextval('key')", "daily"),
        (
            4,
            "snowflake_nextval('time=38 sequence=9 unit=7ms epoch=1')",
            "time=38 sequence=9 unit=7ms epoch=1",
        ),
    ] {
        let table = format!("t{number}");
        conn.run(&format!("CREATE TABLE {table} (n int, \"The Key\" bigint DEFAULT {default})"));
        let drawn = conn.text(&format!(
            "WITH drawn AS MATERIALIZED (
                 SELECT at, snowflake_id_at('{table}', at) AS id FROM (
                     SELECT timestamptz '2023-05-06 07:08:09.987Z' + n * interval '333 us' AS at
                     FROM generate_series(1, 300) n) AS old)
             SELECT count(DISTINCT id), bool_and(snowflake_time(id, '{layout}')
                 = snowflake_time(snowflake_encode(at, 0, 0, 0, '{layout}'), '{layout}'))
             FROM drawn"
        ));
        assert_eq!(drawn, "300|t", "{layout}");
    }
    assert!(conn.one::<bool>("SELECT snowflake_id_at('t1', NULL) IS NULL"));
}

#[test]
fn every_free_id_of_a_time_is_found_and_then_the_call_is_refused() {
    let (_server, mut conn) = with_table(NARROW);
    let mut random = fastrand::Rng::with_seed(1);
    for (round, share) in [0.0, 0.1, 0.5, 0.9, 1.0].into_iter().enumerate() {
        let day = format!("'2021-01-0{}Z'", round + 1);
        let taken: Vec<u32> = (0..256).filter(|_| random.f64() < share).collect();
        conn.run(&format!(
            "INSERT INTO t SELECT snowflake_min_id({day}, '{NARROW}') + n, {day}
             FROM unnest(ARRAY{taken:?}::int[]) n"
        ));
        let mut left = 256 - taken.len() as u32;
        while left > 0 {
            let rows = random.u32(1..=left);
            conn.run(&import(rows, &day));
            left -= rows;
        }
        conn.refuses(&import(1, &day), "54000", "has 256 IDs for one time");
    }
    assert_eq!(well_dated(&mut conn, NARROW), 5 * 256);

    conn.run("DELETE FROM t");
    conn.run(&import(256, "'2021-01-01Z'"));
}

#[test]
fn keys_that_are_not_inserted_yet_do_not_repeat() {
    let (_server, mut conn) = with_table(NARROW);
    conn.run("CREATE TABLE other (LIKE t INCLUDING ALL)");
    // Times 1,021 days apart compete for the same place in the transaction's memory.
    let draw = |rows: u32| {
        format!(
            "SELECT count(DISTINCT (n % 2, snowflake_id_at(
                 (ARRAY['t', 'other'])[n % 2 + 1]::regclass,
                 timestamptz '2020-01-01Z' + n % 3 * interval '1021 days')))
             FROM generate_series(1, {rows}) n"
        )
    };
    assert_eq!(conn.one::<i64>(&draw(6 * 256)), 6 * 256);
    conn.refuses(&draw(6 * 256 + 1), "54000", "all are taken");
}

#[test]
fn keys_that_are_fetched_one_transaction_each_do_not_repeat() {
    let (server, conn) = with_table(NARROW);
    let mut conns = [conn, server.connect()];
    let draw = |turn: usize| conns[turn % 2].one("SELECT snowflake_id_at('t', '2021-01-01Z')");
    let keys: std::collections::BTreeSet<i64> = (0..256).map(draw).collect();
    assert_eq!(keys.len(), 256);
}

#[test]
fn a_key_that_was_taken_since_the_last_statement_is_passed_over() {
    let (server, mut conn) = with_table("twitter");
    let draw = "SELECT snowflake_id_at('t', '2021-01-01Z')";
    conn.run("BEGIN");
    let first: i64 = conn.one(draw);
    conn.run(&format!("INSERT INTO t VALUES ({first} + 1)"));
    server.connect().run(&format!("INSERT INTO t VALUES ({first} + 2)"));
    assert_eq!(conn.one::<i64>(draw), first + 3);
}

#[test]
fn many_different_times_take_one_lock() {
    let (_server, mut conn) = with_table("twitter");
    conn.run("BEGIN");
    conn.run(&import(3000, "timestamptz '2015-01-01Z' + n * interval '1 hour'"));
    assert_eq!(conn.text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), "1");
    assert_eq!(well_dated(&mut conn, "twitter"), 3000);
    conn.run("COMMIT");
    assert_eq!(conn.text("SELECT count(*) FROM pg_class WHERE relpersistence = 't'"), "0");
}

#[test]
fn an_ordinary_role_imports_whatever_its_search_path_holds() {
    let (server, mut conn) = with_table("twitter");
    conn.run(
        "CREATE ROLE app LOGIN;
         GRANT INSERT, SELECT (id) ON t TO app;
         CREATE FUNCTION worker(bigint) RETURNS int LANGUAGE sql IMMUTABLE
             AS 'SELECT (snowflake_decode($1)).worker_id';
         CREATE SCHEMA odd AUTHORIZATION app",
    );
    // From 17 on, PostgreSQL itself builds every index under a bare path.
    if conn.major_version() < 17 {
        conn.run("CREATE INDEX ON t (worker(id))");
    }
    let mut app = server.connect_with("user=app");
    for (name, right) in
        [("+", "int"), ("-", "int"), ("/", "int"), ("=", "bigint"), ("<", "bigint")]
    {
        app.run(&format!(
            "CREATE OR REPLACE FUNCTION odd.trap(bigint, {right}) RETURNS bool LANGUAGE plpgsql
                 AS 'BEGIN RAISE ''captured''; END';
             CREATE OPERATOR odd.{name} (LEFTARG = bigint, RIGHTARG = {right}, FUNCTION = odd.trap)"
        ));
    }
    app.run("SET search_path = odd, pg_catalog, public");
    app.run("SELECT snowflake_id_at('t', '2021-01-01Z')");
    app.run(&import(10, "'2021-01-01Z'"));
    assert_eq!(well_dated(&mut conn, "twitter"), 10);
}

#[test]
fn an_overload_that_fits_better_than_a_built_in_is_not_called() {
    let (_server, mut conn) = with_table(NARROW);
    let trap = "LANGUAGE plpgsql AS 'BEGIN RAISE ''captured''; END'";
    conn.run(&format!(
        "CREATE FUNCTION concat(text, text) RETURNS text {trap};
         CREATE FUNCTION concat(text, text, text) RETURNS text {trap};
         CREATE FUNCTION lead(bigint) RETURNS bigint {trap}"
    ));
    assert_eq!(conn.fails("SELECT concat('a'::text, 'b')").message(), "captured");
    // Only a search that starts at a taken key looks for a gap.
    conn.run(&format!(
        "INSERT INTO t SELECT snowflake_min_id('2021-01-01Z', '{NARROW}') + n, '2021-01-01Z'
         FROM generate_series(0, 254) n"
    ));
    conn.run(&import(1, "'2021-01-01Z'"));
    assert_eq!(well_dated(&mut conn, NARROW), 256);
}
