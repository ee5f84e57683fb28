//! Random queries give the same rows from a key's time as from a twin with a plain column.
//!
//! The schemas `keyed` and `twin` have relations of the same names, so one text serves for both.

use fastrand::Rng;
use harness::{Conn, Server};

use super::other_scans::{connections_beside_outside, move_outside};
use super::shop::with_free_workers;
use super::twin_queries::{TwinQueries, ZONES, without_decoding};

const SEED: u64 = 20_240_310;
const QUERIES_PER_LAYOUT: usize = 250;
/// With their units in milliseconds.
const LAYOUTS: [(&str, i64); 5] = [
    ("twitter", 1),
    ("js53", 1),
    ("sonyflake", 10),
    ("daily", 1000),
    ("time=39 worker=4 sequence=20 unit=7ms epoch=2015-06-30T23:59:59.123Z", 7),
];

/// Three keys share each time, and the other columns are in another order than the keys.
const TABLES: &str = "
    CREATE SCHEMA base; CREATE SCHEMA keyed; CREATE SCHEMA twin;
    SET search_path = base, public;
    CREATE TABLE source AS
        SELECT row_number() OVER (ORDER BY md5(id::text)) AS n, (hashint8(id) & 3) AS tenant, *
        FROM (
            SELECT DISTINCT snowflake_encode(at, 0, 0, 0, :layout) + low AS id, at AS created_at
            FROM snowflake_layout_info(:layout),
                unnest('{2024-03-10 05:00Z, 2024-03-10 07:00Z, 2024-04-06 15:00Z, 2024-05-31 10:00Z,
                    2024-05-31 18:15Z, 2024-06-01 00:00Z, 2024-11-03 04:00Z, 2024-11-03 05:00Z,
                    2024-11-03 06:00Z, 2024-11-04 05:00Z}'::timestamptz[]) moment,
                unnest('{-30 min, -:unit ms, 0, :unit ms}'::interval[]) near,
                date_bin(':unit ms', moment + near, starts_at) at,
                unnest(ARRAY[0, 5, snowflake_min_id(starts_at + '1 us', :layout) - 1]) low
        ) ids;
    INSERT INTO source VALUES (1001, 1, NULL, NULL), (1002, 2, NULL, NULL);
    CREATE TABLE plain AS SELECT n, tenant, id FROM source ORDER BY n;
    CREATE TABLE by_tenant AS TABLE plain;
    CREATE TABLE backwards AS TABLE plain;
    CREATE TABLE by_time AS TABLE plain;
    CREATE TABLE secured AS TABLE plain;
    CREATE TABLE parted (LIKE plain) PARTITION BY RANGE (id);
    CREATE TABLE defaulted (LIKE plain) PARTITION BY RANGE (id);
    CREATE TABLE nested (LIKE plain) PARTITION BY LIST (tenant);
    CREATE TABLE nested_0 PARTITION OF nested FOR VALUES IN (0, 1) PARTITION BY RANGE (id);
    CREATE TABLE nested_1 PARTITION OF nested DEFAULT;
    -- The bounds lie between keys of the same time.
    DO $$ DECLARE t text; cut bigint[] := ARRAY[snowflake_min_id('2024-03-10 07:00Z', :layout) + 3,
        snowflake_min_id('2024-06-01Z', :layout) + 3]; BEGIN
        FOREACH t IN ARRAY '{parted, defaulted, nested_0}'::text[] LOOP
            EXECUTE format('CREATE TABLE %1$s_b PARTITION OF %1$s FOR VALUES FROM (%2$s) TO (%3$s);
                CREATE TABLE %1$s_a PARTITION OF %1$s FOR VALUES FROM (0) TO (%2$s);
                CREATE TABLE %1$s_c PARTITION OF %1$s %4$s', t, cut[1], cut[2], CASE t
                    WHEN 'defaulted' THEN 'DEFAULT'
                    ELSE format('FOR VALUES FROM (%s) TO (MAXVALUE)', cut[2]) END);
        END LOOP;
    END $$;
    INSERT INTO parted SELECT * FROM plain WHERE id IS NOT NULL;
    INSERT INTO nested TABLE parted;
    INSERT INTO defaulted TABLE plain;
    CREATE UNIQUE INDEX ON plain (id);
    CREATE INDEX ON by_tenant (tenant, id, n);
    CREATE INDEX ON backwards (id DESC NULLS LAST, n) WHERE n > 0;
    CREATE INDEX ON by_time (id);
    CREATE INDEX ON by_time (snowflake_time(id, :layout), n);
    CREATE INDEX ON secured (id, n);
    CREATE INDEX ON parted_a (id); CREATE INDEX ON parted_c (id);
    CREATE INDEX ON defaulted (id, n);
    CREATE INDEX ON nested (id, n);
    CREATE FUNCTION restricted(layout snowflake_layout) RETURNS snowflake_layout
        LANGUAGE plpgsql STABLE PARALLEL RESTRICTED AS 'BEGIN RETURN layout; END';
    ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
    CREATE POLICY most ON secured USING (n % 3 <> 0);
    GRANT ALL ON SCHEMA base, keyed, twin TO app;
    GRANT SELECT ON ALL TABLES IN SCHEMA base TO app;
    ANALYZE source, plain, by_tenant, backwards, by_time, secured, parted, defaulted, nested;
    SET ROLE app;
    DO $$ DECLARE t text; BEGIN
        FOREACH t IN ARRAY
            '{plain, by_tenant, backwards, by_time, parted, defaulted, nested, secured}'::text[]
        LOOP
            EXECUTE format($sql$
                CREATE VIEW keyed.%1$s AS SELECT *, snowflake_time(id, :layout) AS created_at FROM %1$s;
                CREATE TABLE twin.%1$s AS SELECT * FROM source WHERE n IN (SELECT n FROM %1$s);
                ANALYZE twin.%1$s
            $sql$, t);
        END LOOP;
    END $$;
    CREATE VIEW keyed.united AS TABLE keyed.plain UNION ALL TABLE keyed.parted;
    CREATE VIEW twin.united AS TABLE twin.plain UNION ALL TABLE twin.parted";

