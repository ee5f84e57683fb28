//! What the plan says of each kind of table, and that adoption then does as it says.

use harness::{Config, Conn};

use super::{messages, start};

fn notes(conn: &mut Conn, kind: &str) -> String {
    conn.text(&format!(
        "SELECT note FROM snowflake_adopt_plan('t') WHERE sql IS NULL AND note LIKE '{kind}: %'"
    ))
}

const KEY: &str = "CREATE TABLE t (id serial PRIMARY KEY, x int)";
const BY_ID: &str = "CREATE TABLE t (id bigserial PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE old PARTITION OF t FOR VALUES FROM (MINVALUE) TO (1000000)";

#[test]
fn each_blocker_is_named_by_the_plan_and_by_the_error() {
    let (server, _) = start();
    let mut conn = server.connect();
    let mut cases = vec![
        (BY_ID, "", "public.t has no partition for new keys"),
        (
            BY_ID,
            "CREATE TABLE new PARTITION OF t DEFAULT PARTITION BY LIST (id)",
            "public.new has no partition for new keys",
        ),
        (
            "CREATE TABLE t (id bigserial PRIMARY KEY)",
            "INSERT INTO t VALUES (snowflake_min_id(now() + '1 hour'))",
            "existing keys above new IDs",
        ),
        (KEY, "CREATE TABLE c (t int REFERENCES t) PARTITION BY HASH (t)", "partition key"),
        (KEY, "CREATE TABLE c (t int REFERENCES t) PARTITION BY LIST ((t % 2))", "partition key"),
        (KEY, "ALTER TABLE t ADD twice int GENERATED ALWAYS AS (id * 2) STORED", "column twice"),
        (KEY, "CREATE FUNCTION f() RETURNS int RETURN (SELECT max(id) FROM t)", "public.f()"),
        (KEY, "CREATE DOMAIN ref int; CREATE TABLE c (t ref REFERENCES t)", "domain public.ref"),
        (KEY, "CREATE TABLE history (was t[])", "stores whole rows"),
        (KEY, "CREATE VIEW v AS TABLE t; CREATE TABLE c (was v)", "column was of table public.c"),
        (KEY, "CREATE TABLE u (id int); CREATE TABLE c () INHERITS (t, u)", "several parents"),
        (
            KEY,
            "CREATE TYPE r AS (t int); CREATE TABLE c OF r (t REFERENCES t)",
            "is of type public.r",
        ),
        (
            KEY,
            "CREATE MATERIALIZED VIEW m AS TABLE t; CREATE STATISTICS s ON id, x FROM m",
            "statistics object public.s",
        ),
        (
            KEY,
            "CREATE VIEW v AS TABLE t; ALTER EXTENSION plpgsql ADD VIEW v",
            "part of extension plpgsql",
        ),
        (
            "CREATE TABLE u (id int PRIMARY KEY)",
            "CREATE TABLE t (id int PRIMARY KEY REFERENCES u)",
            "references public.u",
        ),
        (
            "CREATE TABLE t (x int, id bigint PRIMARY KEY GENERATED ALWAYS AS (x) STORED)",
            "",
            "generated column",
        ),
    ];
    if conn.major_version() >= 15 {
        cases.push((KEY, "CREATE PUBLICATION p FOR TABLE t WHERE (id > 5)", "in publication p"));
    }
    for (table, obstacle, words) in cases {
        conn.run(&format!("BEGIN; {table}; {obstacle}"));
        let blockers = notes(&mut conn, "blocker");
        assert!(blockers.contains(words), "{obstacle}\n{blockers}");
        conn.refuses("CALL snowflake_adopt('t')", "55000", words);
        conn.run("ROLLBACK");
    }
}

