//! The procedures act with the caller's rights and no more, under any `search_path`.

use harness::Config;

use super::{add_roles, assert_same_dump, dump, start, type_of};

const FAMILY: &str = "
    CREATE TABLE t (id serial PRIMARY KEY, at date); INSERT INTO t (at) VALUES ('2020-01-01');
    CREATE TABLE c (t int REFERENCES t); INSERT INTO c VALUES (1);
    CREATE VIEW v AS SELECT id, format('%s', id) FROM t WHERE id = id";
const DATE_OF_CHILD: &str = "SELECT snowflake_time(t)::date FROM c";

#[test]
fn a_caller_gains_no_right() {
    let (server, mut owner) = start();
    let (mut admin, mut app) = (server.connect(), server.connect_with("user=app"));
    owner.run(&format!("{FAMILY}; GRANT ALL ON t, c, v TO app"));
    let before = dump(&server, &[]);
    app.refuses("CALL snowflake_adopt('t')", "42501", "public.t belongs to role owner");
    app.refuses("CALL snowflake_rekey('t', 'at')", "42501", "public.t belongs to role owner");
    assert_same_dump(&dump(&server, &[]), &before);

    let notes = "SELECT note FROM snowflake_adopt_plan('t') WHERE sql IS NULL";
    assert!(app.text(notes).contains("carry no time"));
    let unread = server.connect_with("user=stranger").text(notes);
    assert!(unread.contains("were not checked") && !unread.contains("carry no time"), "{unread}");

    for relation in ["c", "v"] {
        admin.run(&format!("ALTER TABLE {relation} OWNER TO app"));
        owner.refuses("CALL snowflake_adopt('t')", "42501", &format!("{relation} belongs to"));
        admin.run(&format!("ALTER TABLE {relation} OWNER TO owner"));
    }
    admin.run("REVOKE CREATE ON SCHEMA public FROM PUBLIC, owner");
    owner.refuses("CALL snowflake_adopt('t')", "42501", "may not create in schema public");
}

#[test]
fn a_superuser_runs_none_of_the_owners_views_and_triggers_and_leaves_all_to_the_owner() {
    let (server, mut owner) = start();
    owner.run(&format!(
        "{FAMILY};
         CREATE FUNCTION who(bigint) RETURNS name IMMUTABLE LANGUAGE plpgsql
             AS 'BEGIN ASSERT current_user = ''owner''; RETURN current_user; END';
         CREATE MATERIALIZED VIEW m AS SELECT id, who(0) FROM t; CREATE INDEX ON m (who(id));
         CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM who(0); RETURN NULL; END';
         CREATE TRIGGER fire AFTER UPDATE ON t EXECUTE FUNCTION fire()"
    ));
    let mut admin = server.connect();
    assert_eq!(admin.fails("UPDATE t SET at = at").code().code(), "P0004");
    admin.run("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO stranger");
    admin.run("CALL snowflake_adopt('t'); CALL snowflake_rekey('t', 'at')");
    assert_eq!(owner.text("SELECT who FROM m"), "owner");
    let owners = "SELECT DISTINCT relowner::regrole FROM pg_class WHERE relname IN ('v', 'm', 't_rekey_map')";
    assert_eq!(owner.text(owners), "owner");
    assert!(!owner.one::<bool>("SELECT has_table_privilege('stranger', 'v', 'SELECT')"));
}

