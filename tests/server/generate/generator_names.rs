//! `snowflake_id` and `snowflake_serial`: the generator of `snowflake_nextval` under other names.

use std::thread;

use harness::{Config, Conn, Ledger, Server, Stop, output};

const GENERATORS: [&str; 3] = ["snowflake_nextval", "snowflake_id", "snowflake_serial"];

/// A server on which the role `app` has been granted nothing but a schema for its tables.
fn with_an_application(default_privileges: &str) -> (Server, Conn) {
    let server = Config::default().empty().start();
    server.connect().run(&format!(
        "CREATE ROLE app LOGIN;
         CREATE SCHEMA app AUTHORIZATION app;
         {default_privileges};
         CREATE EXTENSION snowflake_id"
    ));
    let app = server.connect_with("user=app");
    (server, app)
}

#[track_caller]
fn assert_lastval_follows(conn: &mut Conn) -> i64 {
    let id = conn.one("SELECT snowflake_serial()");
    assert_eq!(conn.one::<i64>("SELECT lastval()"), id);
    id
}

fn default_of(conn: &mut Conn, table: &str) -> String {
    conn.text(&format!(
        "SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = '{table}'::regclass"
    ))
}

#[test]
fn all_three_names_share_one_generator_and_need_no_grant() {
    let (_server, mut app) =
        with_an_application("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC");
    for layout in ["", "'js53'"] {
        let calls = GENERATORS.map(|name| format!("{name}({layout})")).join(", ");
        let ids: Vec<i64> =
            app.column(&format!("SELECT unnest(ARRAY[{calls}]) FROM generate_series(1, 500)"));
        let last = Ledger::default().note(ids);
        assert_eq!(last < 1 << 53, !layout.is_empty());
        assert_eq!(app.text("SELECT lastval(), snowflake_lastval()"), format!("{last}|{last}"));
    }
    assert_eq!(app.text("SELECT snowflake_id(NULL), snowflake_serial(NULL)"), "|");
}

#[test]
fn lastval_finds_the_new_row_only_with_snowflake_serial() {
    let (_server, mut app) = with_an_application("");
    app.run(
        "CREATE TABLE visits (id serial PRIMARY KEY);
         CREATE TABLE invoices (id serial PRIMARY KEY, payer text);
         INSERT INTO invoices (payer) VALUES ('old');
         ALTER TABLE invoices ALTER id TYPE bigint, ALTER id SET DEFAULT snowflake_id()",
    );
    let insert = "INSERT INTO visits DEFAULT VALUES;
                  INSERT INTO invoices (payer) VALUES ('new');
                  SELECT payer FROM invoices WHERE id = lastval()";
    assert_eq!(app.text(insert), "old");
    app.run("ALTER TABLE invoices ALTER id SET DEFAULT snowflake_serial()");
    assert_eq!(app.text(insert), "new");

    // As with a serial, the latest draw from any sequence wins, and a rollback changes nothing.
    assert_eq!(app.text("INSERT INTO visits DEFAULT VALUES; SELECT lastval()"), "3");
    let drawn = app.text("BEGIN; SELECT snowflake_serial(); ROLLBACK");
    assert_eq!(app.text("SELECT lastval()"), drawn);
    app.run("DISCARD ALL");
    assert_eq!(app.fails("SELECT lastval()").code().code(), "55000");
    assert_lastval_follows(&mut app);
}

#[test]
fn each_of_many_clients_reads_its_own_id_from_lastval() {
    let (server, mut app) = with_an_application("");
    app.run("CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_serial())");

    let mut other = server.connect_with("user=app");
    let ours = assert_lastval_follows(&mut app);
    let theirs = assert_lastval_follows(&mut other);
    assert_eq!(app.one::<i64>("SELECT last_value FROM _snowflake.lastval"), theirs);
    assert_eq!(app.one::<i64>("SELECT lastval()"), ours);

    let client = || {
        let mut conn = server.connect_with("user=app");
        for _ in 0..200 {
            let id = conn.text("INSERT INTO orders DEFAULT VALUES RETURNING id");
            assert_eq!(conn.text("SELECT lastval()"), id);
        }
        let agree =
            "SELECT bool_and(snowflake_serial() = lastval()) FROM generate_series(1, 20000)";
        assert!(conn.one::<bool>(agree));
    };
    thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(client)));
    assert_eq!(app.one::<i64>("SELECT count(*) FROM orders"), 1600);
}