#[test]
fn each_risk_is_named_and_does_not_stop_adoption() {
    let (server, _) = start();
    let mut conn = server.connect();
    for (table, hazard, words) in [
        (KEY, "INSERT INTO t DEFAULT VALUES", "carry no time"),
        (KEY, "CREATE TABLE log (t_id int)", "public.log.t_id looks like a reference"),
        (KEY, "CREATE PUBLICATION p FOR TABLE t", "on every subscriber"),
        (
            KEY,
            "CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE c (r int REFERENCES t REFERENCES u)",
            "also references public.u",
        ),
        (
            "CREATE TABLE t (x int, id bigserial, PRIMARY KEY (x, id)) PARTITION BY RANGE (x, id)",
            "",
            "may have no partition",
        ),
    ] {
        conn.run(&format!("BEGIN; {table}; {hazard}"));
        let risks = notes(&mut conn, "risk");
        assert!(risks.contains(words) && risks.lines().count() == 1, "{hazard}\n{risks}");
        conn.run("CALL snowflake_adopt('t'); ROLLBACK");
    }
}

#[test]
fn columns_that_look_like_references_are_told_from_those_that_do_not() {
    let (server, mut owner) = start();
    owner.run(
        r#"CREATE TABLE shop_categories (id serial PRIMARY KEY);
           CREATE TABLE other (id serial PRIMARY KEY);
           CREATE TABLE log (
               category_id int, "mainCategoryId" int, wide_category_id bigint, categories_id smallint, categoryid int,
               subcategory_id int, category_name int, old_category_id text,
               real_category_id int REFERENCES shop_categories, other_category_id int REFERENCES other
           )"#,
    );
    let found = owner.text(
        "SELECT split_part(note, ' ', 2) FROM snowflake_adopt_plan('shop_categories')
         WHERE note LIKE '%looks like%'",
    );
    let expected = ["\"mainCategoryId\"", "categories_id", "category_id", "categoryid"];
    assert_eq!(found, expected.map(|name| format!("public.log.{name}")).join("\n"));
    let said = messages(&server, "CALL snowflake_adopt('shop_categories')");
    assert!(said.contains("WARNING:  risk: public.log.category_id looks like"), "{said}");
    assert!(said.contains("change 2 of 6: Rewrites public.log"), "{said}");
}

#[test]
fn the_plan_is_right_about_locks_and_rewrites_and_a_bigint_key_is_not_rewritten() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id bigserial PRIMARY KEY); CREATE VIEW v AS TABLE t;
         CREATE TABLE wide (t bigint REFERENCES t); CREATE TABLE narrow (t int REFERENCES t)",
    );
    assert_eq!(
        owner.text("SELECT step, sql, lock, rewrites FROM snowflake_adopt_plan('t')"),
        "1|LOCK TABLE public.t IN ACCESS EXCLUSIVE MODE|ACCESS EXCLUSIVE|f
2|LOCK TABLE public.narrow IN ACCESS EXCLUSIVE MODE|ACCESS EXCLUSIVE|f
3|ALTER TABLE public.narrow ALTER COLUMN t TYPE bigint|ACCESS EXCLUSIVE|t
4|ANALYZE public.narrow|SHARE UPDATE EXCLUSIVE|f
5|ALTER TABLE public.t ALTER COLUMN id SET DEFAULT public.snowflake_serial()|ACCESS EXCLUSIVE|f
6|DROP SEQUENCE public.t_id_seq|ACCESS EXCLUSIVE|f"
    );
    let kept = "SELECT pg_relation_filenode('t'), pg_relation_filenode('wide'), 'v'::regclass::oid";
    let rewritten = "SELECT pg_relation_filenode('narrow')";
    let before = [owner.text(kept), owner.text(rewritten)];
    owner.run("CALL snowflake_adopt('t')");
    assert_eq!(owner.text(kept), before[0]);
    assert_ne!(owner.text(rewritten), before[1]);
}

