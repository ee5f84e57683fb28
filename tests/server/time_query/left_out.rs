//! A decoder never falls back on the default layout for a column that is known to have another.

use harness::{Server, output};

const TABLES: &str = "
    CREATE TABLE sessions (id bigint PRIMARY KEY DEFAULT snowflake_nextval('js53'), n int);
    INSERT INTO sessions DEFAULT VALUES;
    CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_nextval(), n int);
    CREATE TABLE visits (id bigint DEFAULT snowflake_id(), session_id bigint REFERENCES sessions);
    CREATE VIEW renamed AS SELECT id AS key FROM sessions;
    CREATE VIEW limited AS SELECT * FROM renamed LIMIT 5";

/// `:time(x)` stands for a decoder of `x`.
const QUERIES: [&str; 20] = [
    "SELECT :time(id) FROM sessions",
    "SELECT FROM sessions WHERE :time(id) IS NOT NULL",
    "SELECT FROM sessions ORDER BY :time(id)",
    "SELECT :time(id) FROM sessions GROUP BY id",
    "SELECT :time(max(id)) FROM sessions",
    "SELECT :time((SELECT min(id) FROM sessions))",
    "SELECT :time(key) FROM renamed",
    "SELECT :time(key) FROM limited",
    "SELECT d.* FROM sessions, :time(id) d",
    "SELECT * FROM (SELECT d.* FROM sessions, :time(id) d) s",
    "SELECT :time(id) FROM sessions FULL JOIN orders USING (id)",
    "SELECT :time(key) FROM orders LEFT JOIN limited ON true",
    "SELECT :time(id) FROM orders UNION ALL SELECT :time(id) FROM sessions",
    "SELECT :time(id) FROM (TABLE orders UNION ALL TABLE sessions) both_kinds",
    "SELECT (SELECT :time(id)::text) FROM sessions",
    "WITH RECURSIVE r AS (TABLE sessions UNION TABLE r) SELECT :time(id) FROM r",
    "SELECT :time(session_id) FROM visits",
    "INSERT INTO sessions DEFAULT VALUES RETURNING :time(id)",
    "WITH new AS (INSERT INTO sessions DEFAULT VALUES RETURNING id) SELECT :time(id) FROM new",
    "WITH changed AS (UPDATE sessions SET n = length(:time(id)::text)) SELECT",
];

fn server() -> Server {
    let server = Server::start();
    server.connect().run(TABLES);
    server
}

fn spell(query: &str, decoder: &str, layout: &str) -> String {
    let keys = ["id", "key", "session_id", "max(id)", "(SELECT min(id) FROM sessions)"];
    keys.iter().fold(query.into(), |query, key| {
        query.replace(&format!(":time({key})"), &format!("{decoder}({key}{layout})"))
    })
}

#[test]
fn a_decoder_needs_the_layout_of_a_column_that_has_another() {
    let server = server();
    let (mut conn, mut unguarded) = (server.connect(), server.connect());
    unguarded.run("SET snowflake_id.time_queries = off");
    assert_eq!(
        unguarded.text("SELECT extract(year FROM snowflake_time(id)) FROM sessions"),
        "2010"
    );
    for query in QUERIES {
        server.connect().refuses(&spell(query, "snowflake_time", ""), "22023", "Pass 'js53'");
        for decoder in ["snowflake_decode", "snowflake_to_uuid", "snowflake_to_ulid"] {
            conn.refuses(&spell(query, decoder, ""), "22023", "Pass 'js53'");
            conn.run(&spell(query, decoder, ", 'js53'"));
            conn.run(&spell(query, decoder, ", layout => 'twitter'"));
            unguarded.run(&spell(query, decoder, ""));
        }
    }
    conn.refuses("DELETE FROM sessions WHERE snowflake_time(id) < now()", "22023", "sessions.id");
}

#[test]
fn so_does_a_bound_that_the_column_is_compared_with() {
    let server = server();
    let mut conn = server.connect();
    conn.run("CREATE FUNCTION usual() RETURNS snowflake_layout IMMUTABLE RETURN 'twitter'::snowflake_layout");
    for at in ["now()", "'2026-01-01Z'", "to_timestamp(1700000000)"] {
        for query in [
            "SELECT FROM sessions WHERE id >= snowflake_min_id(:at)",
            "SELECT FROM limited WHERE key BETWEEN 0 AND snowflake_min_id(:at) - 1",
            "SELECT FROM sessions WHERE id >= (SELECT snowflake_min_id(:at))",
            "DELETE FROM visits WHERE snowflake_min_id(:at) > session_id",
        ] {
            server.connect().refuses(&query.replace(":at", at), "22023", "Pass 'js53'");
            conn.refuses(&query.replace(":at", at), "22023", "Pass 'js53'");
            for layout in ["'js53'", "'twitter'", "'twitter'::text::snowflake_layout", "usual()"] {
                conn.run(&query.replace(":at", &format!("{at}, {layout}")));
            }
        }
    }
    conn.run("SELECT snowflake_min_id('2026-01-01Z') FROM sessions WHERE id > 0");
    conn.run("SELECT snowflake_min_id(now()) FROM sessions WHERE id > snowflake_min_id('2026-01-01Z', 'twitter')");
    conn.run("CREATE VIEW old AS SELECT FROM sessions WHERE id < snowflake_min_id('2026-01-01Z')");
    conn.refuses("TABLE old", "22023", "Pass 'js53'");
}