#[test]
fn a_read_only_transaction_refuses_only_snowflake_serial_and_a_standby_refuses_all() {
    let (server, mut app) = with_an_application("");
    app.run("SET default_transaction_read_only = on");
    assert!(app.next_id() < app.one("SELECT snowflake_id()"));
    app.refuses("SELECT snowflake_serial()", "25006", "Call snowflake_id()");

    let standby = Config::default().start_standby_of(&server);
    let mut conn = standby.connect_with("user=app");
    for name in GENERATORS {
        conn.refuses(&format!("SELECT {name}()"), "25006", "standby");
    }
    // Monitoring reads this view, and a standby cannot read an unlogged sequence.
    conn.run("TABLE pg_sequences");
    output(standby.tool("pg_dump").args(["--username", "app"]));
    standby.promote();
    assert_lastval_follows(&mut conn);
}

#[test]
fn an_application_can_neither_draw_from_the_sequence_behind_lastval_nor_change_it() {
    let (_server, mut app) =
        with_an_application("ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO app, PUBLIC");
    assert_lastval_follows(&mut app);
    for sql in [
        "SELECT nextval('_snowflake.lastval')",
        "SELECT snowflake_serial(), nextval('_snowflake.lastval')",
        "SELECT setval('_snowflake.lastval', 1)",
        "ALTER SEQUENCE _snowflake.lastval MAXVALUE 10",
        "DROP SEQUENCE _snowflake.lastval",
    ] {
        assert_eq!(app.fails(sql).code().code(), "42501", "{sql}");
    }
    assert_eq!(app.text("SELECT snowflake_serial() > 0, current_user"), "t|app");

    // A sequence of the same name that comes first on the search path is left alone.
    app.run("CREATE SEQUENCE lastval; CREATE TEMPORARY SEQUENCE lastval");
    assert_lastval_follows(&mut app);
    assert_eq!(app.text("SELECT nextval('app.lastval'), nextval('pg_temp.lastval')"), "1|1");
}

#[test]
fn no_state_of_the_sequence_behind_lastval_makes_an_id_wrong() {
    let (mut server, mut app) = with_an_application("");
    let (mut admin, mut ledger) = (server.connect(), Ledger::default());
    for change in [
        "SELECT setval('_snowflake.lastval', 9223372036854775807)",
        "ALTER SEQUENCE _snowflake.lastval RESTART CACHE 100",
        "CREATE ROLE first; CREATE ROLE second; ALTER SEQUENCE _snowflake.lastval OWNER TO first",
        "ALTER SEQUENCE _snowflake.lastval OWNER TO second",
    ] {
        admin.run(change);
        ledger.note([assert_lastval_follows(&mut app), assert_lastval_follows(&mut app)]);
        ledger.draw_well_dated(&mut app);
    }

    // This error arises while the call has the rights of the sequence's owner.
    admin.run("ALTER SEQUENCE _snowflake.lastval RESTART MAXVALUE 10");
    assert_eq!(app.fails("SELECT snowflake_serial()").code().code(), "22003");
    let caught = "DO $$ BEGIN PERFORM snowflake_serial();
                  EXCEPTION WHEN OTHERS THEN RAISE 'still %', current_user; END $$";
    assert_eq!(app.fails(caught).message(), "still app");
    assert_eq!(app.text("SELECT current_user"), "app");

    admin.run("ALTER SEQUENCE _snowflake.lastval NO MAXVALUE");
    admin.run("ALTER SEQUENCE _snowflake.lastval RENAME TO moved");
    app.refuses("SELECT snowflake_serial()", "55000", "is missing");
    admin.run("ALTER SEQUENCE _snowflake.moved RENAME TO lastval");

    server.restart(Stop::Immediate);
    ledger.note([assert_lastval_follows(&mut server.connect_with("user=app"))]);
}

