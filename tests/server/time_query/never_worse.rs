//! What PostgreSQL could do with a condition as it was written, it can still do.

use harness::Conn;

use super::shop::{HOUR, assert_searches_the_key, days_in, estimate, plan, rows_read, shop};

const YEARS: &str = "
    CREATE TABLE log_2023 PARTITION OF log_1 FOR VALUES FROM ('2023-01-01') TO ('2024-01-01');
    CREATE TABLE log_2024 PARTITION OF log_1 FOR VALUES FROM ('2024-01-01') TO ('2025-01-01')";

#[track_caller]
fn assert_reads_only_2024(conn: &mut Conn, query: &str) {
    let plan = plan(conn, query);
    assert!(plan.contains("log_2024") && !plan.contains("log_2023"), "{query}\n{plan}");
}

#[test]
fn partitions_keyed_by_the_time_are_pruned_at_any_depth() {
    let server = shop();
    let mut conn = server.connect();
    conn.run("CREATE FUNCTION created(id bigint) RETURNS timestamptz IMMUTABLE RETURN snowflake_time(id)");
    for key in ["snowflake_time(id)", "((snowflake_decode(id)).created_at)", "created(id)"] {
        conn.run(&format!(
            "CREATE TABLE log (id bigint, tenant int) PARTITION BY LIST (tenant);
             CREATE TABLE log_1 PARTITION OF log FOR VALUES IN (1) PARTITION BY RANGE ({key});
             {YEARS};
             CREATE VIEW flat AS SELECT id FROM orders UNION ALL SELECT id FROM log;
             CREATE VIEW filtered AS
                 SELECT id FROM orders UNION ALL SELECT id FROM log WHERE tenant > 0;
             SET plan_cache_mode = force_generic_plan;
             PREPARE since (timestamptz) AS SELECT * FROM log WHERE {key} >= $1"
        ));
        for relation in ["log_1", "log", "flat", "filtered"] {
            let query = format!("SELECT * FROM {relation} WHERE {key} {HOUR}");
            assert_reads_only_2024(&mut conn, &query);
        }
        assert_reads_only_2024(&mut conn, "EXECUTE since('2024-06-01Z')");
        conn.run("DEALLOCATE ALL; DROP TABLE log CASCADE");
    }
}

#[test]
fn children_with_a_check_on_the_time_are_excluded() {
    let server = shop();
    let mut conn = server.connect();
    conn.run(
        "CREATE TABLE log (id bigint);
         CREATE TABLE log_2023 (CHECK (snowflake_time(id) < '2024-01-01Z')) INHERITS (log);
         CREATE TABLE log_2024 (CHECK (snowflake_time(id) >= '2024-01-01Z')) INHERITS (log)",
    );
    let query = format!("SELECT * FROM log WHERE snowflake_time(id) {HOUR}");
    assert_reads_only_2024(&mut conn, &query);
}

#[test]
fn the_planner_chooses_between_the_key_and_an_index_on_the_time() {
    let server = shop();
    let mut conn = server.connect();
    conn.run(
        "CREATE INDEX by_tenant ON orders (tenant, snowflake_time(id));
         CREATE INDEX of_one_day ON day_2 (tenant, snowflake_time(id));
         ANALYZE",
    );
    for (table, index) in [("orders", "by_tenant"), ("events", "of_one_day")] {
        let hour = format!("SELECT * FROM {table} WHERE snowflake_time(id) {HOUR}");
        let by_key = plan(&mut conn, &hour);
        assert!(by_key.contains("Index Cond: ((id >="), "{by_key}");
        assert!(days_in(&by_key).len() <= 1, "{by_key}");
        // The two forms of the condition count once.
        assert!((300.0..420.0).contains(&estimate(&mut conn, &hour)));

        let of_tenant = format!("{hour} AND tenant = 7");
        assert!(plan(&mut conn, &of_tenant).contains(index));
        assert_eq!(rows_read(&mut conn, &of_tenant), 6);
    }

    conn.run(
        "DROP INDEX by_tenant;
         CREATE INDEX recent ON orders (tenant) WHERE snowflake_time(id) >= '2024-01-04Z'",
    );
    let recent = "SELECT * FROM orders WHERE snowflake_time(id) >= '2024-01-04Z' AND tenant = 7";
    assert!(plan(&mut conn, recent).contains(" recent"));
}

