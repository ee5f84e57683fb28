//! What a role that does not own the edition can do to its generator.

use harness::{Config, Conn, Ledger, PORTABLE, Server, output};

const IN_THIRTY_YEARS: &str = "(extract(epoch FROM now() + '30 years') * 1000)::bigint";

fn create_app(server: &Server) -> Conn {
    server.connect().run("CREATE ROLE app LOGIN");
    server.connect_with("user=app dbname=shop")
}

fn grant_all_by_default(owner: &mut Conn) {
    for kind in ["SEQUENCES", "FUNCTIONS", "TABLES", "SCHEMAS"] {
        owner.run(&format!("ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO app"));
    }
}

/// The role draws well-dated IDs of worker 1 before and after it has tried each way to steer.
#[track_caller]
fn assert_cannot_steer(app: &mut Conn) {
    let mut ledger = Ledger::default();
    ledger.draw(app, 3);
    for sql in [
        "SELECT snowflake_configure(2)",
        "SELECT snowflake_accept_clock()",
        "SELECT snowflake_accept_clock(true)",
        "SELECT snowflake_accept_worker_id()",
        "CALL snowflake_use_extension()",
        "SELECT setval('_snowflake.latest_slot', 2000000)",
        "SELECT nextval('_snowflake.identity')",
        "SELECT nextval('_snowflake.gap_end')",
        "SELECT _snowflake.write_identity(4611686018427387906, 5)",
        "SELECT _snowflake.raise_floor(4000000000000)",
        "SELECT _snowflake.raise_reservation(4000000000000)",
        "INSERT INTO _snowflake.restored VALUES (4000000000000)",
        "SELECT _snowflake.lock_generator()",
        "REFRESH MATERIALIZED VIEW _snowflake.origin",
        "CREATE FUNCTION _snowflake.preset(varchar) RETURNS int RETURN 1",
    ] {
        assert_eq!(app.fails(sql).code().code(), "42501", "{sql}");
    }
    _ = app.try_load(&format!("SELECT setval('snowflake_reservation', {IN_THIRTY_YEARS})"));
    assert_eq!(app.status("ready, lead"), "t|00:00:00");
    ledger.draw_well_dated(app);
    assert_eq!(ledger.last >> 12 & 31, 1);
    assert_eq!(app.text("SELECT snowflake_serial() = lastval()"), "t");
}

#[test]
fn default_privileges_let_no_role_steer_the_generator() {
    let server = Config::bare().start();
    let mut owner = server.create_owned_database("shop");
    let mut app = create_app(&server);
    grant_all_by_default(&mut owner);
    owner.load_portable();
    owner.run("SELECT snowflake_configure(1)");
    assert_cannot_steer(&mut app);
}

#[test]
fn a_grant_of_everything_in_the_schema_lets_no_role_steer_the_generator() {
    let server = Config::bare().start();
    let mut owner = server.create_portable_database("shop");
    let mut app = create_app(&server);
    for kind in ["SEQUENCES", "ROUTINES", "TABLES"] {
        owner.run(&format!("GRANT ALL ON ALL {kind} IN SCHEMA public TO app"));
    }
    app.run(&format!("SELECT setval('snowflake_reservation', {IN_THIRTY_YEARS})"));
    // Neither of these may turn that value into one that counts.
    owner.load_portable();
    owner.run("SELECT snowflake_configure(1)");
    Ledger::default().draw_well_dated(&mut app);
    app.refuses("SELECT snowflake_configure(2)", "42501", "Only shop");
    assert_cannot_steer(&mut app);

    owner.run("GRANT ALL ON ALL SEQUENCES IN SCHEMA _snowflake TO app");
    assert!(owner.status("reason").starts_with("other roles may write"));
    owner.load_portable();
    assert_cannot_steer(&mut app);
}

#[test]
fn a_dump_restored_under_default_privileges_lets_no_role_steer_the_generator() {
    let source = Config::bare().start();
    source.create_portable_database("shop").next_id();
    let dump = source.dir().join("dump");
    output(source.tool_as_owner("pg_dump", "shop").args(["-Fc", "-f"]).arg(&dump));

    let target = Config::bare().start();
    let mut owner = target.create_owned_database("shop");
    let mut app = create_app(&target);
    grant_all_by_default(&mut owner);
    output(target.tool_as_owner("pg_restore", "shop").args(["-j2", "-d", "shop"]).arg(&dump));
    let was_granted = "SELECT has_sequence_privilege('snowflake_reservation', 'UPDATE')";
    assert!(app.one::<bool>(was_granted));
    assert_cannot_steer(&mut app);
}