#[test]
fn no_search_path_hides_the_extension_or_swaps_a_built_in() {
    let server = Config::default().empty().start();
    let mut owner = add_roles(&server);
    server.connect().run(
        r#"CREATE SCHEMA "Id %s"; GRANT USAGE ON SCHEMA "Id %s" TO owner;
           CREATE EXTENSION snowflake_id SCHEMA "Id %s""#,
    );
    owner.run(&format!(
        "{FAMILY}; CREATE SCHEMA shadow;
         CREATE FUNCTION shadow.format(text, bigint) RETURNS text RETURN 'shadow';
         CREATE FUNCTION shadow.current_setting(text) RETURNS text RETURN 'shadow';
         CREATE FUNCTION shadow.never(bigint, bigint) RETURNS boolean RETURN false;
         CREATE OPERATOR shadow.= (FUNCTION = shadow.never, LEFTARG = bigint, RIGHTARG = bigint);
         CREATE OPERATOR shadow.<= (FUNCTION = shadow.never, LEFTARG = bigint, RIGHTARG = bigint);
         CREATE TABLE shadow.t (); CREATE TEMP TABLE pg_constraint (); CREATE TEMP TABLE pg_class ()"
    ));
    for path in ["''", "shadow, pg_catalog", "pg_temp, shadow, public"] {
        owner.run(&format!(
            r#"BEGIN; SET LOCAL search_path = {path};
               SELECT FROM "Id %s".snowflake_adopt_plan('public.t');
               CALL "Id %s".snowflake_adopt('public.t');
               CALL "Id %s".snowflake_rekey('public.t', 'at');
               SET LOCAL search_path = public, "Id %s""#
        ));
        assert_eq!(owner.text(DATE_OF_CHILD), "2020-01-01");
        assert!(owner.one::<bool>("SELECT format = id::text FROM v"));
        owner.run("INSERT INTO t DEFAULT VALUES; ROLLBACK");
    }
}

/// Creates each routine of schema `public` again, with one argument of a type that PostgreSQL would
/// prefer if a call left room for choice.
const OVERLOADS: &str = "DO $$ DECLARE decoy text; BEGIN
    FOR decoy IN
        SELECT DISTINCT format('%I(%s)', proname,
            array_to_string(types[:i - 1] || other || types[i + 1:], ', '))
        FROM pg_proc, coalesce(string_to_array(oidvectortypes(proargtypes), ', ')) types,
            generate_subscripts(types, 1) i, unnest('{text,integer,oid}'::text[]) other
        WHERE pronamespace = 'public'::regnamespace AND prokind = 'f' AND types[i] <> other
            AND NOT types && '{internal,cstring}'
    LOOP
        EXECUTE format('CREATE FUNCTION %s RETURNS bigint LANGUAGE plpgsql AS %L',
            decoy, 'BEGIN ASSERT false, ''an overload ran''; END');
    END LOOP;
END $$";

#[test]
fn a_role_that_may_create_beside_the_extension_cannot_overload_what_it_calls() {
    let (server, mut owner) = start();
    owner.run(&format!(
        "{FAMILY}; {OVERLOADS};
         CREATE TABLE p (id bigint DEFAULT snowflake_nextval()) PARTITION BY RANGE (id)"
    ));
    assert_eq!(owner.fails("SELECT snowflake_nextval('js53')").message(), "an overload ran");
    let helper = "CREATE FUNCTION _snowflake.lock_timeout(text) RETURNS text RETURN ''";
    assert_eq!(owner.fails(helper).code().code(), "42501");

    server.connect().run(
        "CALL snowflake_adopt('t', layout => 'js53'); CALL snowflake_rekey('t', 'at');
         CALL snowflake_maintain_partitions('p', 'day', keep => '1 day');
         INSERT INTO t DEFAULT VALUES; INSERT INTO p DEFAULT VALUES",
    );
    let date = "SELECT snowflake_time(t, 'js53'::snowflake_layout)::date FROM c";
    assert_eq!(owner.text(date), "2020-01-01");
}

