//! A statement that picks rows by an ID's time never touches a row whose key has no time.

use harness::{Conn, Server};

/// The first ID after the default layout's first 30 days.
const LIMIT: i64 = 10_871_635_968_000_000;

/// Each table has three counter keys, then three IDs from 2020, and then three new ones.
const TABLES: &str = "
    CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_nextval(), code serial UNIQUE,
        seen timestamptz);
    INSERT INTO orders (id) VALUES (1), (2), (3);
    INSERT INTO orders (id) SELECT snowflake_encode('2020-01-01Z', 0, 0, n) FROM generate_series(1, 3) n;
    INSERT INTO orders (seen) VALUES (NULL), (NULL), (NULL);
    CREATE TABLE lines (n serial PRIMARY KEY, order_id bigint REFERENCES orders ON DELETE CASCADE);
    INSERT INTO lines (order_id) SELECT id FROM orders ORDER BY id;
    CREATE DOMAIN small_key AS integer;
    CREATE TABLE notes AS SELECT id::small_key AS order_id FROM orders WHERE id < 9;

    CREATE TABLE events (LIKE orders INCLUDING DEFAULTS) PARTITION BY RANGE (id);
    CREATE TABLE events_first (seen timestamptz, code int NOT NULL, id bigint NOT NULL);
    ALTER TABLE events ATTACH PARTITION events_first FOR VALUES FROM (0) TO (1000000);
    CREATE TABLE events_rest PARTITION OF events DEFAULT PARTITION BY HASH (code);
    CREATE TABLE events_all PARTITION OF events_rest FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO events TABLE orders;
    CREATE TABLE logs (LIKE orders INCLUDING DEFAULTS);
    CREATE TABLE logs_child (extra text) INHERITS (logs);
    INSERT INTO logs_child SELECT * FROM orders WHERE code % 2 = 1;
    INSERT INTO logs SELECT * FROM orders WHERE code % 2 = 0;

    CREATE VIEW dated_orders AS SELECT *, snowflake_time(id) AS created_at FROM orders;
    CREATE VIEW guarded WITH (security_barrier) AS SELECT * FROM dated_orders WHERE code > 0;
    CREATE VIEW old_orders AS SELECT * FROM orders WHERE id < snowflake_min_id('2021-01-01Z', 'twitter');
    CREATE VIEW joined AS SELECT o.*, n FROM dated_orders o JOIN lines ON order_id = id;
    CREATE VIEW distinct_orders AS SELECT DISTINCT * FROM dated_orders;
    CREATE FUNCTION remove() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN DELETE FROM orders WHERE id = OLD.id; RETURN OLD; END';
    CREATE TRIGGER remove INSTEAD OF DELETE ON joined FOR EACH ROW EXECUTE FUNCTION remove();
    CREATE TRIGGER remove INSTEAD OF DELETE ON distinct_orders FOR EACH ROW EXECUTE FUNCTION remove();
    CREATE FUNCTION made(bigint) RETURNS timestamptz LANGUAGE sql IMMUTABLE RETURN snowflake_time($1);
    CREATE FUNCTION planned(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE
        AS 'BEGIN RETURN (SELECT n FROM pg_class LIMIT 1); END'";

/// Ways to say that the ID `#` is from before 2021.
const CONDITIONS: [&str; 23] = [
    "snowflake_time(#) < '2021-01-01Z'",
    "snowflake_time(#, 'twitter') < now() - interval '1 year'",
    "snowflake_time(layout => (SELECT 'twitter'::snowflake_layout), id => #) < '2021-01-01Z'",
    "NOT snowflake_time(#) >= clock_timestamp() - interval '1 year'",
    "(snowflake_decode(#)).created_at < '2021-01-01Z'",
    "snowflake_time(#)::date < '2021-01-01'",
    "extract(year FROM snowflake_time(#)) IN (2010, 2020)",
    "age(snowflake_time(#)) > '1 year'",
    "snowflake_time(#) <@ tstzrange(NULL, '2021-01-01Z')",
    "EXISTS (SELECT FROM snowflake_decode(#) d WHERE d.created_at < '2021-01-01Z')",
    "made(#) < '2021-01-01Z'",
    "# < snowflake_min_id(now() - interval '1 year')",
    "# < snowflake_min_id('2021-01-01Z')",
    "# < snowflake_min_id('2021-01-01Z') AND planned(1) = 1",
    "snowflake_min_id('2021-01-01Z', 'twitter') > #",
    "# <= snowflake_min_id('2021-01-01Z') - 1",
    "# < (SELECT snowflake_min_id('2021-01-01Z'))",
    "# <@ int8range(0, snowflake_min_id(now() - interval '1 year'))",
    "# <@ int8range(0, snowflake_min_id(now() - interval '1 year'), '[)')",
    "# < CASE WHEN # > 0 THEN snowflake_min_id('2021-01-01Z') END",
    "snowflake_time(nullif(#, 0)) < '2021-01-01Z'",
    "snowflake_time(CASE WHEN # > 0 THEN # END) < '2021-01-01Z'",
    "(# < 0 OR snowflake_time(#) < '2021-01-01Z')",
];

/// Each changes the six old rows, or the three without counter keys once `:and` says so. `:old(x)`
/// stands for a condition on the time of `x`, and `:t` for a table like `orders`.
const STATEMENTS: [&str; 17] = [
    "DELETE FROM :t WHERE :old(id) :and",
    "UPDATE :t SET seen = now() WHERE :old(id) :and",
    "DELETE FROM :t WHERE id IN (SELECT id FROM :t WHERE :old(id)) :and",
    "DELETE FROM :t WHERE id IN (SELECT id FROM :t WHERE :old(id) LIMIT 100) :and",
    "DELETE FROM :t WHERE code IN (SELECT code FROM :t WHERE :old(id) LIMIT 100) :and",
    "DELETE FROM :t WHERE (tableoid, ctid) IN
        (SELECT tableoid, ctid FROM :t WHERE :old(id) LIMIT 100 FOR UPDATE SKIP LOCKED) :and",
    "DELETE FROM :t WHERE id = ANY (ARRAY(SELECT id FROM :t WHERE :old(id) LIMIT 100)) :and",
    "DELETE FROM :t WHERE id <= (SELECT max(id) FROM :t WHERE :old(id)) :and",
    "DELETE FROM :t WHERE id NOT IN (SELECT id FROM :t WHERE NOT (:old(id))) :and",
    "DELETE FROM :t t WHERE EXISTS (SELECT FROM lines WHERE order_id = t.id AND :old(order_id)) :and",
    "WITH batch AS (SELECT id AS key FROM :t WHERE :old(id) LIMIT 100 FOR UPDATE SKIP LOCKED)
        DELETE FROM :t USING batch WHERE id = key :and",
    "WITH batch AS MATERIALIZED (SELECT id FROM :t WHERE :old(id)), unused AS (SELECT),
        gone AS (DELETE FROM :t WHERE id IN (TABLE batch) :and RETURNING id) TABLE gone",
    "WITH gone AS (DELETE FROM :t WHERE :old(id) :and RETURNING *) INSERT INTO logs TABLE gone",
    "DELETE FROM :t WHERE id IN
        (SELECT id FROM events WHERE :old(id) UNION SELECT id FROM logs WHERE :old(id)) :and",
    "DELETE FROM lines WHERE :old(order_id) :and",
    "DELETE FROM lines USING :t WHERE id = order_id AND :old(id) :and",
    "UPDATE lines SET n = -n WHERE order_id IN (SELECT id FROM :t WHERE :old(id) LIMIT 100) :and",
];

fn server() -> Server {
    let server = Server::start();
    server.connect().run(TABLES);
    server
}

fn spell(statement: &str, table: &str, condition: &str) -> String {
    let mut statement = statement.replace(":t", table);
    for key in ["id", "order_id"] {
        statement = statement.replace(&format!(":old({key})"), &condition.replace('#', key));
    }
    statement
}

/// How many rows the statement changes. It is rolled back.
#[track_caller]
fn changes(conn: &mut Conn, statement: &str) -> u64 {
    let mut transaction = conn.client.transaction().unwrap();
    transaction.execute(statement, &[]).unwrap_or_else(|error| panic!("{statement}\n{error:?}"))
}

/// The statement is refused, and changes `rows` with the hint's condition in the place of `:and`.
#[track_caller]
fn assert_needs_the_hint(conn: &mut Conn, statement: &str, rows: u64) {
    let error = conn.refuses(&statement.replace(":and", ""), "55000", "snowflake_rekey");
    let hint = error.hint().unwrap();
    let condition = hint.split_once("the condition ").unwrap().1.split_once(',').unwrap().0;
    assert!(condition.ends_with(&format!("id >= {LIMIT}")), "{hint}");
    let statement = statement.replace(":and", &format!("AND {condition}"));
    assert_eq!(changes(conn, &statement), rows, "{statement}");
}

#[test]
fn a_purge_by_time_is_refused_at_a_counter_key_however_it_is_written() {
    let server = server();
    let (mut conn, mut unguarded) = (server.connect(), server.connect());
    unguarded.run("SET snowflake_id.time_queries = off");
    for (row, statement) in STATEMENTS.into_iter().enumerate() {
        for (column, condition) in CONDITIONS.into_iter().enumerate() {
            let table = ["orders", "events", "logs"][(row + column) % 3];
            let statement = spell(statement, table, condition);
            assert_eq!(changes(&mut unguarded, &statement.replace(":and", "")), 6, "{statement}");
            assert_needs_the_hint(&mut conn, &statement, 3);
        }
    }
}

#[test]
fn the_first_statement_of_a_connection_is_refused_too() {
    let server = server();
    let is_loaded = "SELECT EXISTS (SELECT FROM pg_settings WHERE name = 'snowflake_id.max_lead')";
    for statement in STATEMENTS {
        for (table, condition) in [("events", CONDITIONS[0]), ("orders", CONDITIONS[12])] {
            let mut conn = server.connect();
            assert!(!conn.one::<bool>(is_loaded));
            assert_needs_the_hint(&mut conn, &spell(statement, table, condition), 3);
        }
    }
}

#[test]
fn views_sorts_and_windows_pick_by_time_as_well() {
    let server = server();
    for statement in [
        "DELETE FROM dated_orders WHERE created_at < '2021-01-01Z' :and",
        "UPDATE guarded SET seen = now() WHERE created_at < '2021-01-01Z' :and",
        "DELETE FROM old_orders WHERE true :and",
        "DELETE FROM joined WHERE created_at < '2021-01-01Z' :and",
        "DELETE FROM distinct_orders WHERE created_at < '2021-01-01Z' :and",
        "DELETE FROM orders WHERE ctid = ANY
            (ARRAY(SELECT ctid FROM orders ORDER BY snowflake_time(id) LIMIT 6)) :and",
        "DELETE FROM events WHERE id NOT IN
            (SELECT id FROM dated_orders ORDER BY created_at DESC LIMIT 3) :and",
        "DELETE FROM orders WHERE id IN (SELECT id FROM
            (SELECT id, row_number() OVER (ORDER BY created_at DESC) FROM dated_orders) ranked
            WHERE row_number > 3) :and",
        "DELETE FROM orders WHERE id IN
            (SELECT unnest((array_agg(id ORDER BY created_at DESC))[4:]) FROM dated_orders) :and",
        "DELETE FROM orders WHERE id IN (SELECT first_value(id) OVER
            (PARTITION BY code ORDER BY created_at) FROM dated_orders WHERE code <= 6) :and",
        "DELETE FROM orders WHERE id::text IN
            (SELECT id::text FROM dated_orders WHERE created_at < '2021-01-01Z') :and",
        "UPDATE orders SET seen = now() WHERE code IN
            (SELECT code FROM dated_orders ORDER BY created_at LIMIT 6) :and",
        "DELETE FROM lines USING (SELECT id, created_at FROM orders, snowflake_decode(id)) o
            WHERE o.id = order_id AND created_at < '2021-01-01Z' :and",
    ] {
        assert_needs_the_hint(&mut server.connect(), statement, 3);
    }
    let narrow = "DELETE FROM notes WHERE snowflake_time(order_id) < now() :and";
    assert_needs_the_hint(&mut server.connect(), narrow, 0);
}

