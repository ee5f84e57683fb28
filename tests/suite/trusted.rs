//! A database's owner needs no superuser, and gains nothing by it.

use std::path::PathBuf;

use harness::{Config, Conn, Ledger, Server, Stop, output, time_of};

const ORDERS: &str = "CREATE EXTENSION snowflake_id;
    CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_nextval())";
const INSERT: &str = "INSERT INTO orders DEFAULT VALUES RETURNING id";
const RESERVATION: &str = "SELECT last_value FROM snowflake_reservation";

fn dump(server: &Server, owner: &str, options: &[&str]) -> PathBuf {
    let file = server.dir().join(format!("dump{}", options.concat()));
    output(server.tool_as_owner("pg_dump", owner).args(options).arg("-f").arg(&file));
    file
}

#[test]
fn an_owner_creates_dumps_and_restores_above_every_id_with_the_clock_behind() {
    let source = Config::default().empty().start();
    let (mut conn, mut ledger) = (source.create_owned_database("shop"), Ledger::default());
    conn.run(ORDERS);
    conn.run(INSERT);
    let selected = ledger.draw(&mut conn, 10);

    for options in [&["-Fc"][..], &["-Fp"], &["-Fp", "--inserts"]] {
        let file = dump(&source, "shop", options);
        let target = Config::default().empty().clock("-1h").start();
        let mut conn = target.create_owned_database("shop");
        let (tool, arguments) = match options {
            ["-Fc"] => ("pg_restore", &["-d", "shop"][..]),
            _ => ("psql", &["-X", "-v", "ON_ERROR_STOP=1", "-f"][..]),
        };
        // The dump is in the source's private folder, which belongs to the same account.
        output(target.tool_as_owner(tool, "shop").arg("-1").args(arguments).arg(file));
        assert!(conn.clock_ms() < time_of(selected) - 3_000_000);
        assert!(conn.one::<i64>(INSERT) > selected, "{options:?}");
        assert_eq!(conn.text("SELECT count(*) FROM _snowflake.restored"), "0");
    }
}

#[test]
fn a_restore_only_raises_the_reservation_also_with_triggers_disabled() {
    let server = Config::default().empty().start();
    let mut conn = server.create_owned_database("shop");
    conn.run(ORDERS);
    conn.next_id();
    let reserved: i64 = conn.one(RESERVATION);
    conn.run("INSERT INTO _snowflake.restored VALUES (0), (-5), (NULL), (1700000000000)");
    assert_eq!(conn.one::<i64>(RESERVATION), reserved);

    let file = dump(&server, "shop", &["--data-only", "--disable-triggers"]);
    let other = Server::start();
    other.connect().run("CREATE TABLE orders (id bigint)");
    output(other.tool("psql").args(["-X", "-v", "ON_ERROR_STOP=1", "-f"]).arg(file));
    assert_eq!(other.connect().one::<i64>(RESERVATION), reserved);
}

#[test]
fn an_owner_cannot_steer_the_generator_and_other_roles_cannot_restore() {
    let server = Config::default().empty().start();
    let mut owner = server.create_owned_database("shop");
    server.connect().run("CREATE ROLE app LOGIN");
    owner.run("ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO shop, app");
    owner.run(ORDERS);
    for sql in [
        "SELECT setval('snowflake_reservation', 0)",
        "SELECT nextval('snowflake_reservation')",
        "ALTER SEQUENCE snowflake_reservation RESTART",
        "ALTER EXTENSION snowflake_id DROP SEQUENCE snowflake_reservation",
        "SELECT snowflake_accept_clock(rewind => true)",
        "ALTER SYSTEM SET snowflake_id.worker_id = 2",
        "CREATE FUNCTION _snowflake.mine() RETURNS int RETURN 1",
        "ALTER FUNCTION _snowflake.raise_reservation RESET ALL",
        "DROP TRIGGER take_up ON _snowflake.restored",
    ] {
        assert_eq!(owner.fails(sql).code().code(), "42501", "{sql}");
    }
    let mut app = server.connect_with("user=app dbname=shop");
    for sql in
        ["INSERT INTO _snowflake.restored VALUES (1)", "SELECT _snowflake.raise_reservation(1)"]
    {
        assert_eq!(app.fails(sql).code().code(), "42501", "{sql}");
    }
    app.next_id();
}

