//! A wall clock that misbehaves while the server runs.

use std::thread;

use harness::{Config, Conn, Ledger, Server, Stop, eventually, time_of};

const HOUR_MS: i64 = 3_600_000;
const DAY_MS: i64 = 24 * HOUR_MS;

/// A server that has issued IDs.
fn running(policy: &str) -> (Server, Conn, Ledger) {
    let server =
        Config::default().clock("+0").set("snowflake_id.on_clock_backward", policy).start();
    let (mut conn, mut ledger) = (server.connect(), Ledger::default());
    ledger.draw(&mut conn, 100);
    (server, conn, ledger)
}

fn times_logged(server: &Server, words: &str) -> usize {
    server.log().lines().filter(|line| line.contains("LOG:") && line.contains(words)).count()
}

/// Draws on `conn`, sees the call wait, and then lets `release` end the wait.
fn waits_until(server: &Server, conn: &mut Conn, release: impl FnOnce(i32)) -> Result<i64, String> {
    let (mut watcher, pid) = (server.connect(), conn.pid());
    let waits = watcher.status("waits");
    thread::scope(|scope| {
        let call = scope.spawn(|| conn.client.query_one("SELECT snowflake_nextval()", &[]));
        eventually("the call waits", || watcher.status("waits") != waits);
        release(pid);
        call.join()
            .unwrap()
            .map(|row| row.get(0))
            .map_err(|error| error.code().unwrap().code().into())
    })
}

#[test]
fn a_step_back_of_5_ms_is_absorbed_under_every_policy() {
    for policy in ["continue", "wait", "error"] {
        let (server, mut conn, mut ledger) = running(policy);
        for step in 1..=50 {
            server.move_clock(&format!("-0.{:03}", 5 * step));
            ledger.draw(&mut conn, 10);
        }
        server.assert_clock_off_by(-250);
        assert_eq!(conn.status("clock_steps_back"), "0");
    }
}

#[test]
fn under_continue_ids_go_on_at_once_and_the_lead_never_grows() {
    for (step, step_ms) in [("-5", 5000), ("-1h", HOUR_MS)] {
        let (server, mut conn, mut ledger) = running("continue");
        // Two IDs to a tick, so that the burst below would run far ahead if it could.
        let narrow = "snowflake_nextval('time=41 worker=1 sequence=1 epoch=2020-01-01')";
        let mut narrow_ledger = Ledger::default();
        narrow_ledger.note([conn.one(&format!("SELECT {narrow}"))]);
        server.move_clock(step);
        server.assert_clock_off_by(-step_ms);

        let waits = conn.status("waits");
        ledger.draw(&mut conn, 1000);
        assert_eq!(conn.status("waits, ready, lead > '1s'"), format!("{waits}|t|t"));
        let lead = conn.status("lead");
        narrow_ledger.note(conn.column(&format!("SELECT {narrow} FROM generate_series(1, 600)")));
        assert_eq!(
            conn.status(&format!("lead <= interval '{lead}' + '2ms', clock_steps_back")),
            "t|1"
        );
        assert_eq!(times_logged(&server, "clock stepped back"), 1);

        // The clock's return is no leap, even if leaps are watched closely.
        server.set("snowflake_id.max_clock_leap", "2s");
        server.move_clock("+0");
        ledger.draw_well_dated(&mut conn);
        assert_eq!(conn.status("clock_leaps_forward"), "0");
    }
}

#[test]
fn under_wait_a_call_waits_for_the_clock_and_can_be_cancelled() {
    let (server, mut conn, mut ledger) = running("wait");
    server.move_clock("-5");
    let id = ledger.note(waits_until(&server, &mut conn, |_| {}));
    assert!(time_of(id) <= conn.clock_ms() + 1000);

    server.move_clock("-1h");
    let cancel = |pid| server.connect().run(&format!("SELECT pg_cancel_backend({pid})"));
    assert_eq!(waits_until(&server, &mut conn, cancel), Err("57014".into()));
    assert_eq!(conn.status("ready, clock_steps_back"), "f|2");
    ledger.note([waits_until(&server, &mut conn, |_| server.move_clock("+0")).unwrap()]);
}

#[test]
fn under_error_a_call_fails_and_changes_nothing() {
    let (server, mut conn, mut ledger) = running("error");
    for (steps, step) in [(1, "-5"), (2, "-1h")] {
        let look = "reserved_until, ids_issued, snowflake_lastval()";
        ledger.draw(&mut conn, 1);
        let before = conn.status(look);
        server.move_clock(step);
        for _ in 0..3 {
            conn.refuses("SELECT snowflake_nextval()", "55000", "behind IDs already issued");
        }
        assert_eq!(conn.status(look), before);
        assert_eq!(
            conn.status("ready, reason LIKE 'clock is%', clock_steps_back"),
            format!("f|t|{steps}")
        );
        server.move_clock("+0");
        ledger.draw_well_dated(&mut conn);
    }
    assert_eq!(times_logged(&server, "clock stepped back"), 2);
}

#[test]
fn a_clock_that_jitters_keeps_order_across_connections() {
    for (policy, jitter_s) in [("error", 0.4), ("continue", 3.0)] {
        let (server, conn, mut ledger) = running(policy);
        let (mut conns, mut dice) = ([conn, server.connect()], fastrand::Rng::with_seed(1));
        let (mut last_ms, mut steps_back) = (0, 0);
        for turn in 0..300 {
            server.move_clock(&format!("{:+.3}", jitter_s * (2.0 * dice.f64() - 1.0)));
            let now_ms = conns[0].clock_ms();
            steps_back += i32::from(now_ms < std::mem::replace(&mut last_ms, now_ms));
            ledger.draw(&mut conns[turn % 2], 20);
        }
        assert!(steps_back > 50);
    }
}

