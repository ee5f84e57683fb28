//! What the online path refuses, and that a refusal leaves everything as it was.

use harness::output;

use crate::adopt::{assert_same_dump, dump, start, type_of};

const KEY: &str = "CREATE TABLE t (id serial PRIMARY KEY, x int, at date)";
const UUID: &str = "CREATE TABLE t (id uuid PRIMARY KEY, at date)";

#[test]
fn each_blocker_is_named_by_the_plan_and_by_its_first_statement() {
    let (server, _) = start();
    server
        .connect()
        .run("ALTER SCHEMA public OWNER TO owner; ALTER DATABASE postgres OWNER TO owner");
    let mut owner = server.connect_with("user=owner");
    owner.run("CREATE SCHEMA s; SET search_path = s, public");
    for (table, obstacle, words) in [
        (KEY, "ALTER TABLE t ADD UNIQUE (id, x) DEFERRABLE", "cannot be built concurrently"),
        (KEY, "ALTER TABLE t ADD EXCLUDE (id WITH =)", "cannot be built concurrently"),
        (KEY, "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "BYPASSRLS"),
        (
            KEY,
            "INSERT INTO t (x) VALUES (0); ALTER TABLE t ADD CHECK (x > 0) NOT VALID",
            "t_x_check",
        ),
        (KEY, "ALTER TABLE t ADD id_snowflake text", "needs the name id_snowflake"),
        (KEY, "CREATE INDEX ON t USING brin (id int4_bloom_ops)", "operator class"),
        (KEY, "CREATE TABLE c (t int REFERENCES t) PARTITION BY HASH (t)", "partition key"),
        (KEY, "CREATE TABLE c (x int, t int GENERATED ALWAYS AS (x) STORED REFERENCES t)", "plain"),
        (
            KEY,
            "CREATE TABLE c (t int REFERENCES t); CREATE PUBLICATION p FOR TABLE c",
            "no replica",
        ),
        (
            KEY,
            "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql
                 AS 'BEGIN INSERT INTO history SELECT now(), NEW.*; RETURN NULL; END';
             CREATE TRIGGER keep AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
            "inserts whole rows",
        ),
        (
            KEY,
            "CREATE TABLE c (extra bigint) INHERITS (t);
             CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql
                 AS 'BEGIN INSERT INTO c VALUES (NEW.*); RETURN NULL; END';
             CREATE TRIGGER route BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
            "inserts whole rows",
        ),
        (
            UUID,
            "CREATE TABLE c (r uuid REFERENCES t); CREATE TABLE d (r_uuid text) INHERITS (c)",
            "s.d.r needs the name r_uuid",
        ),
        (
            UUID,
            "CREATE VIEW v AS SELECT a, b FROM t AS \"O o\"(a, b)",
            "view s.v names the columns",
        ),
        (UUID, "CREATE VIEW v AS SELECT a FROM (t CROSS JOIN (SELECT) e) AS j(a)", "by position"),
        (
            KEY,
            "CREATE POLICY p ON t USING (EXISTS (SELECT FROM t o(a) WHERE a > 0))",
            "policy p on table s.t names the columns of s.t",
        ),
        (
            KEY,
            "CREATE TABLE c (id int);
             CREATE RULE r AS ON DELETE TO c DO SELECT a FROM t o(a)",
            "rule r on table s.c names",
        ),
        (
            KEY,
            "CREATE VIEW v AS SELECT FROM t a FULL JOIN t b USING (id), t c FULL JOIN t d USING (id)",
            "ON for USING",
        ),
        (UUID, "INSERT INTO t VALUES (gen_random_uuid(), NULL)", "has no time"),
        (UUID, "ALTER TABLE t ADD id_uuid text", "needs the name id_uuid"),
        (
            UUID,
            "ALTER TABLE t ADD p uuid, ADD FOREIGN KEY (p) REFERENCES t NOT VALID",
            "not validated",
        ),
        (
            UUID,
            "CREATE TABLE u (id uuid PRIMARY KEY); CREATE TABLE c (r uuid REFERENCES t REFERENCES u)",
            "also references s.u",
        ),
    ] {
        owner.run(&format!("{table}; {obstacle}"));
        let plan = "snowflake_online_plan('t', time_column => 'at')";
        let first = owner.text(&format!("SELECT note FROM {plan} LIMIT 1"));
        assert!(first.starts_with("blocker: ") && first.contains(words), "{obstacle}\n{first}");
        let first = &owner.statements_of(plan)[0];
        owner.refuses(first, if words == "BYPASSRLS" { "42501" } else { "55000" }, words);
        owner.run("DROP SCHEMA s CASCADE; CREATE SCHEMA s");
    }
}

#[test]
fn column_aliases_of_anything_but_a_migrated_table_come_through() {
    let (_server, mut owner) = start();
    owner.run(&format!(
        "{KEY}; INSERT INTO t (x) VALUES (7); CREATE TABLE other AS SELECT 2 AS x;
         CREATE VIEW v(key, value, two, three) AS
         SELECT a, t.x, b, c FROM t JOIN (SELECT id FROM t) s(a) ON a = id
         CROSS JOIN other o(b) CROSS JOIN unnest(ARRAY[3]) u(c)"
    ));
    owner.run_plan("snowflake_online_plan('t')");
    assert_eq!(owner.text("SELECT pg_typeof(key), * FROM v"), "bigint|1|7|2|3");
}

#[test]
fn psql_goes_on_after_an_error_and_no_later_statement_changes_anything() {
    let (server, mut owner) = start();
    owner.run(&format!("{KEY}; INSERT INTO t (x) VALUES (1); ALTER TABLE t ADD id_snowflake text"));
    let before = dump(&server, &[]);
    let script = server.dir().join("migrate.sql");
    std::fs::write(
        &script,
        "SELECT sql FROM snowflake_online_plan('t') WHERE phase <> 'index' \\gexec",
    )
    .unwrap();
    output(server.tool("psql").args(["-X", "-U", "owner", "-f"]).arg(script));
    assert_eq!(server.log().matches("ERROR:  cannot").count(), 6);
    assert_same_dump(&dump(&server, &[]), &before);

    // Each statement is tried before its turn, and then again after it.
    owner.run("ALTER TABLE t DROP id_snowflake");
    let statements = owner.statements_of("snowflake_online_plan('t')");
    for pair in statements.windows(2) {
        if pair[1].starts_with("CALL") {
            owner.refuses(&pair[1], "55000", "is not done");
        }
        owner.run(&pair[0]);
        owner.run(&pair[0]);
    }
    assert_eq!(owner.column::<i64>("SELECT id FROM t"), [1]);
}

#[test]
fn what_stands_in_the_way_later_stops_the_swap_and_nothing_else() {
    let (server, mut owner) = start();
    owner.run(&format!(
        "{KEY}; CREATE TABLE u (id serial PRIMARY KEY); CREATE TABLE c (t int REFERENCES t, u int REFERENCES u)"
    ));
    // A superuser starts it, and the owner ends it.
    server.connect().run_plan("snowflake_online_plan('t') WHERE phase NOT IN ('swap', 'finish')");
    let swap = &owner.statements_of("snowflake_online_plan('t')")[0];
    server.connect_with("user=app").refuses(swap, "42501", "belongs to role owner");
    let other = &owner.statements_of("snowflake_online_plan('u')")[0];
    for call in [other, "CALL snowflake_adopt('u')", "CALL snowflake_adopt('t')"] {
        owner.refuses(call, "55000", "part of an online migration");
    }
    for (view, sql_state, words) in [
        ("TABLE t", "55000", "perhaps through a *"),
        ("SELECT repeat('x', id) FROM t", "42883", "CREATE VIEW public.v"),
    ] {
        owner.run(&format!("CREATE VIEW v AS {view}"));
        owner.refuses(swap, sql_state, words);
        owner.run("INSERT INTO t DEFAULT VALUES; DROP VIEW v");
    }
    assert_eq!(type_of(&mut owner, "t", "id"), "integer");
    owner.run_plan("snowflake_online_plan('t', generator => ' Snowflake_Serial() ')");
    assert!(owner.one::<bool>("INSERT INTO t DEFAULT VALUES RETURNING id = lastval()"));
}

#[test]
fn bad_arguments_are_refused_by_name() {
    let (_server, mut owner) = start();
    owner.run(&format!(
        "{UUID}; ALTER TABLE t ADD other date; CREATE TABLE b (id boolean PRIMARY KEY)"
    ));
    let mut refuses = |arguments: &str, words| {
        owner.refuses(&format!("SELECT FROM snowflake_online_plan({arguments})"), "22023", words);
    };
    refuses("NULL", "not a table");
    refuses("'b'", "not an integer column");
    refuses("'t'", "needs a time_column");
    refuses("'t', time_column => 'id'", "not a time column");
    refuses("'t', generator => 'nextval'", "snowflake_serial");
    refuses("'t', batch_rows => 0", "out of range");
    refuses("'t', pause => '-1s'", "out of range");

    assert_eq!(owner.text("SELECT * FROM snowflake_online_undo('t')"), "");
    owner.run_plan("snowflake_online_plan('t', time_column => ' AT ') WHERE phase = 'prepare'");
    for argument in ["time_column => 'other'", "layout => 'js53'"] {
        owner.refuses(
            &format!("SELECT FROM snowflake_online_plan('t', {argument})"),
            "22023",
            "under way",
        );
    }
}
