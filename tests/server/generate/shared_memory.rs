//! The format of shared memory, and generating after the lock table has grown into all the spare room.

use harness::{Config, Conn, Ledger, Server, Stop};

fn exhaust(conn: &mut Conn) {
    let error =
        conn.fails("SELECT count(pg_advisory_xact_lock(n)) FROM generate_series(1, 1000000) n");
    assert_eq!(error.message(), "out of shared memory");
    // The error is sent before the locks are released.
    conn.run("SELECT");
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

/// Libraries of earlier releases find these pieces by name. A change here needs a new `FORMAT`.
#[test]
fn the_pieces_keep_their_names_and_sizes() {
    let server = Config::default().preload().start();
    let pieces = "SELECT name || ': ' || size FROM pg_shmem_allocations WHERE name ~ 'snowflake' ORDER BY name";
    assert_eq!(
        server.connect().column::<String>(pieces),
        [
            "snowflake_id: 8896",
            "snowflake_id counter answers: 32",
            "snowflake_id counter holders: 4160",
            "snowflake_id counter requests: 32",
            "snowflake_id counter source: 32",
            "snowflake_id counters: 43528",
            "snowflake_id lease: 56",
            "snowflake_id members: 280",
            "snowflake_id settings: 48",
            "snowflake_id supplement: 3648"
        ]
    );
}

#[test]
fn memory_of_another_format_is_refused_until_a_restart() {
    let mut server = Server::start();
    let library = server.compile_extension("tests/harness/other_format.c");
    for function in ["in_spare_room", "in_dynamic_segment"] {
        let library = library.display();
        server.connect().run(&format!(
            "CREATE FUNCTION {function}(size int, byte int) RETURNS void AS '{library}' LANGUAGE c"
        ));
    }
    // Our own piece has 8896 bytes, and the byte that holds its format is 1.
    for (other_library, is_room_used_up) in [
        ("in_spare_room(9000, 1)", false),
        ("in_spare_room(8896, 2)", false),
        ("in_dynamic_segment(9000, 1)", false),
        ("in_dynamic_segment(4000, 1)", true),
        ("in_dynamic_segment(9000, 1)", true),
        ("in_dynamic_segment(8896, 2)", true),
    ] {
        server.restart(Stop::Fast);
        let mut conn = server.connect();
        conn.run(&format!("SELECT {other_library}"));
        if is_room_used_up {
            exhaust(&mut conn);
        }
        for conn in [&mut server.connect(), &mut conn] {
            for call in
                ["snowflake_nextval()", "snowflake_daily_nextval('a')", "snowflake_nextval()"]
            {
                conn.refuses(&format!("SELECT {call}"), "55000", "Restart the server");
            }
            assert_eq!(conn.text("SELECT worker_id FROM snowflake_decode(4096)"), "1");
        }
    }
    server.restart(Stop::Fast);
    assert_generates(&server, &mut Ledger::default());
}
