//! Conditions on an ID's time get the plans that conditions on the ID would.

use harness::{Config, Server};

use super::shop::{HOUR, assert_searches_the_key, days_in, decodes, estimate, plan, shop};

#[test]
fn the_first_query_of_a_connection_searches_the_key() {
    let server = shop();
    server.connect().run(
        "CREATE VIEW dated AS SELECT id, (snowflake_decode(id)).* FROM orders;
         CREATE VIEW counted AS SELECT snowflake_time(id) AS at, count(*) FROM orders GROUP BY 1;
         CREATE VIEW everything AS
             SELECT id, snowflake_time(id) AS created_at FROM orders UNION ALL
             SELECT id, snowflake_time(id) FROM events;
         CREATE FUNCTION is_new(id bigint) RETURNS boolean RETURN snowflake_time(id) > now();
         CREATE TABLE shifts AS SELECT timestamptz '2024-01-02Z' AS since,
             timestamptz '2024-01-02 01:00Z' AS until;
         ANALYZE shifts",
    );
    assert_eq!(server.connect().text("SHOW shared_preload_libraries"), "");
    let conditions = [
        "snowflake_time(id) >= now() - interval '1 hour'",
        "snowflake_time(id) > '2024-01-04 23:00Z'",
        "snowflake_time(id) = '2024-01-02Z'",
        "snowflake_time(id) <= timestamp '2024-01-01 01:00'",
        "date '2024-01-01' > snowflake_time(id)",
        "current_date <= (snowflake_decode(id)).created_at",
        "snowflake_time(id, 'sonyflake') < '2020-01-01'",
        "snowflake_time(id) <@ tstzrange(now() - interval '1 hour', now())",
        "tstzrange '[2024-01-02, 2024-01-02 01:00)' @> snowflake_time(id)",
        "NOT snowflake_time(id) < (SELECT now())",
        "snowflake_time(id) = '2024-01-02Z' OR snowflake_time(id) > now()",
        "is_new(id)",
    ];
    let selects = conditions.map(|condition| format!("SELECT * FROM orders WHERE {condition}"));
    let others = [
        format!("SELECT * FROM dated WHERE created_at {HOUR}"),
        format!("SELECT * FROM everything WHERE created_at {HOUR}"),
        format!("SELECT * FROM everything WHERE snowflake_time(id) {HOUR}"),
        format!("SELECT count FROM counted WHERE at {HOUR}"),
        format!("SELECT max(id) FROM orders WHERE snowflake_time(id) {HOUR}"),
        format!("UPDATE orders SET amount = 2 WHERE snowflake_time(id) {HOUR}"),
        format!("DELETE FROM orders WHERE snowflake_time(id) {HOUR}"),
        format!("SELECT * FROM shifts LEFT JOIN orders ON snowflake_time(id) {HOUR}"),
        "SELECT * FROM shifts JOIN orders ON snowflake_time(id) BETWEEN since AND until".into(),
    ];
    for query in selects.iter().chain(&others) {
        assert_searches_the_key(&mut server.connect(), query);
    }
}

#[test]
fn generic_plans_search_the_key_and_prune_when_they_run() {
    let server = shop();
    let mut conn = server.connect();
    conn.run(
        "SET plan_cache_mode = force_generic_plan;
         PREPARE days (date, date) AS
             SELECT count(*) FROM events WHERE snowflake_time(id) >= $1 AND snowflake_time(id) < $2;
         PREPARE during (tstzrange, snowflake_layout) AS
             SELECT count(*) FROM events WHERE snowflake_time(id, $2) <@ $1",
    );
    for (query, days) in [
        ("EXECUTE days('2024-01-02', '2024-01-03')", vec![2]),
        ("EXECUTE days('2024-01-03', 'infinity')", vec![3, 4]),
        ("EXECUTE during('[2024-01-01, 2024-01-03)', 'twitter')", vec![1, 2]),
    ] {
        assert_searches_the_key(&mut conn, query);
        let plan = plan(&mut conn, query);
        assert!(plan.contains("$1") && plan.contains("Subplans Removed"), "{plan}");
        assert_eq!(days_in(&plan), days, "{plan}");
        assert_eq!(conn.text(query), (8640 * days.len()).to_string());
    }

    // The plan is kept, and the day now starts six hours before the first row.
    conn.run("SET timezone = 'Asia/Dhaka'");
    assert_eq!(conn.text("EXECUTE days('2024-01-01', '2024-01-02')"), (18 * 360).to_string());
}

