//! An update frees the extension from a user's overloads, and takes over no object of a user's.

use harness::{Config, DECOYS, bound_to_role};

use crate::installation::Installation;

const UPDATE: &str = "ALTER EXTENSION snowflake_id UPDATE";

#[test]
fn the_update_frees_a_helper_that_1_1_0_bound_to_the_owners_function() {
    let installation = Installation::of_release("1.1.0");
    let server = Config::default().stage(installation.stage()).empty().start();
    server.create_owned_database("shop").run(
        "CREATE FUNCTION concat_ws(text, bigint, bigint, oid, bigint, integer) RETURNS text
             LANGUAGE plpgsql AS $$ BEGIN RAISE 'the owner''s code ran as %', current_user; END $$;
         CREATE EXTENSION snowflake_id;
         CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_nextval())",
    );
    let import = "SELECT snowflake_time(snowflake_id_at('events', '2020-01-01Z'))";
    let superuser = || server.connect_with("dbname=shop");
    assert_eq!(superuser().fails(import).message(), "the owner's code ran as postgres");
    assert!(bound_to_role(&mut superuser(), "shop").contains("run_text"));

    installation.install_current();
    server.connect_as_owner("shop").run(UPDATE);
    assert_eq!(superuser().text(import), "2020-01-01 00:00:00+00");
    assert_eq!(bound_to_role(&mut superuser(), "shop"), "");
}

#[test]
fn no_decoy_is_run_or_bound_by_an_update() {
    for version in crate::RELEASES {
        let installation = Installation::of_release(version);
        let server = Config::default().stage(installation.stage()).empty().start();
        let mut owner = server.create_owned_database("shop");
        server.connect_with("dbname=shop").run("CREATE EXTENSION snowflake_id");
        owner.run(DECOYS);
        // An overload of ours that a user may well have written.
        owner.run("CREATE FUNCTION snowflake_time(id uuid) RETURNS timestamptz RETURN now()");

        installation.install_current();
        let mut superuser = server.connect_with("dbname=shop");
        superuser.run(UPDATE);
        owner.run("SELECT snowflake_nextval(), * FROM snowflake_status");
        assert_eq!(bound_to_role(&mut superuser, "shop"), "", "{version}");
    }
}

/// The owner of the extension can make a function of its own a member, and `CREATE OR REPLACE` would
/// leave that function the owner's to rewrite.
#[test]
fn no_routine_that_is_new_in_this_release_can_be_planted() {
    for version in crate::RELEASES {
        let installation = Installation::of_release(version);
        let server = Config::default().stage(installation.stage()).empty().start();
        let mut owner = server.create_owned_database("shop");
        let creator = if version == "1.0.0" { "postgres" } else { "shop" };
        let connect = || server.connect_with(&format!("dbname=shop user={creator}"));
        connect().run("CREATE EXTENSION snowflake_id");
        installation.install_current();

        let routines = "SELECT format('%s %s(%s) %s',
                CASE prokind WHEN 'p' THEN 'PROCEDURE' ELSE 'FUNCTION' END, proname,
                pg_get_function_identity_arguments(oid), 'RETURNS ' || pg_get_function_result(oid))
            FROM pg_proc WHERE pronamespace = 'public'::regnamespace";
        let old: Vec<String> = owner.column(routines);
        let mut new: Vec<String> = server.create_database("fresh").column(routines);
        new.retain(|routine| !old.contains(routine));
        assert!(version != "1.0.0" || new.len() > 10);
        // PL/pgSQL cannot take or return the type internal, so nobody could plant those.
        for routine in new.iter().filter(|routine| !routine.contains("internal")) {
            let name = routine.split(" RETURNS ").next().unwrap();
            owner.run(&format!("CREATE {routine} LANGUAGE plpgsql AS 'BEGIN END'"));
            let joined = owner.try_load(&format!("ALTER EXTENSION snowflake_id ADD {name}"));
            assert_eq!(joined.is_ok(), creator == "shop");
            let error = connect().fails(UPDATE);
            assert!(["42723", "55000"].contains(&error.code().code()), "{routine}: {error}");
            if joined.is_ok() {
                owner.run(&format!("ALTER EXTENSION snowflake_id DROP {name}"));
            }
            owner.run(&format!("DROP {name}"));
        }
        connect().run(UPDATE);
    }
}
