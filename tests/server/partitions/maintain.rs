//! `snowflake_maintain_partitions`, on a server whose clock the tests set.

use std::thread;

use harness::{Config, Conn, Server, eventually};

use super::table::{TABLE, insert, maintain, on_new_years_eve, partitions, set_clock};

#[test]
fn every_period_has_readable_names_and_exact_bounds_in_utc() {
    let (_server, mut conn) = on_new_years_eve();
    conn.run("SET timezone = 'Asia/Kathmandu'; SET intervalstyle = sql_standard");
    for (spellings, current, next, boundary) in [
        (["'hour'", "'60 min'"], "t_2026_12_31_23", "t_2027_01_01_00", "2027-01-01Z"),
        (["'Daily'", "interval '24 hours'"], "t_2026_12_31", "t_2027_01_01", "2027-01-01Z"),
        (["'week'", "'7 days'"], "t_2026_w53", "t_2027_w01", "2027-01-04Z"),
        (["' MONTHS '", "interval '1 month'"], "t_2026_12", "t_2027_01", "2027-01-01Z"),
        (["'1 quarter'", "'3 months'"], "t_2026_q4", "t_2027_q1", "2027-01-01Z"),
        (["'year'", "'P1Y'"], "t_2026", "t_2027", "2027-01-01Z"),
    ] {
        for every in spellings {
            conn.run(&maintain(&format!("'t', {every}, ahead => 1")));
            assert_eq!(partitions(&mut conn, "t"), format!("{current} {next}"), "{every}");
        }
        assert_eq!(
            [insert(&mut conn, boundary, -1), insert(&mut conn, boundary, 0)],
            [current, next]
        );
        conn.run(&format!("DROP TABLE {current}, {next}"));
    }
}

#[test]
fn an_idle_spell_is_filled_and_old_partitions_are_detached_with_their_rows() {
    let (server, mut conn) = on_new_years_eve();
    conn.run(&maintain("'t', 'month', 0"));
    insert(&mut conn, "2026-12-24Z", 0);

    set_clock(&server, "2027-03-15 00:00:00");
    conn.run(&maintain("'t', 'month', 1, '3 months'"));
    assert_eq!(partitions(&mut conn, "t"), "t_2026_12 t_2027_01 t_2027_02 t_2027_03 t_2027_04");

    set_clock(&server, "2027-09-01 00:00:00");
    conn.run(&maintain("'t', 'month', 0, '2 months'"));
    assert_eq!(partitions(&mut conn, "t"), "t_2027_07 t_2027_08 t_2027_09");
    assert_eq!(conn.text("SELECT count(*), to_regclass('t_2027_05') FROM t_2026_12"), "1|");
}

#[test]
fn new_partitions_fit_around_those_made_by_hand_or_for_another_period() {
    let (_server, mut conn) = on_new_years_eve();
    conn.run(
        "CREATE TABLE serial_keys PARTITION OF t FOR VALUES FROM (MINVALUE) TO (1000000);
         CREATE TABLE t_2027_02 ()",
    );
    conn.run(&maintain("'t', 'day', 1"));
    conn.run(&maintain("'t', 'month', 2"));
    assert_eq!(
        partitions(&mut conn, "t"),
        "serial_keys t_2026_12 t_2026_12_31 t_2027_01 t_2027_01_01 t_2027_02_v2"
    );
    assert_eq!(insert(&mut conn, "2027-01-02Z", 0), "t_2027_01");
}

#[test]
fn two_calls_at_once_take_turns_and_block_no_writer() {
    let server = Server::start();
    let [mut first, mut second, mut writer] = [(); 3].map(|()| server.connect());
    first.run(TABLE);
    first.run(&maintain("'t', 'year', 1"));
    writer.run("BEGIN; INSERT INTO t VALUES (snowflake_min_id(now()))");

    first.run(&format!("BEGIN; {}", maintain("'t', 'year', 3")));
    let waiting = format!("SELECT cardinality(pg_blocking_pids({})) > 0", second.pid());
    thread::scope(|scope| {
        scope.spawn(|| second.run(&maintain("'t', 'year', 4")));
        eventually("the second call waits", || writer.one(&waiting));
        writer.run("COMMIT; INSERT INTO t VALUES (snowflake_min_id(now()) + 1)");
        first.run("COMMIT");
    });
    assert_eq!(partitions(&mut first, "t").split(' ').count(), 5);
}