#[test]
fn constants_prune_partitions_while_planning() {
    let server = shop();
    for (condition, days) in [
        (">= '2024-01-03Z'", vec![3, 4]),
        ("< '2024-01-03Z'", vec![1, 2]),
        ("<= '2024-01-03Z'", vec![1, 2, 3]),
        ("> '2024-01-02 23:59:59.9995Z'", vec![3, 4]),
        (HOUR, vec![2]),
        ("<@ tstzrange 'empty'", vec![]),
        ("> 'infinity'", vec![]),
    ] {
        let query = format!("SELECT * FROM events WHERE snowflake_time(id) {condition}");
        let plan = plan(&mut server.connect(), &query);
        assert_eq!(days_in(&plan), days, "{condition}\n{plan}");
        assert!(!plan.contains("Subplans Removed"), "{plan}");
    }
}

#[test]
fn a_default_partition_is_not_lost_between_a_null_test_and_an_or() {
    let server = shop();
    let mut conn = server.connect();
    conn.run(
        "CREATE TABLE later PARTITION OF events DEFAULT;
         INSERT INTO events VALUES (snowflake_min_id('2025-01-01Z'));
         CREATE VIEW both_ends AS SELECT id FROM events
             WHERE snowflake_time(id) NOT BETWEEN '2024-01-02Z' AND '2024-06-01Z'",
    );
    assert_eq!(conn.text("SELECT count(*) FROM both_ends WHERE id IS NOT NULL"), "8641");
    assert_eq!(
        conn.text("SELECT snowflake_time(max(id)) FROM both_ends"),
        "2025-01-01 00:00:00+00"
    );

    // The second branch is planned apart, and gets the condition already rewritten.
    conn.run("ALTER TABLE events DROP CONSTRAINT events_pkey, ALTER id DROP NOT NULL");
    let united = "SELECT count(*) FROM (
            SELECT id, snowflake_time(id) FROM orders UNION ALL
            SELECT id, snowflake_time(id) FROM events WHERE id IS NOT NULL
        ) u WHERE snowflake_time(id) NOT BETWEEN '2024-01-02Z' AND '2024-06-01Z'";
    assert_eq!(conn.text(united), "17281");
}

#[test]
fn row_estimates_come_from_the_statistics_of_the_key() {
    let server = shop();
    let mut conn = server.connect();
    for condition in [
        HOUR,
        ">= '2024-01-04Z'",
        "< date '2024-01-03'",
        "<@ tstzrange('2024-01-04', now())",
        "::date = '2024-01-02'",
        "::date BETWEEN '2024-01-02' AND '2024-01-03'",
        "::date = '2024-01-02' OR snowflake_time(id)::date = '2024-01-04'",
    ] {
        for table in ["orders", "events"] {
            let rows = format!("FROM {table} WHERE snowflake_time(id) {condition}");
            let actual = conn.one::<i64>(&format!("SELECT count(*) {rows}")) as f64;
            let estimate = estimate(&mut conn, &format!("SELECT {rows}"));
            assert!((0.85..1.15).contains(&(estimate / actual)), "{estimate} for {actual}: {rows}");
        }
    }
}

#[test]
fn conditions_that_a_key_range_would_harm_are_left_alone() {
    let server = shop();
    let mut conn = server.connect();

    conn.run("CREATE SEQUENCE calls");
    // Before every row, so that both ends of a range would be evaluated.
    let volatile = "date '2020-01-01' - nextval('calls') * interval '1 s'";
    conn.run(&format!("SELECT count(*) FROM orders WHERE snowflake_time(id) = {volatile}"));
    assert_eq!(conn.text("SELECT last_value FROM calls"), conn.text("SELECT count(*) FROM orders"));

    let join =
        "SELECT * FROM orders o FULL JOIN events e ON snowflake_time(o.id) = snowflake_time(e.id)";
    assert!(plan(&mut conn, join).contains("Full Join"));
}

#[test]
fn numbers_that_are_no_ids_match_no_rewritten_condition() {
    let server = Server::start();
    let mut conn = server.connect();
    conn.run(
        "CREATE DOMAIN key AS bigint;
         CREATE TABLE t (id key);
         INSERT INTO t VALUES (-1), (100000000000000), (9007199254740991), (9007199254740992)",
    );
    conn.refuses("SELECT snowflake_time(id, 'js53') FROM t", "22003", "negative");
    for (condition, ids) in [("< now()", "100000000000000"), ("> now()", "9007199254740991")] {
        let delete =
            format!("DELETE FROM t WHERE snowflake_time(id, 'js53') {condition} RETURNING id");
        assert_eq!(conn.text(&delete), ids);
    }
}