#[test]
fn a_merge_is_refused_only_where_an_action_reaches_a_counter_key() {
    let server = server();
    let mut conn = server.connect();
    let merges = [
        "MERGE INTO :t USING lines ON id = order_id WHEN MATCHED AND :old(id) :and THEN DELETE",
        "MERGE INTO :t USING lines ON id = order_id AND :old(id) :and WHEN MATCHED THEN DELETE
            WHEN NOT MATCHED THEN DO NOTHING",
        "MERGE INTO :t USING (SELECT id AS key FROM :t WHERE :old(id) LIMIT 100) batch ON id = key
            WHEN MATCHED AND true :and THEN UPDATE SET seen = now()
            WHEN NOT MATCHED THEN INSERT (id, code) VALUES (key, 0)",
        "WITH gone AS (MERGE INTO :t USING (SELECT 0 AS key) nothing ON id = key
            WHEN NOT MATCHED BY SOURCE AND :old(id) :and THEN DELETE RETURNING id) TABLE gone",
    ];
    let known = match conn.major_version() {
        14 => 0,
        15 | 16 => 3,
        _ => 4,
    };
    for merge in &merges[..known] {
        for table in ["orders", "events", "logs"] {
            assert_needs_the_hint(&mut server.connect(), &spell(merge, table, CONDITIONS[0]), 3);
            assert_needs_the_hint(&mut conn, &spell(merge, table, CONDITIONS[12]), 3);
        }
    }
    if known == 4 {
        for merge in &merges[..2] {
            assert_needs_the_hint(&mut conn, &spell(merge, "distinct_orders", CONDITIONS[0]), 3);
        }
    }
    if known > 0 {
        conn.run("UPDATE lines SET order_id = NULL WHERE n <= 3");
        let with_nulls = "MERGE INTO lines USING orders ON code = n
            WHEN MATCHED AND snowflake_time(order_id) < '2021-01-01Z' THEN DELETE
            WHEN MATCHED THEN UPDATE SET n = -n";
        assert_eq!(changes(&mut conn, with_nulls), 9);
    }
}