#[test]
fn a_partition_that_cannot_be_detached_does_not_hold_up_new_ones() {
    let server = Server::start();
    let [mut conn, mut reader] = [(); 2].map(|()| server.connect());
    conn.run(TABLE);
    conn.run(
        "CREATE TABLE old PARTITION OF t FOR VALUES FROM (0) TO (snowflake_min_id('2012-01-01Z'));
         CREATE TABLE lines (id bigint REFERENCES t);
         INSERT INTO t VALUES (snowflake_min_id('2011-01-01Z'));
         INSERT INTO lines TABLE t",
    );
    conn.run("CREATE TABLE recent PARTITION OF t FOR VALUES
         FROM (snowflake_min_id('2012-01-01Z')) TO (snowflake_min_id(date_trunc('year', now(), 'UTC')))");
    let count = |conn: &mut Conn| partitions(conn, "t").split(' ').count();

    conn.run(&maintain("'t', 'year', 0, '1 year'"));
    assert!(server.log().contains("is still referenced"));
    assert_eq!(count(&mut conn), 3);

    conn.run("DROP TABLE lines");
    reader.run("BEGIN; TABLE t");
    conn.run("SET lock_timeout = '200ms'");
    conn.run(&maintain("'t', 'year', 1, '1 year'"));
    assert!(server.log().contains("Another transaction held a lock"));
    assert_eq!(count(&mut conn), 4);

    reader.run("COMMIT");
    let call = maintain("'t', 'year', 1, '1 year'");
    assert_eq!(conn.text(&format!("RESET lock_timeout; {call}; SHOW lock_timeout")), "0");
    assert!(!partitions(&mut conn, "t").contains("old"));
}

#[test]
fn a_long_query_of_the_default_partition_makes_the_call_give_up() {
    let server = Server::start();
    let [mut conn, mut reader] = [(); 2].map(|()| server.connect());
    conn.run(&format!("{TABLE}; CREATE TABLE strays PARTITION OF t DEFAULT"));
    reader.run("BEGIN; TABLE t");
    conn.refuses(&maintain("'t', 'day'"), "55P03", "within 5s");
}

#[test]
fn event_triggers_and_index_expressions_get_the_callers_search_path() {
    let (_server, mut conn) = on_new_years_eve();
    conn.run(
        "CREATE FUNCTION worker(bigint) RETURNS int LANGUAGE sql IMMUTABLE
             AS 'SELECT (snowflake_decode($1)).worker_id';
         CREATE TABLE audit (tag text);
         CREATE FUNCTION audit() RETURNS event_trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO audit VALUES (tg_tag); END'",
    );
    // From 17 on, PostgreSQL itself builds every index under a bare path.
    if conn.major_version() < 17 {
        conn.run("CREATE INDEX ON t (worker(id))");
    }
    conn.run("CREATE EVENT TRIGGER audit ON ddl_command_end EXECUTE FUNCTION audit()");
    conn.run(&maintain("'t', interval '1 day', 1"));
    assert_eq!(conn.text("SELECT count(*) FROM audit WHERE tag = 'CREATE TABLE'"), "2");
}

#[test]
fn partitions_take_after_their_table_whatever_the_names_and_the_search_path() {
    let server = Config::default().clock("2026-12-31 23:30:00").empty().start();
    let mut conn = server.connect();
    let table = format!(r#""My Shop"."%s""; {}""#, "é".repeat(29));
    conn.run(&format!(
        r#"CREATE ROLE app;
           CREATE SCHEMA "Odd One";
           CREATE EXTENSION snowflake_id SCHEMA "Odd One";
           GRANT USAGE ON SCHEMA "Odd One" TO PUBLIC;
           CREATE SCHEMA "My Shop" AUTHORIZATION app;
           SET search_path = '';
           CREATE TABLE {table} (
               "The Key" bigint PRIMARY KEY DEFAULT "Odd One".snowflake_nextval('js53'),
               amount int DEFAULT 5 CHECK (amount > 0)
           ) PARTITION BY RANGE ("The Key")"#
    ));
    let call = |ahead| {
        format!(r#"CALL "Odd One".snowflake_maintain_partitions('{table}', 'day', {ahead})"#)
    };
    conn.run("SET ROLE app");
    assert_eq!(conn.fails(&call(0)).code().code(), "42501");
    conn.run(&format!(
        "RESET ROLE; ALTER TABLE {table} OWNER TO app; {}; SET ROLE app; {}",
        call(0),
        call(1)
    ));

    let stem = format!(r#"%s"; {}"#, "é".repeat(23));
    assert_eq!(partitions(&mut conn, &table), format!("{stem}_2026_12_31 {stem}_2027_01_01"));
    let insert = format!(
        r#"INSERT INTO "My Shop"."{}_2026_12_31" VALUES ("Odd One".snowflake_min_id(now(), 'js53'))"#,
        stem.replace('"', "\"\"")
    );
    assert_eq!(conn.text(&format!("{insert} RETURNING amount")), "5");
    assert_eq!(conn.fails(&insert).code().code(), "23505");
}

#[test]
fn the_last_partition_of_a_layout_takes_its_last_id() {
    let (server, mut conn) = on_new_years_eve();
    set_clock(&server, "2080-06-15 00:00:00");
    conn.run(&maintain("'t', 'month', 5"));
    assert_eq!(partitions(&mut conn, "t"), "t_2080_06 t_2080_07");
    assert_eq!(insert(&mut conn, "infinity", 0), "t_2080_07");

    set_clock(&server, "2080-08-01 00:00:00");
    conn.refuses(&maintain("'t', 'month'"), "2200H", "ends at 2080-07-10");
}

#[test]
fn bad_arguments_are_refused_with_their_cause() {
    let (_server, mut conn) = on_new_years_eve();
    conn.run(
        "CREATE TABLE plain (id bigint);
         CREATE TABLE hashed (id bigint) PARTITION BY HASH (id);
         CREATE TABLE dated (at date) PARTITION BY RANGE (at);
         CREATE TABLE bare (id bigint) PARTITION BY RANGE (id);
         CREATE TABLE old PARTITION OF t FOR VALUES FROM (0) TO (snowflake_min_id('2026-01-01Z'))",
    );
    for (arguments, sql_state, words) in [
        ("'plain', 'day'", "22023", "not a partitioned table"),
        ("'hashed', 'day'", "22023", "HASH (id)"),
        ("'dated', 'day'", "22023", "RANGE (at)"),
        ("'bare', 'day'", "22023", "is not known"),
        ("'t', 'day', layout => 'js53'", "22023", "conflicts"),
        ("NULL, 'day'", "22023", "table_name is NULL"),
        ("'t', NULL", "22023", "NULL is not a calendar period"),
        ("'t', 'fortnight'", "22023", "fortnight"),
        ("'t', '30 days'", "22023", "30 days"),
        ("'t', '2 months'", "22023", "2 months"),
        ("'t', 'day', -1", "22023", "ahead is '-1'"),
        ("'t', 'day', keep => '12'", "22023", "does not count periods"),
        ("'t', 'day', keep => '-1 year'", "22023", "at least an hour"),
        ("'t', 'year', 2000000000", "54000", "below 1000"),
        ("'t', 'hour'", "54000", "from 2026_01_01_00 on"),
    ] {
        conn.refuses(&maintain(arguments), sql_state, words);
    }
    conn.run(&maintain("'bare', 'year', 0, layout => 'discord'"));
    conn.run("INSERT INTO bare VALUES (snowflake_min_id(now(), 'discord'))");
}
