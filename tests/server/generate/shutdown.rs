//! A preloaded generator hands over its last time at a shutdown, so that the next start need not wait.

use harness::{Config, Ledger, Server, Stop};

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
    let (mut server, mut ledger) = (Config::default().preload().start(), Ledger::default());
    ledger.draw(&mut server.connect(), 1);
    with_a_long_wait(&mut server);
    // Several of these incarnations fit into the window of one record.
    for _ in 0..4 {
        let mut conn = server.connect();
        ledger.draw_well_dated(&mut conn);
        assert_eq!(conn.status("waits"), "0");
        server.restart(Stop::Fast);
    }
}

#[test]
fn a_burst_before_a_shutdown_is_not_repeated_in_another_database() {
    let mut server = Config::default().preload().set("snowflake_id.max_lead", "2s").start();
    server.create_database("other");
    let (mut conn, mut ledger) = (server.connect(), Ledger::default());
    ledger.note(conn.column(&format!("{FILLS_AT_ONCE} FROM generate_series(1, 4000)")));
    assert_eq!(conn.status("lead > '1s'"), "t");
    server.restart(Stop::Fast);
    ledger.note([server.connect_with("dbname=other").one(FILLS_AT_ONCE)]);
}

#[test]
fn a_handover_is_void_once_the_server_has_run_without_the_library() {
    let mut server = Config::default().preload().start();
    server.connect().next_id();
    server.set("shared_preload_libraries", "pg_stat_statements");
    server.restart(Stop::Fast);
    assert!(server.data_dir().join("pg_stat/snowflake_id.handover").exists());
    server.reset("shared_preload_libraries");
    with_a_long_wait(&mut server);
    assert!(first_call_waits(&server));
}

#[test]
fn a_handover_is_void_on_a_server_that_starts_as_a_standby() {
    let mut server = Config::default().preload().start();
    server.connect().next_id();
    std::fs::write(server.data_dir().join("standby.signal"), "").unwrap();
    with_a_long_wait(&mut server);
    server.promote();
    assert!(first_call_waits(&server));
}
