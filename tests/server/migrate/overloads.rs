//! An overload on the caller's `search_path` takes the place of nothing that a move runs or makes.

use harness::{Conn, Server};

use super::start;

/// Each use of `format` and `||` takes any type, so an overload for the exact type would win.
const FAMILY: &str = "
    CREATE TABLE t (id serial PRIMARY KEY CHECK (format('%s', id) <> ''), at date, tag text);
    CREATE INDEX ON t (tag) WHERE array_length(ARRAY[id], 1) = 1;
    CREATE TABLE c (t int REFERENCES t);
    CREATE VIEW v AS SELECT format('%s', id) AS label, tag || id AS tagged FROM t;
    CREATE POLICY p ON t USING (format('%s', id) <> '');
    INSERT INTO t (at, tag) VALUES ('2020-01-01', 'n'); INSERT INTO c VALUES (1)";

const TRAPS: &str = "DO $$ DECLARE kind text;
    trap CONSTANT text := $t$IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RAISE ''an overload ran''; END'$t$;
BEGIN
    FOREACH kind IN ARRAY '{integer, bigint}'::text[] LOOP
        EXECUTE pg_catalog.format('CREATE FUNCTION public.format(text, %1$s) RETURNS text %2$s;
            CREATE FUNCTION public.array_length(%1$s[], integer) RETURNS integer %2$s;
            CREATE OPERATOR public.|| (LEFTARG = text, RIGHTARG = %1$s, FUNCTION = public.format)',
            kind, trap);
    END LOOP;
END $$";

/// The event trigger has no path of its own, and finds its table only on the caller's.
fn audited_with_traps() -> (Server, Conn) {
    let (server, mut owner) = start();
    owner.run(&format!("{FAMILY}; CREATE SCHEMA audit; CREATE TABLE audit.log (tag text)"));
    server.connect().run("GRANT CREATE ON SCHEMA public TO stranger");
    server.connect_with("user=stranger").run(TRAPS);
    server.connect().run(
        "CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO log VALUES (tg_tag); END';
         CREATE EVENT TRIGGER on_ddl ON ddl_command_end EXECUTE FUNCTION on_ddl()",
    );
    owner.run("SET search_path = audit, public");
    assert_eq!(owner.fails("SELECT format('%s', id) FROM t").message(), "an overload ran");
    (server, owner)
}

#[track_caller]
fn assert_nothing_was_captured(owner: &mut Conn) {
    let bound = "SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
        JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid)
        WHERE proowner = 'stranger'::regrole AND classid <> 'pg_operator'::regclass";
    assert_eq!(owner.text(bound), "");
    owner.run("INSERT INTO t (tag) VALUES ('n')");
    assert_eq!(owner.text("SELECT count(*) FROM v WHERE tagged = 'n' || label"), "2");
    assert!(owner.one::<bool>("SELECT count(*) > 0 FROM log"));
}

#[test]
fn an_event_trigger_with_no_path_lets_no_overload_into_adoption_or_rekeying() {
    let (_server, mut owner) = audited_with_traps();
    owner.run("CALL snowflake_adopt('t'); CALL snowflake_rekey('t', 'at')");
    assert_nothing_was_captured(&mut owner);
}

#[test]
fn nor_into_an_online_migration() {
    let (_server, mut owner) = audited_with_traps();
    owner.run_plan("snowflake_online_plan('t')");
    assert_nothing_was_captured(&mut owner);
}

#[test]
fn an_event_trigger_that_needs_an_unsafe_schema_stops_the_move_and_is_told_why() {
    let (server, mut owner) = audited_with_traps();
    server.connect().run("SET search_path = audit, public; ALTER TABLE log SET SCHEMA public");
    owner.refuses("CALL snowflake_adopt('t')", "42P01", "ALTER FUNCTION ... SET search_path");
    server.connect().run("ALTER FUNCTION on_ddl() SET search_path = public");
    owner.run("CALL snowflake_adopt('t')");
    assert_nothing_was_captured(&mut owner);
}

#[test]
fn another_roles_overload_that_would_fit_the_new_type_better_is_a_blocker() {
    let (server, mut owner) = start();
    owner.run(
        "CREATE FUNCTION is_valid(anyelement) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT true';
         CREATE TABLE t (id serial PRIMARY KEY CHECK (is_valid(id)))",
    );
    server.connect().run(
        "GRANT CREATE ON SCHEMA public TO stranger; SET ROLE stranger;
         CREATE FUNCTION is_valid(bigint) RETURNS boolean RETURN false",
    );
    owner.refuses("CALL snowflake_adopt('t')", "55000", "is_valid(bigint) of role stranger");
}

#[test]
fn a_comparison_that_would_read_back_as_another_is_a_blocker() {
    let (server, mut owner) = start();
    server.connect().run("CREATE EXTENSION citext");
    let tables =
        "CREATE TABLE t (id serial PRIMARY KEY, e citext, s text); CREATE TABLE u (e citext)";
    for (definition, is_blocker) in [
        ("CREATE UNIQUE INDEX x ON t (id, nullif(e, ''))", true),
        ("CREATE VIEW x AS SELECT id FROM t JOIN u USING (e) WHERE e = 'a'", true),
        ("CREATE VIEW x AS SELECT id, CASE e WHEN 'a' THEN 1 END FROM t", true),
        ("CREATE POLICY x ON t USING (id > 0 AND e IS DISTINCT FROM 'hidden')", true),
        ("ALTER TABLE t ADD CONSTRAINT x CHECK (id > 0 AND e IS DISTINCT FROM 'root')", true),
        (
            "CREATE VIEW x AS SELECT id, nullif(s, '') FROM t JOIN u ON t.e = u.e WHERE t.e IN ('a', 'b')",
            false,
        ),
        ("CREATE INDEX x ON t (id) WHERE s IS DISTINCT FROM 'deleted' AND e = 'a'", false),
    ] {
        owner.run(&format!("{tables}; {definition}"));
        for plan in ["snowflake_adopt_plan", "snowflake_online_plan"] {
            let blockers = format!("SELECT note FROM {plan}('t') WHERE note LIKE 'blocker%'");
            let found = server.connect().text(&blockers);
            assert_eq!(
                found.contains("public.=(public.citext,"),
                is_blocker,
                "{definition}: {found}"
            );
            assert_eq!(found.lines().count(), usize::from(is_blocker), "{definition}: {found}");
        }
        owner.run("DROP TABLE t, u CASCADE");
    }
}

#[test]
fn rekeying_passes_over_such_comparisons() {
    let (server, mut owner) = start();
    server.connect().run("CREATE EXTENSION ltree");
    owner.run(
        "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_id(), at date, here ltree, up ltree,
             own ltree GENERATED ALWAYS AS (nullif(here, up)) STORED,
             bucket bigint GENERATED ALWAYS AS (id % 16) STORED);
         INSERT INTO t VALUES (1, '2020-01-01', 'a');
         ALTER TABLE t ADD CHECK (here IS DISTINCT FROM up) NOT VALID;
         CALL snowflake_rekey('t', 'at')",
    );
    assert_eq!(owner.text("SELECT snowflake_time(id)::date, own FROM t"), "2020-01-01|a");
}
