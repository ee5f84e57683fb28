//! A query that names nothing of ours gets the plan that PostgreSQL alone would give it.

use fastrand::Rng;
use harness::{Conn, Server};

use super::shop::plan;

/// No object here depends on the extension, so a connection that only plans never loads it.
const TABLES: &str = "
    CREATE TABLE plain AS SELECT n AS k, CASE WHEN n % 4 = 0 THEN n::bigint END AS ref,
        timestamptz '2024-01-01Z' + n * interval '1 min' AS at, repeat('x', 300) AS pad
        FROM generate_series(1, 4000) n;
    CREATE TABLE hashed (LIKE plain) PARTITION BY HASH (k);
    CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE hashed_1 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE TABLE ranged (LIKE plain) PARTITION BY RANGE (ref);
    CREATE TABLE ranged_0 PARTITION OF ranged FOR VALUES FROM (0) TO (2000);
    CREATE TABLE ranged_1 PARTITION OF ranged DEFAULT;
    CREATE TABLE timed (LIKE plain) PARTITION BY RANGE (at);
    CREATE TABLE timed_0 PARTITION OF timed FOR VALUES FROM (MINVALUE) TO ('2024-01-02Z');
    CREATE TABLE timed_1 PARTITION OF timed FOR VALUES FROM ('2024-01-02Z') TO (MAXVALUE);
    CREATE TABLE parent (LIKE plain);
    CREATE TABLE child (CHECK (k > 0)) INHERITS (parent);
    DO $$ DECLARE t text; BEGIN
        FOREACH t IN ARRAY '{hashed, ranged, timed, child, plain}'::text[] LOOP
            EXECUTE format('INSERT INTO %1$s SELECT * FROM plain WHERE %1$L <> ''plain'';
                CREATE INDEX ON %1$s (k) WHERE ref IS NOT NULL;
                CREATE INDEX ON %1$s (ref); CREATE INDEX ON %1$s (at, ref)', t);
        END LOOP;
    END $$;
    CREATE VIEW united AS TABLE plain UNION ALL TABLE ranged UNION ALL SELECT * FROM timed WHERE k > 9;
    CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM hashed WHERE ref IS NOT NULL;
    CREATE FUNCTION plus(integer) RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT $1 + 1';
    CREATE FUNCTION inlined() RETURNS SETOF ranged LANGUAGE sql STABLE AS 'TABLE ranged';
    CREATE DOMAIN whole AS bigint;
    CREATE SCHEMA other;
    CREATE FUNCTION other.snowflake_time(bigint, text DEFAULT 'twitter') RETURNS timestamptz
        LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN to_timestamp(-$1); END'";

const RELATIONS: [&str; 8] =
    ["plain", "hashed", "ranged", "timed", "parent", "united", "barrier", "inlined()"];

const CONDITIONS: [&str; 14] = [
    "@ref IS NOT NULL",
    "@ref IS NOT NULL",
    "@ref IS NULL",
    "(@ref < 100 OR @ref > 3000)",
    "@ref BETWEEN 100 AND 200",
    "@ref::whole IS NOT NULL",
    "plus(@k) > 10",
    "@k IN (1, 2, plus(3))",
    "@at >= '2024-01-03Z'",
    "@at IS NOT NULL",
    "@at::date = '2024-01-02'",
    "date_trunc('hour', @at) < now()",
    "(@at, @ref) < ('2024-01-02Z', 5)",
    "other.snowflake_time(@ref) < now()",
];

const QUERIES: [&str; 14] = [
    "SELECT sum(plus(k)) FROM :a a WHERE :one",
    "SELECT plus(k) FROM :a a WHERE :one ORDER BY at DESC, ref DESC LIMIT 20",
    "SELECT plus(k) FROM :a a WHERE :one ORDER BY other.snowflake_time(ref) LIMIT 20",
    "SELECT max(ref), min(at), plus(1) FROM :a a WHERE :one",
    "SELECT DISTINCT ON (at) plus(k) FROM :a a WHERE :one ORDER BY at",
    "SELECT at, count(plus(k)) FROM :a a WHERE :one GROUP BY at",
    "SELECT rank() OVER (ORDER BY at) FROM :a a WHERE :one",
    "SELECT plus(a.k) FROM :a a JOIN :b b USING (ref) WHERE :one AND :two",
    "SELECT plus(a.k) FROM :a a LEFT JOIN :b b ON a.at = b.at AND :two WHERE :one ORDER BY a.at",
    "SELECT plus(a.k) FROM :a a FULL JOIN :b b ON a.k = b.k WHERE :one OR :two",
    "SELECT FROM :a a WHERE :one AND NOT EXISTS (SELECT FROM :b b WHERE b.ref = a.ref AND :two)",
    "WITH w AS MATERIALIZED (SELECT plus(k) FROM :a a WHERE :one) TABLE w EXCEPT SELECT k FROM :b",
    "UPDATE ranged a SET k = plus(a.k) FROM :b b WHERE a.k = b.k AND :one AND :two",
    "DELETE FROM hashed a WHERE :one",
];

fn condition(rng: &mut Rng, alias: &str) -> String {
    let [first, second] = [(); 2].map(|()| rng.choice(CONDITIONS).unwrap().replace('@', alias));
    match rng.u8(..4) {
        0 => first,
        1 => format!("({first} OR {second})"),
        _ => format!("{first} AND {second}"),
    }
}

fn has_loaded_the_library(conn: &mut Conn) -> bool {
    conn.one("SELECT EXISTS (SELECT FROM pg_settings WHERE name = 'snowflake_id.max_lead')")
}

fn server() -> Server {
    let server = Server::start();
    server.connect().run(TABLES);
    server.connect().run("VACUUM ANALYZE");
    server
}

#[test]
fn plans_are_equal_with_and_without_the_library() {
    let server = server();
    let (mut without, mut with) = (server.connect(), server.connect());
    // Nothing may be left over from a query of ours, whether its planning ended or failed.
    with.run("SELECT max(snowflake_time(ref)) FROM ranged WHERE snowflake_time(ref) < now()");
    with.fails("SELECT snowflake_time(ref), 1 / 0 FROM ranged");

    let mut rng = Rng::with_seed(9);
    for _ in 0..600 {
        let query = (rng.choice(QUERIES).unwrap())
            .replace(":a", rng.choice(RELATIONS).unwrap())
            .replace(":b", rng.choice(RELATIONS).unwrap())
            .replace(":one", &condition(&mut rng, "a."))
            .replace(":two", &condition(&mut rng, "b."));
        let explain = format!(
            "SET enable_partitionwise_join = {0}; SET enable_partitionwise_aggregate = {0};
             SET parallel_setup_cost = {1}; SET min_parallel_table_scan_size = {1};
             EXPLAIN VERBOSE {query}",
            rng.bool(),
            rng.choice([0, 1000]).unwrap()
        );
        assert_eq!(with.text(&explain), without.text(&explain), "{query}");
    }
    assert!(has_loaded_the_library(&mut with) && !has_loaded_the_library(&mut without));
}

#[test]
fn a_null_test_of_another_column_keeps_its_index_beside_a_time() {
    let server = server();
    let mut conn = server.connect();
    // The planner reads a partition's checks, and so meets our function in a query that has none.
    conn.run("ALTER TABLE hashed ADD CHECK (snowflake_time(ref) > 'epoch')");
    for query in [
        "SELECT sum(plus(k)) FROM hashed WHERE ref IS NOT NULL",
        "SELECT sum(k), snowflake_time(max(k)) FROM hashed WHERE ref IS NOT NULL",
    ] {
        let plan = plan(&mut conn, query);
        assert!(plan.contains("Index Only Scan") && !plan.contains("Filter"), "{plan}");
    }
}
