//! Who waits for the reservation's flush, and how often.

use std::fs;

use harness::{Config, Conn, Ledger, Server, Stop};

/// A server whose flushes of the log are counted, and can be slowed down.
fn watched() -> Server {
    let config = Config::default().watched_disk().set("wal_sync_method", "fdatasync");
    // Only the log is flushed with fdatasync, and turning this on later skips the start's fsync.
    let server = config.set("synchronous_commit", "off").start();
    server.set("fsync", "on");
    server
}

fn flushes_by(server: &Server, conn: &mut Conn) -> usize {
    let (list, pid) = (fs::read_to_string(server.dir().join("flushes")), conn.pid().to_string());
    list.unwrap_or_default().lines().filter(|line| *line == pid).count()
}

fn slow_down(server: &Server) {
    fs::write(server.dir().join("slow"), "").unwrap();
}

#[test]
fn a_slow_flush_is_not_paid_for_by_every_id() {
    let server = watched();
    let mut conn = server.connect();
    slow_down(&server);
    let before = flushes_by(&server, &mut conn);
    let ids = conn.column("SELECT snowflake_nextval() FROM generate_series(1, 30)");
    let flushes = flushes_by(&server, &mut conn) - before;
    assert!((1..=4).contains(&flushes), "{flushes} flushes");
    Ledger::default().note(ids);
}

#[test]
fn a_long_window_is_no_step_back_of_the_clock_after_a_crash() {
    let mut server = watched();
    server.set("snowflake_id.on_clock_backward", "error");
    let (mut conn, mut ledger) = (server.connect(), Ledger::default());
    slow_down(&server);
    ledger.draw(&mut conn, 2);
    assert_eq!(conn.status("reserved_until > clock_timestamp() + '3s'"), "t");
    fs::remove_file(server.dir().join("slow")).unwrap();
    server.set("fsync", "off");
    server.restart(Stop::Immediate);
    ledger.draw_well_dated(&mut server.connect());
    assert_eq!(server.connect().status("clock_steps_back"), "0");
}

#[test]
fn under_steady_traffic_callers_leave_the_flushes_to_the_log_writer() {
    let server = watched();
    server.set("wal_writer_delay", "10ms");
    server.connect().next_id();
    let (mut flushes, mut ledger) = (0, Ledger::default());
    // Each connection is new, and so has to learn from others which record is flushed.
    for _ in 0..40 {
        let mut conn = server.connect();
        ledger.note(conn.column(
            "SELECT snowflake_nextval() FROM generate_series(1, 10) n WHERE pg_sleep(n * 0 + 0.01)::text = ''",
        ));
        flushes += flushes_by(&server, &mut conn);
    }
    // The record was renewed a dozen times or more. A busy machine may pause the traffic a few times.
    assert!(flushes <= 3, "{flushes} flushes");
}

#[test]
fn a_record_that_is_not_yet_flushed_covers_no_id() {
    // The log's writer sleeps, so a renewal in the background never reaches the disk.
    let config = Config::default().set("wal_writer_delay", "10s").set("bgwriter_delay", "10s");
    let mut server = config.clock("2030-01-01 00:00:00").start();
    let mut ledger = Ledger::default();
    for clock in ["00.0", "00.5", "01.2"] {
        server.move_clock(&format!("2030-01-01 00:00:{clock}"));
        ledger.draw(&mut server.connect(), 1);
    }
    server.move_clock("2029-01-01 00:00:00");
    server.restart(Stop::Immediate);
    ledger.draw(&mut server.connect(), 1);
}