#[test]
fn statements_that_pick_no_counter_key_by_time_run() {
    let server = server();
    let mut conn = server.connect();
    for (statement, rows) in [
        ("DELETE FROM :t WHERE snowflake_time(id) > now() - interval '1 day'", 3),
        ("DELETE FROM :t WHERE snowflake_time(id)::date BETWEEN '2019-01-01' AND '2021-01-01'", 3),
        ("DELETE FROM :t WHERE id >= snowflake_min_id('2019-01-01Z')", 6),
        ("DELETE FROM :t WHERE :old(id) AND code > 3", 3),
        ("DELETE FROM :t USING lines WHERE id = order_id AND :old(id) AND n % 100 > 3", 3),
        (
            "DELETE FROM :t WHERE id IN (SELECT id FROM :t ORDER BY snowflake_time(id) DESC LIMIT 4)",
            4,
        ),
        ("DELETE FROM :t WHERE id < 3 RETURNING snowflake_time(id)", 2),
        ("DELETE FROM :t WHERE (snowflake_decode(id)).sequence >= 0", 9),
        ("DELETE FROM :t WHERE snowflake_to_uuid(id) = snowflake_to_uuid(1)", 1),
        ("DELETE FROM :t WHERE id = 1 AND EXISTS (SELECT FROM :t WHERE :old(id))", 1),
        ("DELETE FROM dated_orders WHERE id = 1", 1),
        ("DELETE FROM lines WHERE snowflake_time(order_id) > '2019-01-01Z'", 6),
        ("UPDATE :t SET seen = snowflake_time(id)", 9),
        ("UPDATE :t t SET seen = created_at FROM dated_orders o WHERE o.id = t.id", 9),
        ("UPDATE :t SET code = -(SELECT count(*) FROM :t WHERE :old(id)) WHERE id = 1", 1),
        ("WITH gone AS (DELETE FROM :t WHERE id = 1) SELECT FROM :t WHERE :old(id)", 6),
        (
            "UPDATE :t t SET seen = now() FROM (TABLE dated_orders ORDER BY created_at) o WHERE o.id = t.id",
            9,
        ),
        (
            "UPDATE :t SET code = -code WHERE seen IS NULL = ANY (SELECT seen IS NULL FROM :t WHERE :old(id))",
            9,
        ),
        (
            "UPDATE notes SET order_id = 0 FROM :t WHERE id > order_id AND snowflake_time(id) > '2019-01-01Z'",
            3,
        ),
        ("INSERT INTO logs SELECT * FROM :t WHERE :old(id)", 6),
        ("SELECT FROM :t WHERE :old(id) FOR UPDATE", 6),
    ] {
        for table in ["orders", "events"] {
            let statement = spell(statement, table, CONDITIONS[0]);
            assert_eq!(changes(&mut conn, &statement), rows, "{statement}");
        }
    }
    // A bound that an earlier statement worked out is a plain key.
    let bound: i64 = conn.one("SELECT snowflake_min_id('2021-01-01Z')");
    assert_eq!(changes(&mut conn, &format!("DELETE FROM orders WHERE id < {bound} + 0")), 6);
}

