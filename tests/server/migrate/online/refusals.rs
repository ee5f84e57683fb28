//! What the online path refuses, and that a refusal leaves everything as it was.

use harness::output;

use crate::migrate::{assert_same_dump, dump, start, type_of};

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
        (KEY, "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "BYPASSRLS"),
        (KEY, "CREATE INDEX ON t USING brin (id int4_bloom_ops)", "operator class"),
        (KEY, "CREATE TABLE c (t int REFERENCES t) PARTITION BY HASH (t)", "partition key"),
        (KEY, "CREATE TABLE c (x int, t int GENERATED ALWAYS AS (x) STORED REFERENCES t)", "plain"),
        (KEY, "ALTER TABLE t ADD g int GENERATED ALWAYS AS (id) STORED", "the generated column g"),
        (KEY, "CREATE TYPE change AS (old t); CREATE TABLE history (c change[])", "s.change"),
        (KEY, "CREATE DOMAIN a_row AS t; CREATE TABLE history (r a_row)", "stores whole rows"),
        (KEY, "CREATE TABLE notes (about regclass DEFAULT 't')", "default value for column about"),
        (
            KEY,
            "ALTER TABLE t ADD CHECK (at > clock_timestamp()::date - current_setting('my.days')::int);
             SET my.days = 9; INSERT INTO t (at) VALUES (current_date); SET my.days = 0",
            "no longer pass the check t_at_check",
        ),
        (
            KEY,
            "CREATE FUNCTION gross(int) RETURNS int IMMUTABLE RETURN 116;
             ALTER TABLE t ADD g int GENERATED ALWAYS AS (gross(x)) STORED; INSERT INTO t (x) VALUES (1);
             CREATE OR REPLACE FUNCTION gross(int) RETURNS int IMMUTABLE RETURN 119",
            "its expression no longer gives",
        ),
        (
            UUID,
            "CREATE TABLE c (r uuid REFERENCES t); CREATE TABLE d (r_uuid text) INHERITS (c)",
            "s.d.r needs the name r_uuid",
        ),
        (UUID, "INSERT INTO t VALUES (gen_random_uuid(), NULL)", "has no time"),
        (UUID, "ALTER TABLE t ADD id_uuid text", "needs the name id_uuid"),
        (
            UUID,
            "CREATE TABLE u (id uuid PRIMARY KEY); CREATE TABLE c (r uuid REFERENCES t REFERENCES u)",
            "also references s.u",
        ),
    ] {
        owner.run(&format!("{table}; {obstacle}"));
        let plan = "snowflake_online_plan('t', time_column => 'at')";
        let first = owner.text(&format!("SELECT note FROM {plan} WHERE note ^@ 'blocker'"));
        assert!(first.starts_with("blocker: ") && first.contains(words), "{obstacle}\n{first}");
        let first = &owner.statements_of(plan)[0];
        owner.refuses(first, if words == "BYPASSRLS" { "42501" } else { "55000" }, words);
        owner.run("DROP SCHEMA s CASCADE; CREATE SCHEMA s");
    }
}

#[test]
fn what_another_role_owns_is_a_blocker() {
    let (server, mut owner) = start();
    let mut admin = server.connect();
    for (theirs, words) in [
        ("CREATE VIEW v AS SELECT x FROM t", "public.v belongs to role"),
        ("CREATE PUBLICATION p FOR TABLE t", "ALTER PUBLICATION ... OWNER TO"),
        ("CREATE FUNCTION f(t) RETURNS int RETURN 1", "function public.f(public.t) depends"),
        ("CREATE TABLE c (t bigint REFERENCES t)", "public.c belongs to role"),
        ("CREATE STATISTICS s ON x, at FROM t", "statistics object s"),
    ] {
        owner.run(KEY);
        admin.run(theirs);
        let first = &owner.statements_of("snowflake_online_plan('t')")[0];
        owner.refuses(first, "42501", words);
        admin.run("DROP TABLE t CASCADE");
    }
}