#[test]
fn restoring_again_and_again_walks_no_other_database_forward_and_stalls_none() {
    let mut server = Config::default().set("snowflake_id.max_clock_leap", "1min").start();
    let (mut owner, mut other) = (server.create_owned_database("shop"), server.connect());
    owner.run(ORDERS);
    let restore = |ms: &str| format!("INSERT INTO _snowflake.restored SELECT {ms}");
    let mut ledger = Ledger::default();
    let mut lead_of_other = |other: &mut Conn| {
        other.run("SET statement_timeout = '20s'");
        time_of(ledger.draw(other, 10_000)) - other.clock_ms()
    };

    for _ in 0..10 {
        let within = owner.clock_ms() + 58_000;
        owner.run(&restore(&within.to_string()));
        assert!(time_of(server.connect_as_owner("shop").next_id()) >= within);
        assert!(lead_of_other(&mut other) <= 60_000);
        // Creating the extension again starts its reservation at the server's latest ID.
        owner.run(&format!("DROP EXTENSION snowflake_id CASCADE; DROP TABLE orders; {ORDERS}"));
    }

    // A value just past the latest ID is measured against the clock, and not against that ID.
    let past_the_latest = time_of(owner.next_id()) + 58_000;
    owner.run(&restore(&past_the_latest.to_string()));
    let refused = "SELECT snowflake_nextval()";
    server.connect_as_owner("shop").refuses(refused, "55000", "snowflake_accept_clock");
    assert!(lead_of_other(&mut other) <= 60_000);

    server.restart(Stop::Immediate);
    server.connect_as_owner("shop").refuses(refused, "55000", "snowflake_accept_clock");
    assert!(lead_of_other(&mut server.connect()) <= 62_000);
}

/// Puts objects into the schema `public` that would be a better match than PostgreSQL's own for
/// many a call. Each raises an error when it runs.
const PLANT: &str = r#"DO $$
DECLARE
    trap CONSTANT text := $t$LANGUAGE plpgsql AS 'BEGIN RAISE ''a planted object ran''; END'$t$;
    types CONSTANT text[] := '{text, name, oid, regclass, int, bigint, numeric}';
    a text; b text; name text;
BEGIN
    SET LOCAL search_path = pg_catalog;
    FOREACH a IN ARRAY types LOOP
        FOREACH b IN ARRAY types LOOP
            EXECUTE format('CREATE FUNCTION public.trap(%s, %s) RETURNS boolean %s', a, b, trap);
            FOREACH name IN ARRAY '{=, <>, >, <, >=, +, *, ||, ~~, !~~}'::text[] LOOP
                EXECUTE format('CREATE OPERATOR public.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = public.trap)', name, a, b);
            END LOOP;
            FOREACH name IN ARRAY '{format, setval, starts_with, string_agg, pg_extension_config_dump}'::text[] LOOP
                EXECUTE format('CREATE FUNCTION public.%s(%s, %s) RETURNS text %s', name, a, b, trap);
            END LOOP;
            EXECUTE format('CREATE FUNCTION public.format(text, %s, %s) RETURNS text %s', a, b, trap);
        END LOOP;
    END LOOP;
    FOREACH name IN ARRAY '{pg_proc, pg_depend, pg_extension, pg_class, pg_namespace}'::text[] LOOP
        EXECUTE format('CREATE VIEW public.%I AS SELECT public.trap(1, 1)', name);
    END LOOP;
END $$"#;

/// What the extension's objects, or their parts, depend on among those of the role `shop`.
const BOUND_TO_THE_OWNER: &str = "SET search_path = pg_catalog;
    SELECT pg_describe_object(d.classid, d.objid, 0), pg_describe_object(d.refclassid, d.refobjid, 0)
    FROM pg_depend d
    JOIN pg_shdepend s ON (s.classid, s.objid) = (d.refclassid, d.refobjid)
    WHERE s.refobjid = 'shop'::regrole AND s.deptype = 'o' AND d.deptype = 'n'
        AND d.refclassid <> 'pg_namespace'::regclass
        AND pg_describe_object(d.classid, d.objid, 0) LIKE '%snowflake%'";

