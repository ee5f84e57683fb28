//! Whatever was granted, an ordinary role can neither date IDs ahead nor make them repeat.

use std::path::PathBuf;

use harness::{Config, Conn, Ledger, Server, Stop, blocks_run_by, output, time_of};

const NEXT: &str = "SELECT snowflake_nextval()";
const AGAIN: &str = "DROP EXTENSION snowflake_id; CREATE EXTENSION snowflake_id";
const GRANT_ALL: &str = "GRANT ALL ON ALL FUNCTIONS IN SCHEMA public, _snowflake TO app;
    GRANT ALL ON ALL SEQUENCES IN SCHEMA public, _snowflake TO app;
    GRANT ALL ON ALL TABLES IN SCHEMA public, _snowflake TO app";
const SET_MAIN: &str = "SELECT setval('snowflake_reservation', $ms)";
const SET_COPY: &str = "SELECT setval('_snowflake.reservation_copy', $ms)";
const RESTORE: &str = "INSERT INTO _snowflake.restored VALUES ($ms)";
const RAISE: &str = "SELECT _snowflake.raise_reservation($ms)";

/// A server with the database `shop`, whose owner has created the extension. There `app` was granted
/// everything, and `writer` is a member of `pg_write_all_data`.
fn with_shop(config: Config) -> Server {
    let server = config.start();
    server.create_owned_database("shop").run("CREATE EXTENSION snowflake_id");
    let mut superuser = connect(&server, "postgres");
    superuser.run("CREATE ROLE app LOGIN; CREATE ROLE writer LOGIN IN ROLE pg_write_all_data");
    superuser.run(GRANT_ALL);
    server
}

fn connect(server: &Server, role: &str) -> Conn {
    server.connect_with(&format!("dbname=shop user={role}"))
}

fn dump_of_shop(server: &Server) -> PathBuf {
    let dump = server.dir().join("dump");
    output(server.tool("pg_dump").args(["-Fc", "-x", "-d", "shop", "-f"]).arg(&dump));
    dump
}

fn with_ms(sql: &str, ms: i64) -> String {
    sql.replace("$ms", &ms.to_string())
}

#[test]
fn only_a_superuser_accepts_anything_whatever_was_granted() {
    let server = with_shop(Config::default());
    let (mut app, mut superuser) = (connect(&server, "app"), connect(&server, "postgres"));
    superuser.run("SET ROLE app");
    for call in ["clock()", "clock(rewind => true)", "store()", "worker_id()"] {
        for conn in [&mut app, &mut superuser] {
            conn.refuses(&format!("SELECT snowflake_accept_{call}"), "42501", "SECURITY DEFINER");
        }
    }

    superuser.run("RESET ROLE; CREATE ROLE operator LOGIN");
    let test = "only_a_superuser_accepts_anything_whatever_was_granted";
    blocks_run_by("docs/operations.md", test).iter().for_each(|block| superuser.run(block));
    connect(&server, "operator").run("SELECT admin.accept_clock()");
    assert_eq!(app.fails("SELECT admin.accept_clock()").code().code(), "42501");
    for name in ["store", "worker_id"] {
        superuser.run(&format!(
            "CREATE FUNCTION {name}() RETURNS void SECURITY DEFINER
             BEGIN ATOMIC SELECT snowflake_accept_{name}(); END"
        ));
    }
    app.run("SELECT worker_id()");
    app.refuses("SELECT store()", "55000", "lease_url");
}

#[test]
fn a_reservation_that_a_role_raises_stops_its_own_database_and_moves_no_other() {
    let mut server = with_shop(Config::default());
    let mut ledger = Ledger::default();
    let assert_contained = |server: &Server, ledger: &mut Ledger| {
        let (mut shop, mut other) = (connect(server, "app"), server.connect());
        shop.refuses(NEXT, "55000", "far ahead of the clock");
        shop.refuses("SELECT snowflake_daily_nextval('order')", "55000", "far ahead of the clock");
        assert_eq!(shop.status("ready"), "f");
        ledger.draw_well_dated(&mut other);
        assert_eq!(other.status("ready, reason, lead, clock_steps_back"), "t||00:00:00|0");
    };
    let ways = [SET_MAIN, SET_COPY, RESTORE, RAISE].map(|way| ("app", way));
    let others = [("writer", SET_MAIN), ("writer", SET_COPY), ("shop", RESTORE)];
    for (role, way) in ways.into_iter().chain(others) {
        connect(&server, "postgres").run("SELECT snowflake_accept_clock(rewind => true)");
        let mut conn = connect(&server, role);
        ledger.draw_well_dated(&mut conn);
        let hours_ahead = conn.clock_ms() + 23 * 3_600_000;
        conn.run(&with_ms(way, hours_ahead));
        assert_eq!(conn.status("reserved_until > now() + '22h'"), "t");
        assert_contained(&server, &mut ledger);
    }
    server.restart(Stop::Immediate);
    assert_contained(&server, &mut ledger);

    // A superuser does not vouch for the value by restoring a backup.
    server.connect().run("CREATE DATABASE restored");
    output(server.tool("pg_restore").args(["-1", "-d", "restored"]).arg(dump_of_shop(&server)));
    server.connect_with("dbname=restored").refuses(NEXT, "55000", "far ahead of the clock");

    // Creating the extension again does not turn the value into one that is believed.
    connect(&server, "app").run("SELECT _snowflake.remember_reservation()");
    connect(&server, "shop").run(AGAIN);
    ledger.draw_well_dated(&mut connect(&server, "shop"));
    ledger.draw_well_dated(&mut server.connect());
}

