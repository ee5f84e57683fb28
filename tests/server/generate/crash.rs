//! Stops and crashes, with the clock then set back.

use harness::{Config, Conn, Ledger, Server, Signal, Stop, output, signal, time_of};

/// No background process writes the log, so a flush that we leave out is missed.
fn crashable() -> Config {
    Config::default().clock("+0").set("wal_writer_delay", "10s").set("bgwriter_delay", "10s")
}

/// Draws in each way that leaves no committed row. The last ID rests on another backend's
/// reservation, whose transaction is still open.
fn draw_without_a_trace(server: &Server, database: &str, ledger: &mut Ledger) -> Conn {
    let connect = || server.connect_with(&format!("dbname={database}"));
    let mut reserver = connect();
    reserver.run("BEGIN READ ONLY");
    ledger.draw(&mut reserver, 1);
    let mut conn = connect();
    ledger.draw(&mut conn, 100);
    conn.run("BEGIN");
    ledger.note(conn.column("INSERT INTO t SELECT FROM generate_series(1, 1000) RETURNING id"));
    conn.run("ROLLBACK");
    reserver
}

fn ids_are_not_reissued_after(crash: impl Fn(&mut Server, &mut Conn)) {
    let mut server = crashable().start();
    for mut conn in [server.connect(), server.create_database("other")] {
        conn.run("CREATE TABLE t (id bigint DEFAULT snowflake_nextval()); CHECKPOINT");
    }
    let mut ledgers = [("postgres", Ledger::default()), ("other", Ledger::default())];
    for (clock, clock_ms) in [("-1h", -3_600_000), ("-2h", -7_200_000)] {
        let mut open = ledgers
            .each_mut()
            .map(|(database, ledger)| draw_without_a_trace(&server, database, ledger));
        server.move_clock(clock);
        crash(&mut server, &mut open[0]);
        server.assert_clock_off_by(clock_ms);
        for (database, ledger) in &mut ledgers {
            ledger.draw(&mut server.connect_with(&format!("dbname={database}")), 1);
        }
        assert_eq!(server.connect().status("clock_steps_back"), "1");
        // The other database comes first next time, and cannot lean on this one's reservation.
        ledgers.reverse();
    }
}

#[test]
fn ids_are_not_reissued_after_a_clean_stop() {
    ids_are_not_reissued_after(|server, _| server.restart(Stop::Fast));
}

#[test]
fn ids_are_not_reissued_after_an_immediate_stop() {
    ids_are_not_reissued_after(|server, _| {
        server.restart(Stop::Immediate);
        assert!(server.log().contains("automatic recovery in progress"));
    });
}

#[test]
fn ids_are_not_reissued_after_the_postmaster_is_killed() {
    ids_are_not_reissued_after(|server, _| {
        server.restart(Stop::Kill);
        assert!(server.log().contains("automatic recovery in progress"));
    });
}

#[test]
fn ids_are_not_reissued_after_a_backend_is_killed() {
    ids_are_not_reissued_after(|server, conn| {
        server.recover_from(|| signal(conn.pid(), Signal::SIGKILL))
    });
}

#[test]
fn a_selected_id_is_not_reissued_when_the_same_millisecond_comes_again() {
    let mut server = crashable().clock("2030-01-01 00:00:00.0005").preload().start();
    let mut ledger = Ledger::default();
    let mut conn = server.connect();
    ledger.draw(&mut conn, 1000);
    server.restart(Stop::Immediate);
    ledger.draw(&mut server.connect(), 1000);
}

#[test]
fn a_burst_in_one_database_is_not_repeated_in_another_after_a_crash() {
    let mut server = Config::default().set("snowflake_id.max_lead", "2s").start();
    server.create_database("other");
    let draw = "SELECT snowflake_nextval('time=41 worker=1 sequence=1 epoch=2020-01-01')";
    let (mut conn, mut ledger) = (server.connect(), Ledger::default());
    ledger.note(conn.column(&format!("{draw} FROM generate_series(1, 4000)")));
    assert_eq!(conn.status("lead > '1s'"), "t");
    server.restart(Stop::Immediate);
    ledger.note([server.connect_with("dbname=other").one(draw)]);
}