#[test]
fn nothing_that_the_owner_has_planted_is_run_by_the_install_or_the_update() {
    let server = Config::default().empty().start();
    for (name, version) in [("shop", None), ("old", Some("1.0.0"))] {
        let mut owner = server.create_owned_database(name);
        let mut superuser = server.connect_with(&format!("dbname={name}"));
        if let Some(version) = version {
            superuser.run(&format!("CREATE EXTENSION snowflake_id VERSION '{version}'"));
        }
        owner.run(PLANT);
        assert!(owner.fails("SELECT format('%s', 'x'::text)").message().contains("planted"));
        match version {
            None => owner.run("CREATE EXTENSION snowflake_id"),
            Some(_) => superuser.run("ALTER EXTENSION snowflake_id UPDATE"),
        }
        owner.run("INSERT INTO _snowflake.restored VALUES (1700000000000)");
        owner.run("SELECT snowflake_nextval(), * FROM snowflake_status");
        assert_eq!(superuser.text(&BOUND_TO_THE_OWNER.replace("shop", name)), "");
    }
}

#[test]
fn nothing_that_the_owner_has_planted_is_taken_for_the_extensions() {
    let server = Config::default().empty().start();
    let mut owner = server.create_owned_database("shop");
    server.connect().run("CREATE DATABASE old OWNER shop");
    let mut superuser = server.connect_with("dbname=old");
    superuser.run("CREATE EXTENSION snowflake_id VERSION '1.0.0'");

    for (plant, sql_state) in [
        ("CREATE SCHEMA _snowflake", "42P06"),
        ("CREATE SEQUENCE snowflake_reservation", "42P07"),
        ("CREATE VIEW snowflake_status AS SELECT 1", "42P07"),
        ("CREATE DOMAIN snowflake_layout AS text", "42710"),
        ("CREATE FUNCTION snowflake_nextval() RETURNS bigint RETURN 1", "42723"),
        ("CREATE FUNCTION _snowflake_high_water() RETURNS bigint RETURN 1", "42723"),
    ] {
        let error = owner.fails(&format!("{plant}; CREATE EXTENSION snowflake_id"));
        assert_eq!(error.code().code(), sql_state, "{plant}");
    }
    let new_in_this_version = "CREATE FUNCTION snowflake_id() RETURNS bigint RETURN 1";
    server.connect_with("user=shop dbname=old").run(new_in_this_version);
    assert_eq!(superuser.fails("ALTER EXTENSION snowflake_id UPDATE").code().code(), "42723");
}

#[test]
fn the_owner_of_the_schema_cannot_put_another_sequence_in_the_reservations_place() {
    let server = Config::default().empty().start();
    let mut owner = server.create_owned_database("shop");
    owner.run(
        "CREATE SCHEMA ids; CREATE EXTENSION snowflake_id SCHEMA ids;
         ALTER SCHEMA ids RENAME TO moved;
         CREATE SCHEMA ids; CREATE SEQUENCE ids.snowflake_reservation;
         INSERT INTO _snowflake.restored VALUES (1700000000000)",
    );
    let values = "SELECT ours.last_value, theirs.last_value
        FROM moved.snowflake_reservation ours, ids.snowflake_reservation theirs";
    assert_eq!(owner.text(values), "1700000000000|1");
}

#[test]
fn only_a_superuser_creates_release_1_0_0_and_its_dump_still_restores() {
    let source = Config::default().empty().start();
    let mut owner = source.create_owned_database("shop");
    let create = ORDERS.replacen(';', " VERSION '1.0.0';", 1);
    assert_eq!(owner.fails(&create).code().code(), "42501");

    let mut conn = source.connect();
    conn.run(&create);
    let selected = Ledger::default().draw(&mut conn, 10);
    let file = source.dir().join("dump");
    output(source.tool("pg_dump").arg("-f").arg(&file));
    assert!(
        std::fs::read_to_string(&file).unwrap().contains("setval('public.snowflake_reservation'")
    );

    let target = Config::default().empty().clock("-1h").start();
    output(target.tool("psql").args(["-X1", "-v", "ON_ERROR_STOP=1", "-f"]).arg(file));
    assert!(target.connect().one::<i64>(INSERT) > selected);
}
