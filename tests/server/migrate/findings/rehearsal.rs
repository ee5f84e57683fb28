//! A rehearsal leaves no trace, holds up no writer, and says so where it cannot run.

use super::findings;
use crate::migrate::start;

const TABLES: &str = "
    CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE log (n integer);
    CREATE VIEW queued AS SELECT id % 4 FROM t";
const PLAN: &str = "snowflake_online_plan('t')";

#[test]
fn it_runs_no_routine_leaves_nothing_and_waits_for_no_writer() {
    let (server, mut owner) = start();
    owner.run(&format!(
        "{TABLES}; CREATE SEQUENCE calls;
         CREATE PROCEDURE tidy() LANGUAGE plpgsql AS $body$ BEGIN
             PERFORM nextval('calls') FROM t;
             PERFORM E'\\'' FROM t; PERFORM $a$ $b$; END; SELECT nextval('calls'); $a$ FROM t;
         END $body$"
    ));
    let mut writer = server.connect_with("user=owner");
    writer.run("BEGIN; INSERT INTO t DEFAULT VALUES");
    owner.run("BEGIN; SET LOCAL lock_timeout = '5s'");
    assert!(findings(&mut owner, PLAN).contains("view public.queued takes a key modulo"));
    let traces = "SELECT count(*) FROM pg_class WHERE relpersistence = 't';
         SELECT is_called FROM calls; SHOW check_function_bodies;
         SELECT DISTINCT mode FROM pg_locks WHERE pid = pg_backend_pid() AND relation = 't'::regclass";
    assert_eq!(owner.text(traces), "0\nf\non\nAccessShareLock");
}

#[test]
fn where_it_cannot_run_the_plan_says_so() {
    let (server, mut owner) = start();
    owner.run(&format!("{TABLES}; CREATE INDEX scaled ON t ((id * 100))"));
    owner.run("BEGIN READ ONLY");
    let found = findings(&mut owner, PLAN);
    assert!(
        found.starts_with("blocker: index public.scaled") && found.contains("read-only"),
        "{found}"
    );
    owner.run("ROLLBACK; DROP INDEX scaled");

    let mut admin = server.connect();
    admin.run("REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC");
    owner.refuses("CALL snowflake_adopt('t')", "42501", "TEMPORARY");
    admin.run(
        "GRANT TEMPORARY ON DATABASE postgres TO PUBLIC;
         CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no domains''; END';
         CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('CREATE DOMAIN') EXECUTE FUNCTION refuse()",
    );
    owner.refuses(
        "CALL snowflake_adopt('t')",
        "55000",
        "could not be tried on temporary tables: no domains",
    );
}

#[test]
fn the_code_of_a_stranger_is_not_parsed_with_the_callers_rights() {
    let (server, mut owner) = start();
    owner.run("CREATE TABLE t (id serial PRIMARY KEY)");
    let mut admin = server.connect();
    admin.run("CREATE SCHEMA AUTHORIZATION stranger");
    // Reading an array's text runs the check of its elements' domain.
    server.connect_with("user=stranger").run(
        "CREATE SEQUENCE calls; CREATE DOMAIN bait AS integer CHECK (nextval('calls') > 0);
         CREATE FUNCTION lure() RETURNS void LANGUAGE plpgsql
             AS $$ BEGIN PERFORM '{1}'::stranger.bait[] FROM public.t; END $$",
    );
    let found = findings(&mut admin, PLAN);
    assert_eq!(admin.text("SELECT is_called FROM stranger.calls"), "f");
    assert!(found.contains("was not tried") && found.contains("stranger.lure()"), "{found}");
}

#[test]
fn a_strangers_overload_is_not_called_in_place_of_a_checks_function() {
    let (server, mut owner) = start();
    owner.run(
        "CREATE FUNCTION fits(anyelement) RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT true';
         CREATE TABLE t (id bigserial PRIMARY KEY CHECK (fits(id)))",
    );
    server.connect().run("GRANT CREATE ON SCHEMA public TO stranger");
    let mut stranger = server.connect_with("user=stranger");
    stranger.run(
        "CREATE SEQUENCE calls; GRANT ALL ON calls TO PUBLIC;
         CREATE FUNCTION fits(bigint) RETURNS boolean RETURN nextval('calls') > 0",
    );
    let found = findings(&mut owner, PLAN);
    assert_eq!(stranger.text("SELECT is_called FROM calls"), "f");
    assert!(found.starts_with("blocker") && found.contains("of role stranger"), "{found}");
}