#[test]
fn a_crash_loop_dates_no_id_ahead_of_the_clock() {
    let mut server = Server::start();
    let mut ledger = Ledger::default();
    for round in 0..50 {
        let mut conn = server.connect();
        // Most lives end before their first ID, as a pod's do.
        if round % 5 != 0 {
            conn.run("SET statement_timeout = '50ms'");
        }
        if let Ok(row) = conn.client.query_one("SELECT snowflake_nextval()", &[]) {
            assert!(time_of(ledger.note([row.get(0)])) <= server.connect().clock_ms());
        }
        server.restart(Stop::Immediate);
    }
    ledger.draw_well_dated(&mut server.connect());
    assert_eq!(server.log().matches("automatic recovery in progress").count(), 50);
}

#[test]
fn a_reservation_that_a_small_step_puts_ahead_is_waited_out() {
    let mut server = crashable().start();
    let mut ledger = Ledger::default();
    ledger.draw(&mut server.connect(), 1);
    server.move_clock("-0.9");
    server.restart(Stop::Immediate);
    ledger.draw_well_dated(&mut server.connect());
}

#[test]
fn a_database_that_refuses_its_reservation_holds_no_other_back() {
    let mut server = crashable().set("snowflake_id.on_clock_backward", "error").start();
    server.create_database("other");
    server.connect().next_id();
    server.move_clock("-1h");
    server.restart(Stop::Immediate);
    let mut conn = server.connect();
    assert_eq!(conn.status("ready, lead > '59min'"), "f|t");
    for _ in 0..2 {
        conn.refuses("SELECT snowflake_nextval()", "55000", "behind IDs already issued");
    }
    assert_eq!(conn.status("clock_steps_back"), "1");
    Ledger::default().draw_well_dated(&mut server.connect_with("dbname=other"));
}

#[test]
fn a_reservation_that_cannot_be_written_gives_no_id() {
    let server = crashable().start();
    let (mut conn, mut ledger) = (server.connect(), Ledger::default());
    ledger.draw(&mut conn, 1);
    server.move_clock("+60");
    // The log's writes now fail as on a full disk. The server's own log is still short enough.
    let pid = conn.pid().to_string();
    output(harness::unprivileged("prlimit").args(["--fsize=100000", "--core=0", "--pid", &pid]));
    server.recover_from(|| assert!(conn.client.query("SELECT snowflake_nextval()", &[]).is_err()));
    assert!(server.log().contains("could not write to log file"));
    server.move_clock("-1h");
    ledger.draw(&mut server.connect(), 1);
}

#[test]
fn a_reservation_that_is_missing_gives_no_id() {
    let server = Server::start();
    let mut conn = server.connect();
    conn.next_id();
    server.connect().run("ALTER SEQUENCE snowflake_reservation RENAME TO other; CREATE SEQUENCE snowflake_reservation");
    conn.refuses("SELECT snowflake_nextval()", "55000", "snowflake_reservation is missing");
    assert_eq!(conn.status("ready"), "f");
}

#[test]
fn altering_the_sequence_meanwhile_loses_no_reservation() {
    let mut server = crashable().start();
    let (mut conn, mut admin, mut ledger) = (server.connect(), server.connect(), Ledger::default());
    // Holds no lock on the sequence, although its transaction is open.
    conn.run("BEGIN");
    ledger.draw(&mut conn, 1);
    admin.run("SET lock_timeout = '20s'; BEGIN; ALTER SEQUENCE snowflake_reservation CACHE 2");
    server.move_clock("+60");
    let blocked = format!("SELECT cardinality(pg_blocking_pids({})) > 0", conn.pid());
    std::thread::scope(|scope| {
        let call = scope.spawn(|| ledger.draw(&mut conn, 1));
        harness::eventually("the call waits or ends", || call.is_finished() || admin.one(&blocked));
        admin.run("COMMIT");
    });
    server.move_clock("+0");
    server.restart(Stop::Immediate);
    ledger.draw(&mut server.connect(), 1);
}