#[test]
fn new_values_are_refused_where_something_would_keep_the_old_ones() {
    let (server, mut owner) = start();
    owner.run(&format!("{KEY}; CREATE TABLE visits (t int)"));
    let mut refuses = |more: &str, words| {
        let plan =
            format!("snowflake_migration_plan('{{t}}', time_column => 'at', rekey => true{more})");
        let first = &owner.statements_of(&plan)[0];
        owner.refuses(first, "55000", words);
    };
    refuses(", widen => '{visits.t}'", "would keep its old numbers");
    server.connect().run("CREATE PUBLICATION p FOR ALL TABLES");
    refuses("", "subscribers would keep the old keys");
}

#[test]
fn psql_goes_on_after_an_error_and_no_later_statement_changes_anything() {
    let (server, mut owner) = start();
    owner.run(&format!("{KEY}; INSERT INTO t (x) VALUES (1); CREATE DOMAIN a_row AS t"));
    let before = dump(&server, &[]);
    let script = server.dir().join("migrate.sql");
    std::fs::write(
        &script,
        "SELECT sql FROM snowflake_online_plan('t') WHERE phase <> 'index' \\gexec",
    )
    .unwrap();
    output(server.tool("psql").args(["-X", "-U", "owner", "-f"]).arg(script));
    assert_eq!(server.log().matches("ERROR:  cannot").count(), 4);
    assert_same_dump(&dump(&server, &[]), &before);

    // Each statement is tried before its turn, and then again after it.
    owner.run("DROP DOMAIN a_row");
    let statements = owner.statements_of("snowflake_online_plan('t') WHERE sql ^@ 'CALL'");
    for pair in statements.windows(2) {
        owner.refuses(&pair[1], "55000", "is not done");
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
    for (kind, definition, sql_state, words) in [
        ("DOMAIN", "t", "55000", "depends on a table that is replaced"),
        ("VIEW", "SELECT repeat('x', id) FROM t", "55000", "view public.v will not take"),
    ] {
        owner.run(&format!("CREATE {kind} v AS {definition}"));
        owner.refuses(swap, sql_state, words);
        owner.run(&format!("INSERT INTO t DEFAULT VALUES; DROP {kind} v"));
    }
    assert_eq!(type_of(&mut owner, "t", "id"), "integer");
    owner.run_plan("snowflake_online_plan('t', generator => ' Snowflake_Serial() ')");
    assert!(owner.one::<bool>("INSERT INTO t DEFAULT VALUES RETURNING id = lastval()"));
}

#[test]
fn bad_arguments_are_refused_by_name() {
    let (_server, mut owner) = start();
    owner.run(&format!(
        "{UUID}; ALTER TABLE t ADD other date; CREATE TABLE b (id real PRIMARY KEY); CREATE TABLE keyless ();
         CREATE TABLE codes (id char(2) PRIMARY KEY)"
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
    refuses("'keyless'", "no primary key");
    for (arguments, words) in [
        ("'{NULL}'", "not a table"),
        ("'{keyless}'", "no primary key"),
        ("'{t, codes}'", "needs a time_column\npublic.codes.id is a key of type character"),
        ("'{}', widen => '{t}'", "is no column of a table"),
        ("'{}', widen => '{NULL}'", "is no column of a table"),
        ("'{}', widen => '{nowhere.id}'", "is no column of a table"),
        ("'{}', widen => '{t.nothing}'", "has no column"),
        ("'{}', widen => '{t.id}'", "add a foreign key"),
    ] {
        owner.refuses(
            &format!("SELECT FROM snowflake_migration_plan({arguments})"),
            "22023",
            words,
        );
    }
    assert_eq!(owner.text("SELECT * FROM snowflake_migration_plan(NULL)"), "");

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

#[test]
fn a_partition_gets_no_new_values_alone_where_its_parents_column_is_referenced() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id serial PRIMARY KEY, at date); INSERT INTO t (at) VALUES ('2020-01-01');
         CREATE TABLE p (r int, k int, UNIQUE (r, k)) PARTITION BY LIST (k);
         CREATE TABLE p0 PARTITION OF p (FOREIGN KEY (r) REFERENCES t) DEFAULT;
         CREATE TABLE c (r int, k int); ALTER TABLE c ADD FOREIGN KEY (r, k) REFERENCES p (r, k) NOT VALID",
    );
    let plan = "snowflake_migration_plan('{t}', time_column => 'at', rekey => true)";
    let first = &owner.statements_of(plan)[0];
    owner.refuses(first, "55000", "Only one side of foreign key c_r_k_fkey");
}