#[test]
fn a_superusers_function_that_sets_sequences_vouches_for_nothing() {
    let server = with_shop(Config::default());
    connect(&server, "postgres").run(
        "CREATE FUNCTION reset(name regclass, value bigint) RETURNS void SECURITY DEFINER
         LANGUAGE plpgsql AS 'BEGIN PERFORM setval(name, value); END'",
    );
    let mut app = connect(&server, "app");
    app.next_id();
    let hour_ahead = app.clock_ms() + 3_600_000;
    app.run(&with_ms("SELECT reset('snowflake_reservation', $ms)", hour_ahead));
    connect(&server, "app").refuses(NEXT, "55000", "far ahead of the clock");
}

#[test]
fn a_raised_reservation_is_refused_only_until_the_clock_has_passed_it() {
    let server = with_shop(Config::default().clock("+0"));
    let mut owner = connect(&server, "shop");
    let hour_ahead = owner.clock_ms() + 3_600_000;
    owner.run(&with_ms(RESTORE, hour_ahead));
    owner.refuses(NEXT, "55000", "Wait until the clock has passed it");
    // As far behind it as a dump that was just made may be.
    server.move_clock("+3599");
    let mut ledger = Ledger::default();
    ledger.draw_well_dated(&mut owner);
    assert!(time_of(ledger.last) >= hour_ahead);
    // It holds from then on, also for a layout that has not been used yet.
    server.move_clock("+0");
    let time = "SELECT (extract(epoch FROM snowflake_time(snowflake_nextval('js53'), 'js53')) * 1000)::bigint";
    assert!(owner.one::<i64>(time) >= hour_ahead);
}

#[test]
fn small_raises_and_new_reservations_make_no_other_database_wait() {
    // A clock in the past, for the sake of statement_timeout. It stands still between the moves.
    let server = with_shop(Config::default().clock("2025-03-01 12:00:00"));
    let mut other = server.connect();
    other.next_id();
    let (mut app, mut owner) = (connect(&server, "app"), connect(&server, "shop"));
    app.run("SET statement_timeout = '300ms'");
    let mut second = 0;
    let mut after = |act: &mut dyn FnMut(i64)| {
        second += 5;
        server.move_clock(&format!("2025-03-01 12:00:{second:02}.5"));
        act(other.clock_ms());
        let waits = other.status("waits");
        let dates = "SELECT snowflake_time(snowflake_nextval()) = date_trunc('ms', now()),
            snowflake_time(snowflake_daily_nextval('order'), 'daily') = date_trunc('second', now())";
        assert_eq!(other.text(dates), "t|t", "in second {second}");
        assert_eq!(other.status("waits"), waits, "in second {second}");
    };

    for ahead_ms in [-100, 0, 1500] {
        after(&mut |now_ms| {
            app.run(&with_ms(SET_MAIN, now_ms + ahead_ms));
            assert_eq!(app.fails(NEXT).code().code(), "57014");
        });
    }
    after(&mut |_| {
        connect(&server, "app").next_id();
        app.run("SELECT nextval('snowflake_reservation'), nextval('_snowflake.reservation_copy')");
        app.run("SELECT setval('_snowflake.lastval', 9223372036854775807)");
    });
    after(&mut |_| assert!(owner.one::<bool>("SELECT snowflake_serial() = lastval()")));
    for _ in 0..2 {
        after(&mut |_| {
            owner.run(AGAIN);
            owner.next_id();
        });
    }
}

#[test]
fn a_role_that_lowers_both_sequences_makes_no_id_repeat_after_a_crash_a_failover_or_a_restore() {
    let mut server = with_shop(Config::default().clock("+0"));
    let standby = Config::default().clock("-1h").start_standby_of(&server);
    let last = Ledger::default().draw(&mut connect(&server, "app"), 10);
    connect(&server, "app").run(&with_ms(SET_MAIN, 0));
    connect(&server, "writer").run(&with_ms(SET_COPY, 0));
    let mut app = connect(&server, "app");
    let both = "SELECT nextval('snowflake_reservation'), nextval('_snowflake.reservation_copy')";
    assert_eq!(app.text(both), "1|1");
    let dump = dump_of_shop(&server);

    standby.catch_up_with(&server);
    standby.promote();
    server.move_clock("-1h");
    server.restart(Stop::Immediate);
    let restored = Config::default().empty().clock("-1h").start();
    restored.connect().run("CREATE DATABASE shop");
    output(restored.tool("pg_restore").args(["-1", "-O", "-d", "shop"]).arg(&dump));
    for server in [&server, &standby, &restored] {
        server.assert_clock_off_by(-3_600_000);
        Ledger { last }.draw(&mut connect(server, "postgres"), 1);
    }
}

#[test]
fn an_owner_who_drops_the_extension_before_a_crash_makes_no_id_repeat() {
    let mut server = with_shop(Config::default().clock("+0"));
    let (mut owner, mut ledger) = (connect(&server, "shop"), Ledger::default());
    ledger.draw(&mut owner, 10);
    owner.run("DROP EXTENSION snowflake_id");
    server.move_clock("-3d");
    server.restart(Stop::Immediate);
    server.assert_clock_off_by(-3 * 86_400_000);
    let mut owner = connect(&server, "shop");
    owner.run("CREATE EXTENSION snowflake_id");
    ledger.draw(&mut owner, 10);

    // What was kept for a database does not outlive it for long.
    drop(owner);
    let mut superuser = server.connect();
    superuser.run("DROP DATABASE shop WITH (FORCE)");
    superuser.next_id();
    superuser.run("DROP EXTENSION snowflake_id");
    assert_eq!(superuser.text("SELECT count(*) FROM pg_ls_dir('snowflake_id.dropped')"), "1");
}