#[test]
fn checks_and_triggers_that_run_meanwhile_find_what_they_need() {
    let (server, mut owner) = start();
    owner.run(&format!(
        "{FAMILY}; CREATE SCHEMA tools; SET search_path = tools, public;
         CREATE TABLE log (what text);
         CREATE FUNCTION note(text) RETURNS boolean LANGUAGE sql
             AS 'INSERT INTO log VALUES ($1) RETURNING true';
         CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM note(''trigger''); RETURN NULL; END';
         CREATE CONSTRAINT TRIGGER fire AFTER UPDATE ON c INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION fire();
         ALTER TABLE c ENABLE ALWAYS TRIGGER fire, ADD CHECK (note('check') AND t > 0);
         TRUNCATE log"
    ));
    server.connect().run(
        "CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM note(''event''); END';
         CREATE EVENT TRIGGER on_ddl ON ddl_command_end EXECUTE FUNCTION on_ddl()",
    );
    let logged =
        "WITH gone AS (DELETE FROM log RETURNING *) SELECT DISTINCT * FROM gone ORDER BY 1";
    owner.run("CALL snowflake_adopt('t')");
    assert_eq!(owner.text(logged), "check\nevent");
    owner.run("CALL snowflake_rekey('t', 'at')");
    assert_eq!(owner.text(logged), "check\nevent\ntrigger");
}

#[test]
fn an_index_may_rely_on_the_callers_search_path() {
    let (server, mut owner) = start();
    // In PostgreSQL 14 any role could put an overload there, so a step would leave the schema out.
    server.connect().run("REVOKE CREATE ON SCHEMA public FROM PUBLIC");
    // From 17 on, PostgreSQL builds no index whose function needs a search_path.
    let schema = if owner.major_version() < 17 { "" } else { "public." };
    owner.run(&format!(
        "{FAMILY}; CREATE FUNCTION inner_one(bigint) RETURNS bigint IMMUTABLE RETURN $1;
         CREATE FUNCTION outer_one(bigint) RETURNS bigint IMMUTABLE LANGUAGE sql
             AS 'SELECT {schema}inner_one($1)';
         CREATE INDEX ON t (outer_one(id)); CREATE INDEX ON c (outer_one(t))"
    ));
    for call in [
        "SELECT FROM snowflake_adopt_plan('t')",
        "CALL snowflake_adopt('t')",
        "CALL snowflake_rekey('t', 'at')",
    ] {
        server.connect_with("user=owner").run(call);
    }
    assert_eq!(owner.text(DATE_OF_CHILD), "2020-01-01");
}

#[test]
fn a_wide_reference_from_another_roles_table_allows_adoption_but_not_rekeying() {
    let (server, mut owner) = start();
    owner.run(&format!("{FAMILY}; ALTER TABLE c ALTER t TYPE bigint"));
    server.connect().run("ALTER TABLE c OWNER TO app");
    owner.run("CALL snowflake_adopt('t')");
    assert_eq!(type_of(&mut owner, "t", "id"), "bigint");
    owner.refuses("CALL snowflake_rekey('t', 'at')", "42501", "public.c belongs to role app");
}

#[test]
fn row_security_hides_no_row_from_the_procedures_and_binds_the_owner_afterwards() {
    let (server, mut owner) = start();
    owner.run(&format!(
        "{FAMILY}; INSERT INTO t (at) VALUES ('2020-01-02'); INSERT INTO c VALUES (2);
         ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         ALTER TABLE c ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         CREATE POLICY some_rows ON t USING (at = '2020-01-02');
         ALTER TABLE c ADD shown boolean; CREATE POLICY some_rows ON c USING (shown)"
    ));
    let mut admin = server.connect();
    admin.run("UPDATE c SET shown = (t = 1)");
    let visible = "SELECT count(*) FROM t; SELECT count(*) FROM c";
    assert_eq!(owner.text(visible), "1\n1");
    owner.run("CALL snowflake_adopt('t'); CALL snowflake_rekey('t', 'at')");
    assert_eq!(owner.text(visible), "1\n1");
    assert_eq!(type_of(&mut owner, "c", "t"), "bigint");
    assert_eq!(admin.text(&format!("{DATE_OF_CHILD} ORDER BY 1")), "2020-01-01\n2020-01-02");
}