#[test]
fn a_layout_in_a_view_or_a_parameter_counts_as_written() {
    let server = server();
    let mut conn = server.connect();
    conn.run(
        "CREATE VIEW written AS SELECT snowflake_time(id, 'twitter') FROM sessions
             WHERE id < snowflake_min_id('2026-01-01Z', 'twitter');
         CREATE VIEW bounded AS SELECT FROM sessions WHERE id < snowflake_min_id('2026-01-01Z', 'twitter');
         CREATE VIEW unwritten AS SELECT id, snowflake_time(id) FROM sessions;
         PREPARE bound AS SELECT FROM sessions WHERE id < snowflake_min_id('2026-01-01Z', $1);
         PREPARE unwritten AS TABLE unwritten",
    );
    for query in ["TABLE written", "TABLE bounded", "EXECUTE bound('twitter')"] {
        conn.run(query);
    }
    conn.run("SELECT snowflake_time(id, 'js53') FROM (SELECT * FROM unwritten LIMIT 1) unread");
    conn.run("SET snowflake_id.time_queries = off; EXECUTE unwritten");
    conn.run("RESET snowflake_id.time_queries");
    conn.refuses("EXECUTE unwritten", "22023", "js53");
    conn.run("ALTER TABLE sessions ALTER id DROP DEFAULT; EXECUTE unwritten");
}

#[test]
fn every_kind_of_default_tells_the_layout() {
    let server = server();
    let mut conn = server.connect();
    conn.run(
        "CREATE DOMAIN key AS bigint DEFAULT snowflake_id('discord');
         CREATE SCHEMA other;
         CREATE FUNCTION other.snowflake_id(snowflake_layout) RETURNS bigint LANGUAGE sql RETURN 1",
    );
    let own = |fields: &str| format!("bigint DEFAULT snowflake_id('{fields} epoch=1288834974657')");
    for (column, layout) in [
        ("bigint DEFAULT snowflake_serial(layout => 'sonyflake')", Some("'sonyflake'")),
        ("bigint DEFAULT snowflake_id('pgedge'::text::snowflake_layout)", Some("'pgedge'")),
        ("bigint DEFAULT snowflake_daily_nextval('a')", Some("'daily'")),
        ("key", Some("'discord'")),
        ("key DEFAULT snowflake_nextval('js53')", Some("'js53'")),
        (&own("time=41 sequence=21"), Some("sequence=21")),
        (&own("time=41 sequence=22 unit=10ms"), Some("10ms")),
        (&own("time=40 worker=10 sequence=12"), None),
        ("key DEFAULT snowflake_serial()", None),
        ("bigint DEFAULT snowflake_nextval('twitter')", None),
        ("bigint DEFAULT other.snowflake_id('js53')", None),
        ("bigint UNIQUE REFERENCES t (id)", None),
    ] {
        conn.run(&format!(
            "DROP TABLE IF EXISTS t, part CASCADE;
             CREATE TABLE t (id {column}) PARTITION BY RANGE (id);
             CREATE TABLE part (LIKE t);
             ALTER TABLE t ATTACH PARTITION part DEFAULT"
        ));
        for query in ["SELECT snowflake_time(id) FROM t", "SELECT snowflake_time(id) FROM part"] {
            match layout {
                Some(layout) => drop(conn.refuses(query, "22023", layout)),
                None => conn.run(query),
            }
        }
    }
}

#[test]
fn what_was_stored_with_the_layout_left_out_still_works() {
    let server = Server::start();
    let mut conn = server.connect();
    conn.run(
        "CREATE TABLE t (
             id bigint DEFAULT snowflake_nextval('js53') CHECK (snowflake_time(id) > 'epoch'),
             at timestamptz GENERATED ALWAYS AS (snowflake_time(id)) STORED,
             n int
         ) PARTITION BY RANGE (snowflake_time(id));
         CREATE TABLE part PARTITION OF t FOR VALUES FROM ('2000-01-01Z') TO ('2100-01-01Z');
         CREATE UNIQUE INDEX ON part (snowflake_to_uuid(id)) WHERE id > snowflake_min_id('2000-01-01Z');
         CREATE STATISTICS times_of_part ON (snowflake_time(id)) FROM part;
         SET snowflake_id.time_queries = off;
         CREATE MATERIALIZED VIEW times AS SELECT snowflake_time(id) FROM t;
         RESET snowflake_id.time_queries",
    );
    conn.refuses("SELECT snowflake_time(id) FROM t", "22023", "js53");
    for statement in [
        "INSERT INTO t DEFAULT VALUES",
        "INSERT INTO part DEFAULT VALUES
             ON CONFLICT (snowflake_to_uuid(id)) WHERE id > snowflake_min_id('2000-01-01Z') DO NOTHING",
        "UPDATE t SET id = id + 1000, n = 1 WHERE id > 5",
        "SELECT * FROM t WHERE id > 5 AND snowflake_time(id, 'js53') < now()",
        "REINDEX TABLE part",
        "VACUUM (FULL, ANALYZE) t",
    ] {
        server.connect().run(statement);
    }
    conn.run("CREATE DATABASE copy");
    output(server.tool("pg_dump").args(["-Fc", "-f", "dump", "postgres"]));
    output(server.tool("pg_restore").args(["--exit-on-error", "-d", "copy", "dump"]));
    assert_eq!(server.connect_with("dbname=copy").text("SELECT count(*) FROM times"), "2");
    conn.refuses("REFRESH MATERIALIZED VIEW times", "22023", "js53");
}
