//! Four days of orders, and ways to read a plan.

use harness::{Config, Conn, Server};

pub const HOUR: &str = "BETWEEN '2024-01-02 10:00Z' AND '2024-01-02 10:59:59Z'";

/// A row every ten seconds of four days, in `orders` and in `events`, which has a partition a day.
pub fn shop() -> Server {
    let server = Config::default().set("max_parallel_workers_per_gather", "0").start();
    server.connect().run(
        "CREATE TABLE orders (id bigint PRIMARY KEY, amount int, tenant int);
         INSERT INTO orders SELECT snowflake_encode(at, 0, 1, 0), 1, extract(minute FROM at)
             FROM generate_series(timestamptz '2024-01-01Z', '2024-01-04 23:59:59Z', '10 s') at;
         CREATE TABLE events (LIKE orders INCLUDING INDEXES) PARTITION BY RANGE (id);
         DO $$ BEGIN FOR day IN 1..4 LOOP
             EXECUTE format('CREATE TABLE day_%s PARTITION OF events FOR VALUES FROM (%s) TO (%s)',
                 day, snowflake_min_id(make_date(2024, 1, day)),
                 snowflake_min_id(make_date(2024, 1, day + 1)));
         END LOOP; END $$;
         INSERT INTO events TABLE orders;
         ANALYZE",
    );
    server
}

/// Makes parallel plans pay for the smallest tables.
pub fn with_free_workers() -> Config {
    let settings = [
        "parallel_setup_cost",
        "parallel_tuple_cost",
        "min_parallel_table_scan_size",
        "min_parallel_index_scan_size",
    ];
    settings.into_iter().fold(Config::default(), |config, name| config.set(name, "0"))
}

pub fn plan(conn: &mut Conn, query: &str) -> String {
    conn.text(&format!("EXPLAIN (COSTS OFF) {query}"))
}

pub fn decodes(plan: &str) -> bool {
    let mut filters = plan.lines().filter(|line| line.contains("Filter:"));
    filters.any(|line| line.contains("snowflake_time(") || line.contains("snowflake_decode("))
}

#[track_caller]
pub fn assert_searches_the_key(conn: &mut Conn, query: &str) {
    let plan = plan(conn, query);
    let searches = |line: &str| line.contains("Index Cond:") && line.contains("(id >=");
    assert!(plan.lines().any(searches), "{query}\n{plan}");
    assert!(!decodes(&plan), "{query}\n{plan}");
}

pub fn days_in(plan: &str) -> Vec<u8> {
    (1..=4).filter(|day| plan.contains(&format!(" on day_{day} "))).collect()
}

/// The sum of the rows that the plan's scans fetched, whether or not they passed the filter.
pub fn rows_read(conn: &mut Conn, query: &str) -> i64 {
    let json = conn.text(&format!("EXPLAIN (ANALYZE, FORMAT JSON) {query}"));
    let sum =
        "SELECT coalesce(sum((scan->'Actual Loops')::numeric * ((scan->'Actual Rows')::numeric
            + coalesce((scan->'Rows Removed by Filter')::numeric, 0))), 0)::bigint
        FROM jsonb_path_query($1::text::jsonb, 'strict $.**?(exists(@.\"Relation Name\"))') scan";
    conn.client.query_one(sum, &[&json]).unwrap().get(0)
}

/// The planner's estimate of the query's rows.
pub fn estimate(conn: &mut Conn, query: &str) -> f64 {
    let plan = conn.text(&format!("EXPLAIN {query}"));
    plan.split_once("rows=").unwrap().1.split_once(' ').unwrap().0.parse().unwrap()
}
