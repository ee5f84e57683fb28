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
