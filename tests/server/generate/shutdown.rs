//! The generator hands over its last time at a shutdown, so that the next start need not wait.

use harness::{Config, Conn, Ledger, Server, Stop, eventually};

const FILE: &str = "pg_snapshots/snowflake_id.handover";

const FILLS_AT_ONCE: &str =
    "SELECT snowflake_nextval('time=41 worker=1 sequence=1 epoch=2020-01-01')";

/// Any wait after a start would last a minute.
fn with_a_long_wait(server: &mut Server) {
    server.set("snowflake_id.max_lead", "1min");
    server.restart(Stop::Fast);
}

fn first_call_waits(server: &Server) -> bool {
    let call = "SET statement_timeout = '3s'; SELECT snowflake_nextval()";
    server.connect().client.batch_execute(call).is_err()
}

#[test]
fn the_first_call_after_a_shutdown_does_not_wait() {
    for config in [Config::default(), Config::default().preload()] {
        let (mut server, mut ledger) = (config.start(), Ledger::default());
        ledger.draw(&mut server.connect(), 1);
        with_a_long_wait(&mut server);
        // Several of these incarnations fit into the window of one record.
        for round in 0..4 {
            let mut conn = server.connect();
            ledger.draw_well_dated(&mut conn);
            assert_eq!(conn.status("waits"), "0");
            if round % 2 == 0 {
                drop(conn);
                // An incarnation that draws nothing passes the note on.
                server.restart(Stop::Fast);
                server.connect().status("ready");
            }
            server.restart(Stop::Fast);
        }
    }
}

/// Leaves a note, and then runs seconds ahead of the clock on a connection that stays open.
fn burst_after_a_note() -> (Server, Conn, Ledger) {
    let server = Config::default().set("snowflake_id.max_lead", "2s").start();
    server.create_database("other");
    let (mut conn, mut ledger) = (server.connect(), Ledger::default());
    ledger.note([server.connect().one(FILLS_AT_ONCE)]);
    let incarnation = || std::fs::read(server.data_dir().join(FILE)).unwrap()[..8].to_vec();
    eventually("a note is left", || incarnation() != [0; 8]);
    ledger.note(conn.column(&format!("{FILLS_AT_ONCE} FROM generate_series(1, 4000)")));
    assert_eq!(conn.status("lead > '1s'"), "t");
    (server, conn, ledger)
}

#[test]
fn a_burst_before_a_shutdown_or_a_crash_is_not_repeated_in_another_database() {
    for how in [Stop::Fast, Stop::Immediate] {
        let (mut server, _open, mut ledger) = burst_after_a_note();
        server.restart(how);
        ledger.note([server.connect_with("dbname=other").one(FILLS_AT_ONCE)]);
    }
}

#[test]
fn a_handover_is_void_after_a_crash_even_if_the_log_is_reset_and_no_recovery_runs() {
    let (mut server, mut open, _) = burst_after_a_note();
    // Nor may a connection that ends in the meantime leave a note.
    server.connect().next_id();
    let clients = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'";
    eventually("that connection ends", || open.one::<i64>(clients) == 1);
    open.run("CHECKPOINT");
    server.set("snowflake_id.max_lead", "1min");
    server.stop(Stop::Immediate);
    harness::output(server.tool("pg_resetwal").arg("--force").arg(server.data_dir()));
    server.launch();
    assert!(first_call_waits(&server));
}

#[test]
fn a_handover_is_void_after_a_crash_even_if_a_clean_shutdown_follows() {
    let (mut server, _open, _) = burst_after_a_note();
    server.restart(Stop::Immediate);
    with_a_long_wait(&mut server);
    assert!(first_call_waits(&server));
}

#[test]
fn a_handover_is_void_on_a_server_that_starts_as_a_standby() {
    let mut server = Server::start();
    server.connect().next_id();
    std::fs::write(server.data_dir().join("standby.signal"), "").unwrap();
    with_a_long_wait(&mut server);
    server.promote();
    assert!(first_call_waits(&server));
}

#[test]
fn a_handover_is_void_in_a_copy_of_the_stopped_server() {
    let mut server = Server::start();
    server.connect().next_id();
    server.set("snowflake_id.max_lead", "1min");
    server.stop(Stop::Fast);
    let (file, copy) = (server.data_dir().join(FILE), server.dir().join("copy"));
    harness::output(std::process::Command::new("cp").arg("-a").args([&file, &copy]));
    std::fs::rename(copy, file).unwrap();
    server.launch();
    assert!(first_call_waits(&server));
}

#[test]
fn a_handover_is_void_with_another_library_or_after_the_machine_has_restarted() {
    // Behind the two numbers, the file has the machine's boot ID and the library's time.
    for changed_byte in [16, 56] {
        let mut server = Server::start();
        server.connect().next_id();
        server.set("snowflake_id.max_lead", "1min");
        server.stop(Stop::Fast);
        let file = server.data_dir().join(FILE);
        let mut bytes = std::fs::read(&file).unwrap();
        bytes[changed_byte] ^= 1;
        std::fs::write(file, bytes).unwrap();
        server.launch();
        assert!(first_call_waits(&server));
    }
}