#[test]
fn prepared_statements_and_procedures_follow_the_switch() {
    let server = server();
    for mode in ["force_custom_plan", "force_generic_plan"] {
        let mut conn = server.connect();
        conn.run(&format!(
            "SET plan_cache_mode = {mode};
             PREPARE by_bound AS DELETE FROM events WHERE id < snowflake_min_id($1);
             PREPARE by_time AS DELETE FROM events WHERE snowflake_time(id, $2) < $1;
             CREATE OR REPLACE PROCEDURE purge(at timestamptz) LANGUAGE plpgsql AS $$ BEGIN
                 DELETE FROM events WHERE id IN
                     (SELECT id FROM events WHERE snowflake_time(id) < at LIMIT 100);
             END $$"
        ));
        for call in [
            "EXECUTE by_bound('2021-01-01Z')",
            "EXECUTE by_time('2021-01-01Z', 'twitter')",
            "CALL purge('2021-01-01Z')",
        ] {
            conn.refuses(call, "55000", "counter key");
            let off = format!(
                "BEGIN; SET LOCAL snowflake_id.time_queries = off; {call};
                 SELECT count(*) FROM events; ROLLBACK"
            );
            assert_eq!(conn.text(&off), "3");
            conn.refuses(call, "55000", "counter key");
        }
    }
}