#[test]
fn every_shape_of_table_takes_ids_afterwards() {
    let (_server, mut owner) = start();
    for (table, more) in [
        (BY_ID, "CREATE TABLE new PARTITION OF t FOR VALUES FROM (1000000) TO (MAXVALUE)"),
        (BY_ID, "CREATE TABLE new PARTITION OF t DEFAULT"),
        (
            "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, x text DEFAULT '',
                 PRIMARY KEY (x, id)) PARTITION BY LIST (x)",
            "CREATE TABLE part PARTITION OF t DEFAULT",
        ),
        (KEY, "CREATE TABLE child (y int) INHERITS (t); CREATE VIEW v AS TABLE child"),
        (
            KEY,
            "CREATE TABLE c (k int, t int) PARTITION BY LIST (k);
             CREATE TABLE part PARTITION OF c (FOREIGN KEY (t) REFERENCES t) DEFAULT",
        ),
        (KEY, "CREATE TEMP VIEW v AS TABLE t"),
        (KEY, "CREATE STATISTICS s ON id, x FROM t"),
        (KEY, "CREATE TABLE u (n int DEFAULT nextval('t_id_seq')); INSERT INTO u DEFAULT VALUES"),
        ("CREATE DOMAIN key bigint", "CREATE TABLE t (id key PRIMARY KEY DEFAULT 7)"),
        ("CREATE TEMP TABLE t (id smallserial PRIMARY KEY)", ""),
    ] {
        owner.run(&format!("BEGIN; {table}; {more}; CALL snowflake_adopt('t')"));
        let id: i64 = owner.one("INSERT INTO t DEFAULT VALUES RETURNING id::bigint");
        assert_eq!(id, owner.one::<i64>("SELECT snowflake_lastval()"), "{table}; {more}");
        let left =
            "SELECT pg_get_serial_sequence('t', 'id'), count(sql) FROM snowflake_adopt_plan('t')";
        assert_eq!(owner.text(left), "|0");
        owner.run("ROLLBACK");
    }
}

#[test]
fn a_server_that_could_not_insert_afterwards_is_a_blocker() {
    let server = Config::default().unset("snowflake_id.worker_id").start();
    let mut conn = server.connect();
    conn.run(KEY);
    conn.refuses("CALL snowflake_adopt('t')", "55000", "no worker ID");
    server.set("snowflake_id.worker_id", "1");
    conn.refuses("CALL snowflake_adopt('t', layout => 'mastodon')", "55000", "do not fit");
    let ended =
        "CALL snowflake_adopt('t', layout => 'time=20 worker=5 sequence=5 epoch=2020-01-01')";
    conn.refuses(ended, "55000", "covers the present");
}

#[test]
fn bad_arguments_are_refused_by_name() {
    let (_server, mut owner) = start();
    owner.run(&format!(
        r#"{BY_ID}; CREATE VIEW v AS TABLE t; CREATE TABLE bare (n int, "Big N" int);
           CREATE TABLE pair (a int, b int, PRIMARY KEY (a, b)); CREATE TABLE u (id uuid PRIMARY KEY)"#
    ));
    for (arguments, words) in [
        ("NULL", "not a table"),
        ("'v'", "not a table"),
        ("'old'", "Pass public.t"),
        ("'bare'", "no primary key"),
        ("'pair'", "columns a, b"),
        ("'u'", "uuid"),
        ("'bare', 'ctid'", "n, Big N"),
        ("'bare', 'n', 'daily'", "snowflake_daily_nextval"),
        ("'bare', 'n', lock_timeout => '-1s'", "out of range"),
    ] {
        owner.refuses(&format!("CALL snowflake_adopt({arguments})"), "22023", words);
    }
    for column in ["n", " N ", "Big N", "\"Big N\""] {
        owner.run(&format!("CALL snowflake_adopt('bare', '{column}', 'Discord')"));
    }
    owner.run("SET quote_all_identifiers = on; CALL snowflake_adopt('bare', 'n')");
    owner.refuses("CALL snowflake_adopt('bare', 'n', 'twitter')", "22023", "\"discord\"");
}
