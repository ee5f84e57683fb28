//! We never go round the scan of another extension, for which `outside.c` stands in.

use harness::{Conn, Server};

use super::shop::{plan, shop};

/// One connection for each order in which the two libraries can be loaded.
pub fn connections_beside_outside(server: &Server) -> [Conn; 2] {
    let outside = server.compile_extension("tests/harness/outside.c");
    let outside = outside.to_str().unwrap();
    [[outside, "snowflake_id"], ["snowflake_id", outside]].map(|[first, second]| {
        let mut conn = server.connect();
        conn.run(&format!("LOAD '{first}'; LOAD '{second}'"));
        conn
    })
}

/// Takes rows out of the heap, to where only the other extension's scan finds them.
pub fn move_outside(conn: &mut Conn, table: &str, condition: &str) {
    let moved: i64 = conn.one(&format!("SELECT count(*) FROM {table} WHERE {condition}"));
    assert!(moved > 0, "no row of {table} has {condition}");
    let schema = conn.text("SELECT current_schema");
    conn.run(&format!(
        "CREATE SCHEMA IF NOT EXISTS outside;
         CREATE TABLE outside.{schema}_{table} (LIKE {table});
         INSERT INTO outside.{schema}_{table} SELECT * FROM {table} WHERE {condition};
         DELETE FROM {table} WHERE {condition}"
    ));
}

/// The first row of all, and so the answer to each of these queries, is among those moved outside.
const FIRST_MINUTE: &str = "id < snowflake_min_id('2024-01-01 00:01Z')";
const FIRST_TIME: &str = "2024-01-01 00:00:00+00";
const QUERIES: [&str; 3] = [
    "SELECT snowflake_time(id) FROM :table ORDER BY 1 LIMIT 1",
    "SELECT min(snowflake_time(id)) FROM :table",
    "SELECT snowflake_time(id) FROM :table, generate_series(1, 2) ORDER BY 1 LIMIT 1",
];

#[test]
fn ordering_by_time_finds_the_rows_that_another_extension_keeps() {
    // The table that is read, and the one whose scan is replaced.
    for (table, replaced) in
        [("orders", "orders"), ("events", "day_1"), ("events", "events"), ("log", "events")]
    {
        let server = shop();
        let mut alone = server.connect();
        alone.run(
            "CREATE TABLE log (LIKE orders) PARTITION BY RANGE (id);
             CREATE TABLE later PARTITION OF log
                 FOR VALUES FROM (snowflake_min_id('2025-01-01Z')) TO (MAXVALUE);
             ALTER TABLE log ATTACH PARTITION events
                 FOR VALUES FROM (0) TO (snowflake_min_id('2025-01-01Z'))",
        );
        move_outside(&mut alone, replaced, FIRST_MINUTE);
        let queries = QUERIES.map(|query| query.replace(":table", table));
        assert_eq!(alone.text(&queries[0]), "2024-01-01 00:01:00+00");

        for mut conn in connections_beside_outside(&server) {
            for way in ["last", "first"] {
                conn.run(&format!("SET outside.way = {way}"));
                for query in &queries {
                    let plan = plan(&mut conn, query);
                    assert_eq!(conn.text(query), FIRST_TIME, "{way}: {query}\n{plan}");
                }
            }
        }
    }
}

#[test]
fn an_extension_that_takes_over_the_sorting_keeps_it() {
    let server = shop();
    move_outside(&mut server.connect(), "events", FIRST_MINUTE);
    for mut conn in connections_beside_outside(&server) {
        conn.run("SET outside.way = sorting");
        assert_eq!(conn.text(&QUERIES[0].replace(":table", "events")), FIRST_TIME);
    }
}

/// Such an extension may swap that scan for its own later, in the finished plan.
#[test]
fn an_extension_that_leaves_only_a_sequential_scan_gets_no_index_scan() {
    let server = shop();
    move_outside(&mut server.connect(), "orders", FIRST_MINUTE);
    for mut conn in connections_beside_outside(&server) {
        conn.run("SET outside.way = sequential");
        let plan = plan(&mut conn, &QUERIES[0].replace(":table", "orders"));
        assert!(plan.contains("Seq Scan"), "{plan}");
    }
}