#[test]
fn a_reservation_counts_only_if_no_other_role_can_have_set_it() {
    let server = Config::bare().start();
    let mut owner = server.create_owned_database("shop");
    create_app(&server);
    owner.load_portable();
    // What a dump of 1.0.0 does, if its source had granted the sequence.
    owner.run(&format!(
        "SELECT setval('snowflake_reservation', {IN_THIRTY_YEARS});
         GRANT ALL ON snowflake_reservation TO app"
    ));
    owner.refuses("SELECT snowflake_configure(1)", "55000", "other roles may set it");
    owner.run("REVOKE ALL ON snowflake_reservation FROM app; SELECT snowflake_configure(1)");
    let years_ahead =
        "SELECT extract(year FROM age(snowflake_time(snowflake_id()) + '1 day', now()))";
    assert_eq!(owner.text(years_ahead), "30");
}

#[test]
fn a_value_that_a_role_left_in_the_reservation_needs_the_owners_word() {
    let server = Config::bare().start();
    let mut owner = server.create_portable_database("shop");
    let mut app = create_app(&server);
    let set = format!("SELECT setval('snowflake_reservation', {IN_THIRTY_YEARS})");
    for (rewind, is_ahead) in [(true, false), (false, true)] {
        owner.run("GRANT ALL ON snowflake_reservation TO app");
        app.run(&set);
        owner.run("REVOKE UPDATE, USAGE ON snowflake_reservation FROM app");
        for call in ["SELECT snowflake_nextval()", "SELECT snowflake_id('js53')"] {
            app.refuses(call, "55000", "far ahead of the clock");
        }
        assert_eq!(app.status("ready, lead"), "f|00:00:00");
        owner.run(&format!("SELECT snowflake_accept_clock({rewind})"));
        assert_eq!(
            app.one::<bool>("SELECT snowflake_time(snowflake_id()) > now() + '29 years'"),
            is_ahead
        );
    }
}

#[test]
fn a_change_of_owners_gives_no_power_and_shows_in_the_status() {
    let server = Config::bare().start();
    server.create_portable_database("shop");
    let (mut app, mut superuser) = (create_app(&server), server.connect_with("dbname=shop"));
    superuser.run("ALTER SEQUENCE snowflake_reservation OWNER TO app");
    assert_cannot_steer(&mut app);
    superuser.run("ALTER VIEW _snowflake.generator OWNER TO app");
    assert!(app.status("ready, reason").starts_with("f|the view and the sequences"));
}

#[test]
fn a_restore_in_two_parts_gives_no_id_while_default_privileges_leave_it_open() {
    let source = Config::bare().start();
    let last = source.create_portable_database("shop").next_id();
    let target = Config::bare().start();
    let mut owner = target.create_owned_database("shop");
    let mut app = create_app(&target);
    grant_all_by_default(&mut owner);
    for part in ["--schema-only", "--data-only"] {
        let dump = source.dir().join("dump");
        output(source.tool_as_owner("pg_dump", "shop").args([part, "-f"]).arg(&dump));
        output(
            target.tool_as_owner("psql", "shop").args(["-v", "ON_ERROR_STOP=1", "-f"]).arg(&dump),
        );
    }
    app.refuses("SELECT snowflake_nextval()", "55000", "open to other roles");
    assert_eq!(app.status("ready"), "f");
    owner.run("SELECT snowflake_accept_worker_id()");
    assert!(app.next_id() > last);
    assert_cannot_steer(&mut app);
}

#[test]
fn other_roles_draw_ids_after_a_restore_without_grants() {
    let server = Config::bare().start();
    let last = server.create_portable_database("source").next_id();
    let dump = server.dir().join("dump");
    output(server.tool_as_owner("pg_dump", "source").args(["-Fc", "-f"]).arg(&dump));
    let mut owner = server.create_owned_database("shop");
    output(server.tool_as_owner("pg_restore", "shop").args(["-1Ox", "-d", "shop"]).arg(&dump));
    let mut app = create_app(&server);
    assert!(app.next_id() > last);
    assert_cannot_steer(&mut app);

    // A reader of the status does not keep the copy from getting its own number.
    app.run("BEGIN; TABLE snowflake_status");
    owner.run("SELECT snowflake_configure(8)");
    assert_eq!(owner.next_id() >> 12 & 31, 8);
    app.run("COMMIT");
    owner.run("SELECT snowflake_accept_worker_id(); REFRESH MATERIALIZED VIEW CONCURRENTLY _snowflake.origin");
    assert_eq!(app.status("ready, reason"), "t|");
}