#[test]
fn a_join_on_both_forms_is_estimated_as_one_on_the_key() {
    let server = shop();
    let mut conn = server.connect();
    conn.run("CREATE TABLE shifts AS SELECT now() AS since, now() AS until; ANALYZE shifts");
    let join = "SELECT FROM shifts JOIN orders ON snowflake_time(id) BETWEEN since AND until";
    let by_key = estimate(&mut conn, join);
    conn.run("CREATE INDEX ON orders (snowflake_time(id))");
    assert_eq!(estimate(&mut conn, join), by_key);
}

#[test]
fn a_value_still_passes_through_a_join_on_equal_times() {
    let server = shop();
    let mut conn = server.connect();
    conn.run(
        "CREATE TABLE readings AS SELECT snowflake_time(id) AS at FROM orders;
         CREATE INDEX ON readings (at);
         ANALYZE readings",
    );
    let join = "SELECT * FROM orders JOIN readings ON snowflake_time(id) = at
        WHERE snowflake_time(id) = '2024-01-02Z'";
    let plan = plan(&mut conn, join);
    assert!(plan.contains("Index Cond: (at = '2024") && plan.contains("Cond: ((id >="), "{plan}");
}

#[test]
fn a_scan_that_searches_no_index_tests_only_what_was_written() {
    let server = shop();
    let mut conn = server.connect();
    conn.run("ALTER TABLE orders DROP CONSTRAINT orders_pkey");
    let day = "SELECT count(*) FROM orders WHERE snowflake_time(id)::date = '2024-01-02'";
    let with = plan(&mut conn, day);
    conn.run("SET snowflake_id.time_queries = off");
    assert_eq!(with, plan(&mut conn, day));
}

#[test]
fn a_volatile_call_beside_a_condition_that_stays_runs_once_for_each_row() {
    let server = shop();
    let mut conn = server.connect();
    conn.run(
        "CREATE SEQUENCE calls;
         CREATE INDEX ON orders (snowflake_time(id));
         SELECT count(*) FROM orders WHERE nextval('calls') < 0 OR snowflake_time(id) < now()",
    );
    assert_eq!(conn.text("SELECT last_value FROM calls"), (4 * 8640).to_string());
}

#[test]
fn any_role_can_leave_every_plan_to_postgresql() {
    let server = shop();
    server.connect().run("CREATE ROLE app LOGIN; GRANT SELECT ON orders TO app");
    let hour = format!("SELECT * FROM orders WHERE snowflake_time(id) {HOUR}");
    let mut conn = server.connect_with("user=app");
    // The library is not loaded yet, so PostgreSQL keeps this value for it.
    conn.run("SET snowflake_id.time_queries = off");
    for query in [
        &hour,
        "SELECT * FROM orders ORDER BY snowflake_time(id) LIMIT 1",
        "SELECT max(snowflake_time(id)) FROM orders",
        "SELECT * FROM orders WHERE (snowflake_time(id), id) > (now(), 0)",
        "SELECT * FROM orders WHERE snowflake_time(id)::date = current_date",
    ] {
        assert_eq!(rows_read(&mut conn, query), 4 * 8640, "{query}");
    }
    conn.next_id();

    // A plan that was kept follows the setting too.
    conn.run(&format!("RESET snowflake_id.time_queries; PREPARE kept AS {hour}"));
    assert_searches_the_key(&mut conn, "EXECUTE kept");
    conn.run("SET snowflake_id.time_queries = off");
    assert_eq!(rows_read(&mut conn, "EXECUTE kept"), 4 * 8640);
}