#[test]
fn a_policy_and_a_foreign_table_are_guarded_for_any_role() {
    let server = server();
    let mut conn = server.connect();
    let socket = conn.text("SHOW unix_socket_directories");
    conn.run(&format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw
             OPTIONS (host '{socket}', port '{}', dbname 'postgres');
         CREATE USER MAPPING FOR CURRENT_USER SERVER here OPTIONS (user 'postgres');
         CREATE TABLE spread (id bigint, code int) PARTITION BY RANGE (id);
         CREATE FOREIGN TABLE far PARTITION OF spread DEFAULT SERVER here OPTIONS (table_name 'orders')",
        server.port()
    ));
    for table in ["far", "spread"] {
        for statement in [STATEMENTS[0], STATEMENTS[3], STATEMENTS[4]] {
            assert_needs_the_hint(&mut conn, &spell(statement, table, CONDITIONS[0]), 3);
        }
    }
    conn.run(
        "CREATE ROLE app; GRANT SELECT, DELETE ON events TO app;
         ALTER TABLE events ENABLE ROW LEVEL SECURITY;
         CREATE POLICY expired ON events USING (snowflake_time(id) < '2021-01-01Z');
         REVOKE ALL ON ALL FUNCTIONS IN SCHEMA public FROM PUBLIC;
         GRANT EXECUTE ON FUNCTION snowflake_time TO app;
         SET ROLE app",
    );
    assert_needs_the_hint(&mut conn, "DELETE FROM events WHERE true :and", 3);
}

