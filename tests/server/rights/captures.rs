//! No name in our SQL can be taken by another role's function, operator, type or table.

use harness::{Config, Conn, DECOYS, PORTABLE, Server, bound_to_role};

const OPEN_NAMES: &str = include_str!("captures.sql");

/// An owned database for each edition, with the statement that installs it.
fn editions(server: &Server) -> [(&'static str, Conn, &'static str); 2] {
    [("extension", "CREATE EXTENSION snowflake_id"), ("portable", PORTABLE.as_str())]
        .map(|(name, install)| (name, server.create_owned_database(name), install))
}

#[test]
fn every_name_that_is_bound_at_the_install_is_looked_up_in_pg_catalog_alone() {
    let server = Config::default().empty().start();
    for (name, mut owner, install) in editions(&server) {
        server.connect_with(&format!("dbname={name}")).run(
            "CREATE TABLE paths (path text); GRANT ALL ON paths TO PUBLIC;
             CREATE FUNCTION note_path() RETURNS event_trigger LANGUAGE plpgsql
                 AS $$ BEGIN INSERT INTO public.paths VALUES (current_setting('search_path')); END $$;
             CREATE EVENT TRIGGER note_path ON ddl_command_start
                 WHEN TAG IN ('CREATE FUNCTION', 'CREATE PROCEDURE', 'CREATE VIEW', 'CREATE TABLE',
                     'CREATE TYPE', 'CREATE DOMAIN', 'CREATE TRIGGER', 'CREATE OPERATOR', 'GRANT')
                 EXECUTE FUNCTION note_path()",
        );
        owner.try_load(install).unwrap();
        let paths = owner.text("SELECT path, count(*) > 200 FROM paths GROUP BY path");
        assert_eq!(paths, "pg_catalog, pg_temp|t", "{name}");
    }
}

#[test]
fn no_decoy_is_run_or_bound_by_the_install() {
    let server = Config::default().empty().start();
    for (name, mut owner, install) in editions(&server) {
        owner.run(DECOYS);
        assert_eq!(owner.fails("SELECT format('%s', 'x'::text)").message(), "a decoy ran");
        owner.try_load(install).unwrap();
        if name == "portable" {
            owner.run("SELECT snowflake_configure(1)");
        }
        owner.run(
            "CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_nextval());
             INSERT INTO events DEFAULT VALUES; TABLE snowflake_status",
        );
        let mut superuser = server.connect_with(&format!("dbname={name}"));
        let import = "SELECT snowflake_time(snowflake_id_at('events', '2020-01-01Z'))";
        assert_eq!(superuser.text(import), "2020-01-01 00:00:00+00");
        assert_eq!(bound_to_role(&mut superuser, name), "", "{name}");
    }
}

#[test]
fn no_object_of_the_owners_is_taken_for_one_of_ours() {
    let server = Config::default().empty().start();
    for (name, mut owner, install) in editions(&server) {
        for (object, sql_state) in [
            ("CREATE SCHEMA _snowflake", "42P06"),
            ("CREATE VIEW snowflake_status AS SELECT 1", "42P07"),
            ("CREATE SEQUENCE snowflake_reservation", "42P07"),
            ("CREATE DOMAIN snowflake_layout AS text", "42710"),
            ("CREATE FUNCTION snowflake_nextval() RETURNS bigint RETURN 1", "42723"),
        ] {
            let error = owner.try_load(&format!("{object}; {install}")).unwrap_err();
            assert_eq!(error.code().code(), sql_state, "{name}: {object}");
        }
    }
}

#[test]
fn no_body_has_a_name_that_is_looked_up_where_a_user_can_create() {
    let server = Config::default().empty().start();
    for (name, mut owner, install) in editions(&server) {
        owner.run("CREATE SCHEMA home; SET search_path = home");
        owner.try_load(install).unwrap();
        if name == "portable" {
            owner.run("SELECT snowflake_configure(1)");
        }
        // A migration writes functions of its own.
        owner.run(
            "CREATE TABLE carts (id uuid PRIMARY KEY, at timestamptz);
             CREATE TABLE labels (id text PRIMARY KEY)",
        );
        for arguments in ["'carts', time_column => 'at'", "'labels'"] {
            owner.run_plan(&format!("snowflake_online_plan({arguments}) WHERE phase = 'prepare'"));
        }
        assert_eq!(owner.text(OPEN_NAMES), "", "{name}");
    }
}

#[test]
fn the_check_of_bodies_finds_each_kind_of_open_name() {
    let server = Config::default().empty().start();
    let mut conn = server.connect();
    let pinned = "SET search_path = pg_catalog, pg_temp";
    for (clause, body, found) in [
        ("", "BEGIN PERFORM lower('A'); END", "function|lower"),
        ("", "BEGIN PERFORM 1 + 1; END", "operator|+"),
        ("", "BEGIN PERFORM nullif(1, 2); END", "operator|nullif"),
        ("", "BEGIN PERFORM 1 IN (2); END", "operator|IN ("),
        ("", "BEGIN PERFORM 1::text; END", "type|text"),
        ("", "DECLARE a bigint; b CONSTANT regclass := 1; BEGIN END", "type|regclass"),
        ("", "BEGIN PERFORM FROM pg_class; END", "table|pg_class"),
        ("SET search_path = pg_catalog", "BEGIN END", "path|pg_catalog"),
        (pinned, "BEGIN PERFORM home.snowflake_time(1); END", "public routine|snowflake_time"),
        (pinned, "BEGIN EXECUTE format('%I.snowflake_id(%L)'); END", "public routine|snowflake_id"),
        (
            pinned,
            "BEGIN PERFORM abs(1), set_config('search_path', 'a', true); PERFORM sqrt(1); END",
            "function|sqrt",
        ),
    ] {
        conn.run(&format!(
            "CREATE OR REPLACE PROCEDURE p() LANGUAGE plpgsql {clause} AS $${body}$$"
        ));
        assert_eq!(conn.text(OPEN_NAMES), format!("p()|{found}"));
    }
}
