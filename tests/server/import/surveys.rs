//! Statements with many different times, which survey the table instead of looking into it for each.

use harness::{Conn, Server};

use super::table::{NARROW, import, well_dated, with_table};

const START: &str = "timestamptz '2021-01-01Z'";

fn index_scans(conn: &mut Conn) -> i64 {
    conn.one("SELECT pg_stat_get_xact_numscans('t_pkey'::regclass)")
}

#[test]
fn thousands_of_times_need_few_looks_into_the_table_in_any_order_and_unit() {
    let server = Server::start();
    for mut conn in [server.connect(), server.create_portable_database("shop")] {
        for (layout, step) in
            [("twitter", "n"), ("twitter", "-n"), ("sonyflake", "n * 7919 % 5003")]
        {
            conn.run(&format!(
                "BEGIN; CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_id('{layout}'), at timestamptz)"
            ));
            conn.run(&import(5000, &format!("{START} + {step} * interval '1003 ms'")));
            assert!(index_scans(&mut conn) < 1000, "{layout}, {step}");
            let cut =
                format!("snowflake_time(snowflake_encode(at, 0, 0, 0, '{layout}'), '{layout}')");
            let right =
                format!("SELECT count(*) FROM t WHERE snowflake_time(id, '{layout}') = {cut}");
            assert_eq!(conn.one::<i64>(&right), 5000);
            conn.run("ROLLBACK");
        }
    }
}

#[test]
fn a_survey_misses_no_key_of_a_table_that_it_can_read_only_in_parts() {
    for step in ["n", "401 - n", "n * 151 % 401"] {
        let (_server, mut conn) = with_table(NARROW);
        // Every second time has one free ID, and the others have half of theirs free.
        conn.run(&format!(
            "INSERT INTO t SELECT snowflake_min_id(at, '{NARROW}') + place, at
             FROM generate_series(1, 400) n, generate_series(0, 255) place,
                 LATERAL (SELECT {START} + n * interval '1 s' AS at) AS times
             WHERE place <> n % 256 AND (n % 2 = 0 OR hashint4(n * 256 + place) > 0)"
        ));
        let before = well_dated(&mut conn, NARROW);
        conn.run(&import(400, &format!("{START} + ({step}) * interval '1 s'")));
        assert_eq!(well_dated(&mut conn, NARROW), before + 400);
    }
}

#[test]
fn surveyed_keys_that_are_not_inserted_yet_do_not_repeat_and_none_is_lost() {
    let layout = "time=41 sequence=3 epoch=2020-01-01";
    let (_server, mut conn) = with_table(layout);
    conn.run("BEGIN; CREATE TABLE drawn (id bigint PRIMARY KEY)");
    // There are more times than settings, and each is asked for all of its 8 IDs.
    let draw = |rows: u32| {
        format!(
            "INSERT INTO drawn SELECT snowflake_id_at('t', {START} + n * 7 % 1500 * interval '1 s')
             FROM generate_series(1, {rows}) n"
        )
    };
    conn.run(&draw(3 * 1500));
    conn.run(&format!("SAVEPOINT s; {}; ROLLBACK TO s", draw(1500)));
    conn.run(&draw(5 * 1500));
    conn.refuses(&draw(1), "54000", "all are taken");
}

#[test]
fn a_later_statement_does_not_repeat_a_surveyed_key_that_is_not_inserted_yet() {
    let (_server, mut conn) = with_table("twitter");
    conn.run("BEGIN; CREATE TABLE drawn (id bigint PRIMARY KEY)");
    for step in ["n", "301 - n"] {
        conn.run(&format!(
            "INSERT INTO drawn SELECT snowflake_id_at('t', {START} + ({step}) * interval '1 s')
             FROM generate_series(1, 300) n"
        ));
    }
    assert_eq!(
        conn.text("SELECT count(*), count(DISTINCT snowflake_time(id)) FROM drawn"),
        "600|300"
    );
}

