//! Generating after the lock table has grown into all the spare shared memory.

use harness::{Config, Conn, Ledger, Server, Stop};

fn exhaust(conn: &mut Conn) {
    let error =
        conn.fails("SELECT count(pg_advisory_xact_lock(n)) FROM generate_series(1, 1000000) n");
    assert_eq!(error.message(), "out of shared memory");
}

/// Draws on two connections in turn, which shows that they share one generator.
fn assert_generates(server: &Server, ledger: &mut Ledger) {
    let (mut conns, mut daily) = ([server.connect(), server.connect()], Ledger::default());
    for turn in 0..6 {
        ledger.draw(&mut conns[turn % 2], 100);
        daily.note([conns[turn % 2].one("SELECT snowflake_daily_nextval('order')")]);
    }
    assert_eq!(conns[0].status("ready, ids_issued"), "t|600");
}

#[test]
fn a_full_lock_table_stops_no_generator() {
    let (mut server, mut ledger) = (Server::start(), Ledger::default());
    // The second round finds the file that the first has left.
    for how in [Stop::Fast, Stop::Immediate] {
        server.restart(how);
        let mut conn = server.connect();
        exhaust(&mut conn);
        // The call that met the error can still be cancelled afterwards.
        conn.run("SELECT snowflake_daily_nextval('first')");
        let sleep = "SET statement_timeout = '10ms'; SELECT pg_sleep(60)";
        assert_eq!(conn.fails(sleep).code().code(), "57014");
        let in_spare_room =
            "SELECT count(*) FROM pg_shmem_allocations WHERE name = 'snowflake_id counters'";
        assert_eq!(server.connect().text(in_spare_room), "0");
        assert_generates(&server, &mut ledger);
    }
}

#[test]
fn a_preloaded_standby_with_a_full_lock_table_generates_once_promoted() {
    let primary = Server::start();
    let standby = Config::default().preload().start_standby_of(&primary);
    exhaust(&mut standby.connect());
    standby.promote();
    assert_generates(&standby, &mut Ledger::default());
}