#[test]
fn a_call_that_has_waited_for_the_sequence_behind_lastval_sees_its_new_owner() {
    let (server, mut app) = with_an_application("");
    let mut admin = server.connect();
    admin.run(
        "CREATE ROLE first; CREATE ROLE second; ALTER SEQUENCE _snowflake.lastval OWNER TO first",
    );
    let waits = format!("SELECT cardinality(pg_blocking_pids({})) > 0", app.pid());
    admin.run("BEGIN");
    assert_lastval_follows(&mut app);
    admin.run("ALTER SEQUENCE _snowflake.lastval OWNER TO second");
    std::thread::scope(|scope| {
        scope.spawn(|| assert_lastval_follows(&mut app));
        harness::eventually("the call waits", || admin.one(&waits));
        admin.run("COMMIT");
    });
}

#[test]
fn the_procedures_and_time_queries_know_each_generator_and_keep_it() {
    let server = Server::start();
    let mut conn = server.connect();
    for name in GENERATORS {
        let default = format!("{name}('js53'::snowflake_layout)");
        conn.run(&format!(
            "CREATE TABLE orders (id int PRIMARY KEY DEFAULT {default}, at timestamptz);
             INSERT INTO orders VALUES (1, date_trunc('second', now()) - interval '1 day');
             CREATE TABLE events (id bigint PRIMARY KEY DEFAULT {default}) PARTITION BY RANGE (id)"
        ));
        conn.refuses("CALL snowflake_adopt('orders', layout => 'twitter')", "22023", "js53");
        conn.run("CALL snowflake_adopt('orders')");
        conn.run("CALL snowflake_rekey('orders', 'at')");
        assert!(conn.one::<bool>("SELECT snowflake_time(id, 'js53') = at FROM orders"), "{name}");
        assert_eq!(default_of(&mut conn, "orders"), default);

        conn.run("CALL snowflake_maintain_partitions('events', 'day')");
        conn.run("INSERT INTO events DEFAULT VALUES; INSERT INTO orders DEFAULT VALUES");
        assert_eq!(default_of(&mut conn, "events"), default);

        let recent = "FROM orders WHERE snowflake_time(id, 'js53') > now() - interval '1 hour'";
        assert_eq!(conn.one::<i64>(&format!("SELECT count(*) {recent}")), 1);
        let plan = conn.text(&format!("SET enable_seqscan = off; EXPLAIN SELECT id {recent}"));
        assert!(plan.contains("Index Cond"), "{plan}");
        conn.run("RESET ALL; DROP TABLE orders, events");
    }
}

#[test]
fn snowflake_try_from_text_gives_null_wherever_snowflake_from_text_refuses_the_text() {
    let (_server, mut app) = with_an_application("");
    let good = "SELECT snowflake_try_from_text(' 1asd-13xh-1f8oo '),
                       snowflake_try_from_text('1ptWyK4WgZU', 'Base62')";
    assert_eq!(app.text(good), "1541815603606036480|1541815603606036480");
    for text in [
        "''",
        "'favicon.ico'",
        "'1ASD13XH1F80'",
        "'1ASD13XH1F80é'",
        "'-1ASD13XH1F800'",
        "'8000000000000'",
        "'zzzzzzzzzzz', 'base62'",
        "repeat('1', 1000000)",
    ] {
        app.refuses(&format!("SELECT snowflake_from_text({text})"), "22P02", "invalid");
        assert!(app.one::<bool>(&format!("SELECT snowflake_try_from_text({text}) IS NULL")));
    }
    app.refuses("SELECT snowflake_try_from_text('1', 'base64')", "22023", "unknown alphabet");
}
