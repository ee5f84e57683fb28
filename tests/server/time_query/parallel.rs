//! A parallel worker is never asked for a time that it cannot compute.

use harness::Server;

use super::shop::{plan, with_free_workers};

const ROWS: i64 = 20_000;

/// In `parted` the partitions can be read one after another. Those of `hashed` must be merged, and
/// those of `bare` have no index.
fn server() -> Server {
    let server = with_free_workers().set("parallel_leader_participation", "off").start();
    server.connect().run(&format!(
        "CREATE TABLE plain (id bigint PRIMARY KEY, v int);
         INSERT INTO plain SELECT n::bigint << 22, n FROM generate_series(1, {ROWS}) n;
         CREATE TABLE parted (LIKE plain INCLUDING INDEXES) PARTITION BY RANGE (id);
         CREATE TABLE parted_0 PARTITION OF parted FOR VALUES FROM (0) TO (9000::bigint << 22);
         CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (9000::bigint << 22) TO (MAXVALUE);
         CREATE TABLE bare (LIKE plain) PARTITION BY RANGE (id);
         CREATE TABLE bare_0 PARTITION OF bare FOR VALUES FROM (0) TO (9000::bigint << 22);
         CREATE TABLE bare_1 PARTITION OF bare FOR VALUES FROM (9000::bigint << 22) TO (MAXVALUE);
         CREATE TABLE hashed (LIKE plain INCLUDING INDEXES) PARTITION BY HASH (id);
         CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE hashed_1 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
         INSERT INTO parted TABLE plain; INSERT INTO bare TABLE plain; INSERT INTO hashed TABLE plain;
         CREATE TABLE given AS SELECT 'twitter'::snowflake_layout AS layout;
         CREATE FUNCTION leaders_layout(leader int) RETURNS snowflake_layout
             LANGUAGE plpgsql STABLE PARALLEL RESTRICTED
             AS $$ BEGIN ASSERT pg_backend_pid() = leader; RETURN 'twitter'; END $$;
         ANALYZE"
    ));
    server
}

#[test]
fn workers_merge_by_time_only_in_a_layout_that_they_are_sent() {
    let server = server();
    let mut conn = server.connect();
    let restricted = format!("leaders_layout({})", conn.pid());
    let newest = |table: &str, layout: &str| {
        format!(
            "SELECT v FROM given, LATERAL (SELECT v FROM {table} WHERE v % 1000 = 7
                 ORDER BY snowflake_time(id, {layout}) DESC LIMIT 3) newest"
        )
    };
    conn.run("SET enable_seqscan = off");
    for layout in ["'twitter'", "(SELECT layout FROM given)"] {
        let plan = plan(&mut conn, &newest("plain", layout));
        assert!(plan.contains("Gather Merge") && !plan.contains("Sort"), "{plan}");
    }
    for layout in
        ["'twitter'", "(SELECT layout FROM given)", "layout", "(SELECT layout)", &restricted]
    {
        for table in ["plain", "parted", "hashed", "bare"] {
            assert_eq!(conn.text(&newest(table, layout)), "19007\n18007\n17007");
        }
        assert!(!plan(&mut conn, &newest("plain", layout)).contains("Sort"));
    }
}

/// Each worker of a parallel join reads all of the inner side, here by `v` and then by time.
#[test]
fn the_inner_side_of_a_parallel_join_is_not_ordered_by_a_time_that_only_the_leader_knows() {
    let server = server();
    let mut conn = server.connect();
    let restricted = format!("leaders_layout({})", conn.pid());
    conn.run(
        "CREATE TABLE by_v (LIKE plain) PARTITION BY RANGE (v, id);
         CREATE TABLE by_v_0 PARTITION OF by_v FOR VALUES FROM (0, 0) TO (9000, 0)
             WITH (parallel_workers = 0);
         CREATE TABLE by_v_1 PARTITION OF by_v FOR VALUES FROM (9000, 0) TO (MAXVALUE, MAXVALUE)
             WITH (parallel_workers = 0);
         INSERT INTO by_v TABLE plain;
         CREATE INDEX ON plain (v); CREATE INDEX ON hashed (v, id);
         ANALYZE;
         SET enable_hashjoin = off; SET enable_nestloop = off; SET enable_seqscan = off;
         SET enable_parallel_append = off; SET parallel_tuple_cost = 1",
    );
    // The partitions of the one are merged from their indexes, and those of the other are sorted.
    for table in ["hashed", "by_v"] {
        let query = |layout: &str| {
            format!(
                "SELECT b.v FROM plain a JOIN {table} b USING (v) WHERE a.v + b.v = 14
                 ORDER BY b.v, snowflake_time(b.id, {layout})"
            )
        };
        let plan = plan(&mut conn, &query("'twitter'"));
        let in_workers = plan.split_once("Gather").map_or("", |(_, below)| below);
        let is_parallel =
            in_workers.contains("Merge Join") && in_workers.contains("snowflake_time(");
        // Earlier versions find no parallel plan for the sorted partitions.
        assert!(is_parallel || table == "by_v" && conn.major_version() < 18, "{plan}");
        assert_eq!(conn.text(&query(&restricted)), "7");
    }
}
