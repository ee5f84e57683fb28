//! Where a key might not be free, or might not stay so, none is given.

use harness::Config;

use super::table::with_table;

#[test]
fn times_that_no_id_can_carry_or_that_a_generator_could_reach_are_refused() {
    let server = Config::default().clock("+0").start();
    let mut conn = server.connect();
    conn.run(
        "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_nextval());
         CREATE TABLE ended (id bigint DEFAULT snowflake_nextval('time=20 sequence=9 epoch=0'));
         INSERT INTO t DEFAULT VALUES",
    );
    let draw = |arguments: &str| format!("SELECT snowflake_id_at({arguments})");
    for (arguments, words) in [
        ("'t', '2010-11-04 01:42:54.656999Z'", "before the epoch"),
        ("'t', '-infinity'", "before the epoch"),
        ("'ended', '2020-01-01Z'", "past the end"),
        ("'t', now()", "could still issue"),
        ("'t', clock_timestamp() - interval '30 s'", "could still issue"),
        ("'t', '294276-12-31Z'", "could still issue"),
        ("'t', 'infinity'", "could still issue"),
    ] {
        conn.refuses(&draw(arguments), "22023", words);
    }
    conn.run(&draw("'t', '2010-11-04 01:42:54.657Z'"));
    conn.run(&draw("'t', now() - interval '61 s'"));
    let just_before = "'ended', at) FROM unnest('{1970-01-01Z, 1969-12-31 23:59:59.999999Z}'::timestamptz[]) AS old (at";
    conn.refuses(&draw(just_before), "22023", "before the epoch");

    // The generator ignores this leap, so yesterday by the wall clock is still to come.
    server.move_clock("+400d");
    server.assert_clock_off_by(400 * 86_400_000);
    conn.refuses(&draw("'t', now() - interval '1 day'"), "22023", "could still issue");
}

#[test]
fn a_table_without_one_clear_id_column_is_refused() {
    let (_server, mut conn) = with_table("twitter");
    conn.run(
        "CREATE TABLE counted (id bigserial PRIMARY KEY);
         CREATE TABLE two (a bigint DEFAULT snowflake_nextval(), b bigint DEFAULT snowflake_nextval('js53'));
         CREATE TABLE parent (LIKE t INCLUDING ALL) PARTITION BY RANGE (id);
         CREATE TABLE child PARTITION OF parent DEFAULT",
    );
    for (table, words) in [
        ("counted", "No column has a default"),
        ("two", "generate IDs: a, b"),
        ("child", "Pass public.parent"),
        ("t_pkey", "cannot tell which column"),
    ] {
        conn.refuses(&format!("SELECT snowflake_id_at('{table}', '2021-01-01Z')"), "22023", words);
    }
    conn.run("ALTER TABLE two ADD PRIMARY KEY (b)");
    let time = "SELECT snowflake_time(snowflake_id_at('two', '2021-01-01Z'), 'js53')";
    assert_eq!(conn.text(time), "2021-01-01 00:00:00+00");
}

#[test]
fn a_caller_who_cannot_see_every_key_is_refused() {
    let (server, mut conn) = with_table("twitter");
    let draw = "SELECT snowflake_id_at('t', '2021-01-01Z')";
    conn.refuses(
        &format!("BEGIN ISOLATION LEVEL REPEATABLE READ; {draw}"),
        "25000",
        "READ COMMITTED",
    );
    conn.run("ROLLBACK");

    conn.run("CREATE ROLE app LOGIN; GRANT INSERT ON t TO app");
    let mut app = server.connect_with("user=app");
    assert_eq!(app.fails(draw).code().code(), "42501");
    conn.run("GRANT SELECT ON t TO app");
    app.run(draw);
    conn.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY");
    assert!(app.fails(draw).message().contains("row-level security"));
}