#[test]
fn a_surveyed_time_with_several_rows_goes_on_where_it_left_off() {
    let (_server, mut conn) = with_table("twitter");
    let distinct = format!(
        "SELECT count(DISTINCT snowflake_id_at('t', {START} + n / 3 % 2500 * interval '1 s'))
         FROM generate_series(1, 20000) n"
    );
    assert_eq!(conn.one::<i64>(&distinct), 20_000);
}

#[test]
fn a_survey_ends_with_its_statement_and_lets_no_bad_time_through() {
    let (_server, mut conn) = with_table("twitter");
    let many = format!("{START} + n * interval '1 s'");
    for (good, bad) in [
        ("now() - interval '200 s' + n * interval '1 s'", "now() - interval '50 s'"),
        (
            "timestamptz '2010-11-04 01:45:30Z' - n * interval '1 s'",
            "'2010-11-04 01:42:54.656999Z'",
        ),
    ] {
        let last_is_bad = import(130, &format!("CASE n WHEN 130 THEN {bad} ELSE {good} END"));
        assert_eq!(conn.fails(&last_is_bad).code().code(), "22023");
    }
    conn.run("BEGIN");
    conn.run(&import(300, &many));
    let between = format!("{START} + '200.5 s'");
    conn.run(&format!("INSERT INTO t SELECT min(id) + (199500::bigint << 22), {between} FROM t"));
    conn.run(&import(1, &between));
    assert_eq!(well_dated(&mut conn, "twitter"), 302);
}

#[test]
fn a_function_with_its_owners_rights_writes_no_table_that_its_caller_has_made() {
    let (server, mut conn) = with_table("twitter");
    conn.run(
        "CREATE ROLE app LOGIN;
         CREATE FUNCTION key_at(timestamptz) RETURNS bigint SECURITY DEFINER RETURN snowflake_id_at('t', $1)",
    );
    let mut app = server.connect_with("user=app");
    app.run(
        "CREATE TEMPORARY TABLE snowflake_id_at_runs OF _snowflake.free_run;
         CREATE FUNCTION pg_temp.trap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''captured''; END';
         CREATE TRIGGER trap BEFORE INSERT ON snowflake_id_at_runs EXECUTE FUNCTION pg_temp.trap()",
    );
    let forged = "ROW(_snowflake.run_tag('t', 0), 1, 0, 0, 0, 9e12::bigint, 1288834975657, 1, 4194304, 0, 9)::text";
    let time = app.text(&format!(
        "SELECT snowflake_time(key_at({START})) FROM set_config(_snowflake.survey_setting('t'), {forged}, true)"
    ));
    assert_eq!(time, "2021-01-01 00:00:00+00");
}

#[test]
fn a_second_role_can_follow_a_survey_until_it_needs_the_first_ones_table() {
    let (_server, mut conn) = with_table("twitter");
    conn.run(
        "CREATE ROLE app; CREATE TABLE drawn (id bigint PRIMARY KEY); GRANT ALL ON t, drawn TO app",
    );
    let draw = |first: u32, last: u32| {
        format!(
            "INSERT INTO drawn SELECT snowflake_id_at('t', {START} + n * interval '1 s')
             FROM generate_series({first}, {last}) n"
        )
    };
    conn.run(&format!("BEGIN; {}; SET ROLE app", draw(1, 250)));
    conn.run(&draw(1, 400));
    conn.refuses(&draw(1022, 1022), "55000", "another role");
}

#[test]
fn a_survey_locks_no_partition_far_from_the_statements_times() {
    let server = Server::start();
    let mut conn = server.connect();
    conn.run(
        "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_id(), at timestamptz) PARTITION BY RANGE (id);
         CALL snowflake_create_partitions('t', 'month', '2020-01-01Z', '2021-12-31Z')",
    );
    conn.run("BEGIN");
    conn.run(&import(1000, &format!("{START} + n * interval '1 minute'")));
    let locked = "SELECT count(DISTINCT relation) FROM pg_locks JOIN pg_class c ON c.oid = relation
        WHERE relispartition AND relkind = 'r'";
    assert_eq!(conn.one::<i64>(locked), 1);
}
