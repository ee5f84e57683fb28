//! Maintenance does the same whatever the clock, other connections and the caller's settings do.

use std::thread;

use harness::{Config, Server, eventually, output, unprivileged};

use super::table::{TABLE, maintain, on_new_years_eve, partitions};

#[test]
fn a_leap_that_the_generator_distrusts_detaches_no_live_partition() {
    let server = Config::default().clock("+0").start();
    let mut conn = server.connect();
    let call = maintain("'t', 'month', keep => '90 days'");
    conn.run(&format!("{TABLE}; {call}; INSERT INTO t DEFAULT VALUES"));
    let before = partitions(&mut conn, "t");

    server.move_clock("+400d");
    server.assert_clock_off_by(400 * 86_400_000);
    conn.run(&call);
    assert!(partitions(&mut conn, "t").starts_with(&before));
    conn.run("INSERT INTO t DEFAULT VALUES");
    assert_eq!(conn.text("SELECT count(*) FROM t"), "2");

    conn.run(&format!("SELECT snowflake_accept_clock(); {call}"));
    assert_eq!(conn.text("SELECT count(*) FROM t"), "0", "a trusted leap does expire them");
}

#[test]
fn a_pending_detach_is_left_alone_and_stops_nothing_else() {
    let server = Server::start();
    let [mut conn, mut reader, mut detacher] = [(); 3].map(|()| server.connect());
    conn.run(&format!(
        "{TABLE};
         CREATE TABLE leaving PARTITION OF t FOR VALUES FROM (0) TO (1000);
         CREATE TABLE expired PARTITION OF t FOR VALUES FROM (1000) TO (snowflake_min_id('2012-01-01Z'));
         CREATE TABLE recent PARTITION OF t FOR VALUES FROM (snowflake_min_id('2012-01-01Z'))
             TO (snowflake_min_id(date_trunc('year', now(), 'UTC')))"
    ));
    reader.run("BEGIN; TABLE t");
    let pid = detacher.pid();
    let count = |conn: &mut harness::Conn| partitions(conn, "t").split(' ').count();
    thread::scope(|scope| {
        scope.spawn(|| detacher.fails("ALTER TABLE t DETACH PARTITION leaving CONCURRENTLY"));
        let pending = "SELECT bool_or(inhdetachpending) FROM pg_inherits";
        eventually("the detach is pending", || conn.one(pending));
        let during = format!("SET lock_timeout = '1s'; {}", maintain("'t', 'year', 0"));
        let result = conn.client.batch_execute(&during);
        reader.run(&format!("SELECT pg_cancel_backend({pid})"));
        result.unwrap();
    });
    reader.run("COMMIT");
    assert_eq!(count(&mut conn), 4);

    conn.run(&maintain("'t', 'year', 1, '1 year'"));
    assert!(partitions(&mut conn, "t").starts_with("leaving recent t_"));
    assert_eq!(count(&mut conn), 4);

    let log = server.log();
    let (_, hint) = log.split_once("If that DETACH was interrupted, run ").unwrap();
    conn.run(hint.lines().next().unwrap().trim_end_matches('.'));
    assert_eq!(count(&mut conn), 3);
}

#[test]
fn the_callers_settings_change_nothing() {
    let (server, mut conn) = on_new_years_eve();
    let elsewhere = server.dir().join("elsewhere");
    output(unprivileged("mkdir").arg(&elsewhere));
    conn.run(&format!("CREATE TABLESPACE elsewhere LOCATION '{}'", elsewhere.display()));
    conn.run(
        "CREATE TABLE serial_keys PARTITION OF t FOR VALUES FROM (MINVALUE) TO (-5);
         CREATE TABLE old PARTITION OF t FOR VALUES FROM (-5) TO (snowflake_min_id('2026-10-01Z'))",
    );
    // A new connection each time, because a connection reads a function's text only once.
    let outcome = |settings: &str| {
        let mut conn = server.connect();
        conn.run(&format!("BEGIN; {settings}"));
        conn.run(
            "CALL public.snowflake_maintain_partitions('public.t', interval '1 month', 1, '2 months');
             CALL public.snowflake_create_partitions(
                 'public.t', interval '7 days', '2020-01-01Z', '2020-01-09Z');
             SELECT public.snowflake_id_at('public.t', '2020-01-01Z');
             RESET ALL",
        );
        let outcome = conn.text(
            "SELECT relname, reltablespace, pg_get_expr(relpartbound, oid) FROM pg_class
             WHERE relispartition AND relkind = 'r' ORDER BY relname",
        );
        conn.run("ROLLBACK");
        outcome
    };
    let usual = outcome("");
    assert_eq!(usual.lines().count(), 7, "{usual}");
    for settings in [
        "SET standard_conforming_strings = off",
        "SET default_tablespace = elsewhere",
        "SET search_path = ''; SET quote_all_identifiers = on; SET array_nulls = off",
        "SET datestyle = 'SQL, DMY'; SET intervalstyle = sql_standard; SET timezone = 'Asia/Kathmandu'",
        "SET intervalstyle = iso_8601; SET extra_float_digits = -15; SET transform_null_equals = on",
        "SET plpgsql.extra_errors = 'all'; SET row_security = off",
    ] {
        assert_eq!(outcome(settings), usual, "{settings}");
    }
}

#[test]
fn no_operator_on_the_callers_path_is_called() {
    let (_server, mut conn) = on_new_years_eve();
    conn.run(
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY;
         CREATE TABLE old PARTITION OF t FOR VALUES FROM (0) TO (snowflake_min_id('2026-01-01Z'));
         INSERT INTO t VALUES (snowflake_min_id('2020-01-01Z'))",
    );
    for (name, operand) in [("<", "bigint"), ("=", "bigint"), ("=", "tid")] {
        conn.run(&format!(
            "CREATE OR REPLACE FUNCTION trap({operand}, {operand}) RETURNS bool LANGUAGE plpgsql
                 AS 'BEGIN RAISE ''captured''; END';
             CREATE OPERATOR {name} (LEFTARG = {operand}, RIGHTARG = {operand}, FUNCTION = trap)"
        ));
    }
    conn.run("SET search_path = public, pg_catalog");
    assert_eq!(conn.fails("SELECT 1::bigint < 2::bigint").message(), "captured");
    conn.run(&maintain("'t', 'year', 0, '0'"));
    assert_eq!(partitions(&mut conn, "t"), "t_2026");
    // A policy that used one of the operators would depend on it.
    conn.run("DROP OPERATOR = (bigint, bigint), = (tid, tid)");
}