#[test]
fn real_ids_of_a_young_layout_are_no_counter_keys() {
    let server = Server::start();
    let mut conn = server.connect();
    let layout = conn.text("SELECT 'time=41 worker=5 sequence=7 epoch=' || current_date - 3");
    conn.run(&format!(
        "CREATE TABLE young (id bigint DEFAULT snowflake_nextval('{layout}'));
         INSERT INTO young VALUES (DEFAULT), (snowflake_min_id(current_date - 2, '{layout}'))"
    ));
    let purge = format!("DELETE FROM young WHERE snowflake_time(id, '{layout}') <= 'tomorrow'");
    assert_eq!(changes(&mut conn, &purge), 2);
    conn.run("INSERT INTO young VALUES (5000000000)");
    conn.refuses(&purge, "55000", "id >= 14745600000,");
}

#[test]
fn the_library_and_the_procedures_agree_on_what_a_counter_key_is() {
    let server = Server::start();
    let mut conn = server.connect();
    conn.run("CREATE TABLE t (id bigint)");
    let presets = "twitter,discord,instagram,sonyflake,sonyflake2,mastodon,pgedge,tsid,js53,daily";
    for layout in presets.split(',').chain(["time=40 sequence=9 unit=7ms epoch=2020-01-01"]) {
        let limit: i64 = conn.one(&format!("SELECT _snowflake.counter_limit('{layout}')"));
        let purge = format!("DELETE FROM t WHERE snowflake_time(id, '{layout}') < now()");
        conn.run(&format!("TRUNCATE t; INSERT INTO t VALUES ({limit})"));
        assert_eq!(changes(&mut conn, &purge), 1);
        conn.run("UPDATE t SET id = id - 1");
        conn.refuses(&purge, "55000", &format!("id >= {limit},"));
    }
}

#[test]
fn a_statement_over_a_large_union_gets_one_guard() {
    let server = server();
    let mut conn = server.connect();
    conn.run(&format!(
        "CREATE VIEW many AS {}",
        ["SELECT id FROM logs_child"; 500].join(" UNION ALL ")
    ));
    let plan = conn.text(
        "EXPLAIN VERBOSE DELETE FROM orders WHERE id IN
             (SELECT id FROM many a JOIN many b USING (id) WHERE snowflake_time(a.id) < now())",
    );
    assert_eq!(plan.matches("refuse_counter_key").count(), 1);
}

/// TimescaleDB deletes compressed rows unread unless it meets such a condition.
#[test]
fn a_guarded_delete_from_a_table_with_children_has_a_condition_that_needs_each_row() {
    let server = server();
    let plan = server.connect().text("EXPLAIN DELETE FROM logs WHERE snowflake_time(id) < now()");
    assert_eq!(plan.matches("(COALESCE(id) IS NULL)").count(), 2, "{plan}");
}