#[test]
fn a_frozen_clock_gives_ids_up_to_max_lead_and_then_waits() {
    let config = Config::default().clock("2030-01-01 00:00:00.0005");
    let server = config.set("snowflake_id.max_lead", "2ms").start();
    let (mut conn, mut ledger) = (server.connect(), Ledger::default());
    ledger.draw_well_dated(&mut conn);
    assert_eq!(time_of(ledger.draw(&mut conn, 3 * 4096 - 1)), conn.clock_ms() + 2);
    let thaw = |_| server.move_clock("2030-01-01 00:00:00.0015");
    let id = ledger.note([waits_until(&server, &mut conn, thaw).unwrap()]);
    assert_eq!(time_of(id), conn.clock_ms() + 2);
}

#[test]
fn a_clock_reset_to_1970_is_refused_and_leaves_no_trace() {
    let (mut server, mut conn, mut ledger) = running("continue");
    let reserved = conn.status("reserved_until");
    server.move_clock("1970-01-01 00:00:05");
    conn.refuses("SELECT snowflake_nextval()", "2200H", "The clock reads 1970-01-01");
    assert_eq!(conn.status("ready, reserved_until, clock_steps_back"), format!("f|{reserved}|1"));
    server.move_clock("+0");
    ledger.draw_well_dated(&mut conn);

    // A machine without a battery starts there, and learns the time later.
    server.stop(Stop::Immediate);
    server.move_clock("1970-01-01 00:00:05");
    server.launch();
    server.connect().refuses("SELECT snowflake_nextval()", "2200H", "outside the range");
    server.move_clock("+0");
    ledger.draw_well_dated(&mut server.connect());
}

#[test]
fn a_clock_past_the_layouts_end_never_reaches_the_reservation() {
    let server = Config::default().clock("+70y").start();
    let mut conn = server.connect();
    conn.refuses("SELECT snowflake_nextval()", "2200H", "ends at 2080-07-10");
    assert_eq!(conn.status("reserved_until"), "");
    server.move_clock("+0");
    Ledger::default().draw_well_dated(&mut conn);
}

#[test]
fn a_leap_that_returns_leaves_ids_well_dated_also_after_a_restart() {
    for (leap, leap_ms) in [("+50d", 50 * DAY_MS), ("+10y", 3650 * DAY_MS)] {
        let (mut server, mut conn, mut ledger) = running("error");
        server.move_clock(leap);
        server.assert_clock_off_by(leap_ms);
        let id = ledger.draw(&mut conn, 1000);
        assert!(time_of(id) < conn.clock_ms() - leap_ms + 10);
        assert_eq!(conn.status("ready, clock_leaps_forward"), "t|1");
        assert_eq!(times_logged(&server, "clock leapt forward"), 1);

        server.move_clock("+0");
        ledger.draw_well_dated(&mut conn);
        assert_eq!(conn.status("clock_steps_back"), "0");
        server.restart(Stop::Immediate);
        ledger.draw_well_dated(&mut server.connect());
    }
}

#[test]
fn a_leap_before_the_first_call_is_noticed_too() {
    let server = Config::default().clock("+0").empty().start();
    let mut conn = server.connect();
    let is_up = "SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'walwriter'";
    eventually("the server is up", || conn.one(is_up));
    server.move_clock("+10y");
    conn.run("CREATE EXTENSION snowflake_id");
    assert!(time_of(conn.next_id()) < conn.clock_ms() - 3649 * DAY_MS);
}

#[test]
fn a_small_leap_is_taken_at_once_and_a_large_one_when_accepted() {
    let (server, mut conn, mut ledger) = running("error");
    server.move_clock("+23h");
    ledger.draw_well_dated(&mut conn);
    server.move_clock("+50d");
    assert!(time_of(ledger.draw(&mut conn, 1)) < conn.clock_ms() - 49 * DAY_MS);
    server.connect().run("SELECT snowflake_accept_clock()");
    ledger.draw_well_dated(&mut conn);
    assert_eq!(conn.status("clock_leaps_forward"), "1");

    // The postmaster started before the leap, and outlives the crash of a backend. Up to
    // PostgreSQL 15 it forks the WAL writer in a signal handler, where libfaketime is switched off.
    if conn.major_version() >= 16 {
        server.create_database("other");
        server.recover_from(|| harness::signal(conn.pid(), harness::Signal::SIGKILL));
        ledger.draw_well_dated(&mut server.connect_with("dbname=other"));
    }
}

#[test]
fn a_start_with_a_future_clock_is_repaired_by_rewinding_each_database() {
    let (mut server, _, mut ledger) = running("continue");
    ledger.draw(&mut server.create_database("other"), 1);
    let both = |server: &Server| [server.connect(), server.connect_with("dbname=other")];
    server.stop(Stop::Fast);
    server.move_clock("+10y");
    server.launch();
    let mut conns = both(&server);
    conns.iter_mut().for_each(|conn| Ledger::default().draw_well_dated(conn));
    server.move_clock("+0");
    assert!(time_of(conns[0].next_id()) > conns[0].clock_ms() + 3649 * DAY_MS);

    let repair = harness::blocks_run_by(
        "docs/operations.md",
        "a_start_with_a_future_clock_is_repaired_by_rewinding_each_database",
    );
    both(&server).iter_mut().for_each(|admin| admin.run(&repair.concat()));
    // Connections that drew from the future must come back from it too.
    for conn in &mut conns {
        assert!(time_of(ledger.draw(conn, 1)) <= conn.clock_ms());
    }
    server.stop(Stop::Immediate);
    server.move_clock("-60");
    server.launch();
    for conn in &mut both(&server) {
        assert!(time_of(ledger.draw(conn, 1)) < conn.clock_ms() + HOUR_MS);
    }
}