#[test]
fn hidden_rows_stay_hidden_and_row_security_keeps_the_index() {
    let server = shop();
    let mut conn = server.connect();
    conn.run(
        "CREATE ROLE app;
         ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
         CREATE POLICY own ON orders USING (amount = 1);
         ALTER TABLE events ENABLE ROW LEVEL SECURITY;
         CREATE POLICY recent ON events USING (snowflake_time(id) >= '2024-01-04 23:00Z');
         CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM orders WHERE amount = 1;
         -- Decoding the first would raise an error that quotes it.
         INSERT INTO orders VALUES (-7, 2), (snowflake_encode('2024-01-02 10:30Z', 0, 2, 0), 2);
         GRANT SELECT ON orders, events, barrier TO app;
         SET ROLE app",
    );
    for relation in ["orders", "barrier"] {
        let count = format!("SELECT count(*) FROM {relation} WHERE snowflake_time(id) {HOUR}");
        assert_eq!(conn.text(&count), "360");
    }
    assert_searches_the_key(
        &mut conn,
        &format!("SELECT * FROM orders WHERE snowflake_time(id) {HOUR}"),
    );
    assert_searches_the_key(&mut conn, "SELECT * FROM events");
    assert_eq!(conn.text("SELECT count(*) FROM events"), "360");
}

#[test]
fn the_rewrite_neither_needs_nor_grants_a_privilege() {
    let server = Config::default().empty().start();
    let mut conn = server.connect();
    conn.run(
        "CREATE ROLE app;
         ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
         CREATE EXTENSION snowflake_id;
         CREATE TABLE t AS SELECT 1::bigint AS id;
         GRANT SELECT ON t TO app",
    );
    let query = "SELECT id FROM t WHERE snowflake_time(id) < current_date";
    conn.run("SET ROLE app");
    assert_eq!(conn.fails(query).code().code(), "42501");

    conn.run("RESET ROLE; GRANT EXECUTE ON FUNCTION snowflake_time TO app; SET ROLE app");
    assert!(!decodes(&plan(&mut conn, query)));

    conn.run(
        "RESET ROLE; REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA public FROM PUBLIC; SET ROLE app",
    );
    assert_eq!(conn.text(query), "1");
}

#[test]
fn only_our_functions_are_rewritten_wherever_and_whenever_they_were_installed() {
    let server = shop();
    let mut conn = server.connect();
    assert_searches_the_key(
        &mut conn,
        &format!("SELECT * FROM orders WHERE snowflake_time(id) {HOUR}"),
    );
    conn.run(
        r#"DROP EXTENSION snowflake_id;
           CREATE SCHEMA "Odd One";
           CREATE EXTENSION snowflake_id SCHEMA "Odd One";
           CREATE FUNCTION snowflake_time(bigint, "Odd One".snowflake_layout DEFAULT 'twitter')
               RETURNS timestamptz LANGUAGE plpgsql IMMUTABLE SUPPORT "Odd One"._snowflake_time_support
               AS $$ BEGIN RETURN '2024-01-02 10:30Z'; END $$"#,
    );
    let ours = format!(r#"SELECT count(*) FROM orders WHERE "Odd One".snowflake_time(id) {HOUR}"#);
    assert_searches_the_key(&mut conn, &ours);

    conn.run(
        r#"ALTER FUNCTION snowflake_time RENAME TO other_time;
           ALTER FUNCTION other_time SET SCHEMA "Odd One""#,
    );
    let others = conn.text(&ours.replace("snowflake_time", "other_time"));
    assert_eq!(others, conn.text("SELECT count(*) FROM orders"));

    conn.run(
        r#"ALTER FUNCTION "Odd One"._snowflake_last_id(timestamptz, boolean, "Odd One".snowflake_layout)
               RENAME TO moved;
           CREATE FUNCTION "Odd One"._snowflake_last_id(timestamptz, boolean, "Odd One".snowflake_layout)
               RETURNS bigint RETURN 0"#,
    );
    assert_eq!(conn.text(&ours), "360");
}

#[test]
fn a_foreign_server_is_sent_plain_numbers() {
    let server = Server::start();
    let mut conn = server.connect();
    conn.run(&format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER itself FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{}', port '{}');
         CREATE USER MAPPING FOR PUBLIC SERVER itself;
         CREATE FOREIGN TABLE t (id bigint) SERVER itself",
        server.dir().display(),
        server.port()
    ));
    let plan = conn.text(
        "EXPLAIN VERBOSE SELECT FROM t WHERE snowflake_time(id) BETWEEN '2024-01-01Z' AND now()",
    );
    let (_, sent) = plan.split_once("Remote SQL:").unwrap();
    let first = conn.text("SELECT snowflake_min_id('2024-01-01Z')");
    assert!(sent.contains(&format!("id >= {first}")) && !sent.contains("snowflake"), "{plan}");
}