/// The plan of the query in `schema`, and its rows after the time zone has changed under that plan.
fn run(conn: &mut Conn, schema: &str, query: &str, arguments: &str, zone: &str) -> [String; 2] {
    conn.run(&format!(
        "SET search_path = {schema}, public; DEALLOCATE ALL;
         PREPARE q (timestamptz, bigint, text, text, snowflake_layout) AS {query}"
    ));
    let plan = conn.text(&format!("EXPLAIN EXECUTE q({arguments})"));
    [plan, conn.text(&format!("SET LOCAL timezone = '{zone}'; EXECUTE q({arguments})"))]
}

fn server() -> Server {
    let server = with_free_workers().set("jit", "off").start();
    server.connect().run("CREATE ROLE app");
    server
}

fn seeded() -> Rng {
    Rng::with_seed(std::env::var("TWIN_SEED").map_or(SEED, |seed| seed.parse().unwrap()))
}

fn create_tables(conn: &mut Conn, (layout, unit): (&str, i64)) {
    conn.run("RESET ROLE; RESET ALL; DROP SCHEMA IF EXISTS base, keyed, twin, outside CASCADE");
    let tables = TABLES.replace(":layout", &format!("'{layout}'"));
    conn.run(&tables.replace(":unit", &unit.to_string()));
}

/// Compares the answers to random queries, and returns their plans in `keyed`.
fn compare(conn: &mut Conn, layout: &str, rng: Rng, count: usize) -> Vec<String> {
    let rows = conn.text("SELECT created_at, id FROM base.source WHERE id IS NOT NULL ORDER BY id");
    let rows = rows.lines().map(|row| row.split_once('|').unwrap());
    let rows = rows.map(|(at, id)| (at.into(), id.into())).collect();
    let mut queries = TwinQueries { rng, rows };
    let forcing =
        if conn.major_version() < 16 { "force_parallel_mode" } else { "debug_parallel_query" };

    let (mut plans, mut with_rows) = (Vec::new(), 0);
    for _ in 0..count {
        let (query, settings) = (queries.query(), queries.settings(forcing));
        let arguments = format!("{}, '{layout}'", queries.arguments().join(", "));
        let zone = queries.pick(&ZONES);
        conn.run(&settings);
        let [plan, found] = run(conn, "keyed", &query, &arguments, zone);
        conn.run("SET max_parallel_workers_per_gather = 0");
        let [_, expected] = run(conn, "twin", &without_decoding(&query), &arguments, zone);
        assert_eq!(found, expected, "{settings}\n{query}\nwith {arguments} in {zone}\n{plan}");
        with_rows += usize::from(found.len() > 1);
        plans.push(plan);
    }
    assert!(with_rows > count / 2, "only {with_rows} found rows");
    plans
}

#[track_caller]
fn assert_often_has(plans: &[String], nodes: &[&str]) {
    for node in nodes {
        let count = plans.iter().filter(|plan| plan.contains(node)).count();
        assert!(count >= 3, "only {count} plans had {node}");
    }
}

#[test]
fn every_kind_of_query_gives_the_rows_of_a_twin_with_a_plain_column() {
    let server = server();
    let (mut conn, mut rng, mut all) = (server.connect(), seeded(), Vec::new());
    for (layout, unit) in LAYOUTS {
        create_tables(&mut conn, (layout, unit));
        let plans = compare(&mut conn, layout, rng.fork(), QUERIES_PER_LAYOUT);
        let is_unsorted = |plan: &&String| plan.contains("Index") && !plan.contains("Sort  (");
        let unsorted = plans.iter().filter(is_unsorted).count();
        assert!(unsorted > QUERIES_PER_LAYOUT / 10, "only {unsorted} needed no sort");
        all.extend(plans);
    }
    assert_often_has(
        &all,
        &["Index Cond: ((id", "Merge Append", "Merge Join", "InitPlan", "SubPlan"],
    );
    assert_often_has(&all, &["Gather Merge", "Parallel Index", "Parallel Append", "Single Copy"]);
}

#[test]
fn the_twins_agree_beside_an_extension_that_keeps_rows_outside_the_heap() {
    let server = server();
    let mut rng = seeded();
    for (mut conn, (layout, unit)) in connections_beside_outside(&server).into_iter().zip(LAYOUTS) {
        create_tables(&mut conn, (layout, unit));
        conn.run("RESET ROLE");
        // Plain tables, a partition, a partition that has partitions, and a partitioned table.
        for table in ["plain", "by_time", "secured", "parted_a", "nested_0", "defaulted"] {
            move_outside(&mut conn, table, "n % 4 = 1");
        }
        for way in ["last", "first"] {
            conn.run(&format!("SET ROLE app; SET outside.way = {way}"));
            let plans = compare(&mut conn, layout, rng.fork(), QUERIES_PER_LAYOUT / 2);
            assert_often_has(&plans, &["Custom Scan (Outside)", "Index Cond: ((id"]);
        }
    }
}