#[test]
fn a_service_that_refuses_the_functions_on_its_log_still_gives_ids() {
    let server = Config::bare().start();
    let mut owner = server.create_owned_database("shop");
    let revoke = "REVOKE ALL ON FUNCTION pg_current_wal_lsn, pg_control_system FROM PUBLIC";
    server.connect_with("dbname=shop").run(revoke);
    owner.load_portable();
    owner.run("SELECT snowflake_configure(1)");
    assert_eq!(owner.status("ready, reason"), "t|");
    Ledger::default().draw_well_dated(&mut owner);
}

#[test]
fn a_reservation_that_the_extension_refuses_does_not_move_in() {
    let server = Config::default().empty().start();
    let mut owner = server.create_owned_database("shop");
    owner.run("CREATE EXTENSION snowflake_id; SET snowflake_portable.replace_extension = on");
    owner.run(&format!("INSERT INTO _snowflake.restored VALUES ({IN_THIRTY_YEARS})"));
    assert!(owner.try_load(&PORTABLE).unwrap_err().message().contains("far ahead of the clock"));
}

#[test]
fn a_load_is_refused_while_another_role_has_an_overload_among_the_helpers() {
    let server = Config::bare().start();
    let mut owner = server.create_portable_database("shop");
    let mut app = create_app(&server);
    owner.run("GRANT CREATE ON SCHEMA _snowflake TO app");
    let overload = "FUNCTION _snowflake.mask(bigint)";
    app.run(&format!("CREATE {overload} RETURNS bigint RETURN 0"));
    let error = owner.try_load(&PORTABLE).unwrap_err();
    assert!(error.detail().unwrap().contains("_snowflake.mask(bigint)"), "{error}");
    owner.run(&format!("DROP {overload}"));
    owner.load_portable();
    assert_cannot_steer(&mut app);
}

#[test]
fn no_lock_that_needs_no_right_stalls_a_call() {
    let server = Config::bare().start();
    let mut owner = server.create_portable_database("shop");
    let mut app = create_app(&server);
    app.run(
        "BEGIN ISOLATION LEVEL REPEATABLE READ;
         SELECT pg_advisory_lock(8317708060515524971), snowflake_nextval(), snowflake_serial('js53');
         TABLE snowflake_status;
         DO $$ DECLARE name regclass; BEGIN
             FOR name IN SELECT oid FROM pg_class
                 WHERE relnamespace = '_snowflake'::regnamespace AND relkind IN ('r', 'S', 'v', 'm')
             LOOP EXECUTE 'TABLE ' || name; END LOOP;
         END $$",
    );
    // A lock that ANALYZE takes lasts until the end of the transaction.
    let mut analyzer = server.connect_as_owner("shop");
    analyzer.run("BEGIN; ANALYZE");
    owner.run("SET lock_timeout = '1ms'; SELECT snowflake_nextval(), snowflake_nextval('js53')");
}

#[test]
fn a_call_sends_its_client_nothing_while_it_holds_the_lock() {
    let server = Config::bare().start();
    server.create_portable_database("shop");
    // A client that did not read these plans would stop the server's process in the middle of the call.
    let sql = "SET client_min_messages = log; SET debug_print_parse = on;
        SELECT snowflake_nextval(), snowflake_nextval('js53')";
    let mut psql = server.tool_as_owner("psql", "shop");
    let calls = sql.split(';').flat_map(|statement| ["-c", statement]);
    let messages = String::from_utf8(psql.args(calls).output().unwrap().stderr).unwrap();
    assert!(messages.contains("parse tree"));
    assert!(!messages.contains("latest_slot"));
}

#[test]
fn made_up_fields_move_the_generator_neither_back_nor_far_ahead() {
    let server = Config::bare().start();
    server.create_portable_database("shop");
    let (mut app, mut ledger) = (create_app(&server), Ledger::default());
    ledger.draw(&mut app, 3);
    // A call with such a slot would wait, and keep the lead that it saw before a rewind.
    app.run("SET statement_timeout = '10s'");
    for (sequence_bits, unit, starts) in [
        ("12", "-1000", "0"),
        ("0", "86400000000", "0"),
        ("-20", "1000", "0"),
        ("NULL", "1", "0"),
        ("12", "1", "-9000000000000000"),
    ] {
        let fields =
            format!("41, 22, 5, 17, 5, 12, {sequence_bits}, 0, {unit}, {starts}, 4000000000000");
        app.refuses(&format!("SELECT _snowflake.draw(({fields}))"), "55000", "not a checked one");
        ledger.draw_well_dated(&mut app);
    }
}
