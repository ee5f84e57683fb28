//! Values that reach the reservation from outside: by `setval`, `ALTER SEQUENCE` or a restore.

use harness::{Config, Ledger, Server, Stop, output, time_of};

const NEXT: &str = "SELECT snowflake_nextval()";
/// In 2077.
const FAR_MS: i64 = 3_400_000_000_000;

fn movable() -> Server {
    Config::default().clock("+0").set("wal_writer_delay", "10s").start()
}

/// Shows that the reservation still covers every ID in the ledger.
fn assert_survives_a_crash(server: &mut Server, ledger: &mut Ledger) {
    server.connect().run("CHECKPOINT");
    server.move_clock("-1h");
    server.restart(Stop::Immediate);
    server.assert_clock_off_by(-3_600_000);
    ledger.draw(&mut server.connect(), 1);
}

fn set_far_ahead(server: &Server, sequence: &str) {
    server.connect().run(&format!(
        "BEGIN; CREATE ROLE writer IN ROLE pg_write_all_data; SET LOCAL ROLE writer;
         SELECT setval('{sequence}', {FAR_MS}); RESET ROLE; DROP ROLE writer; COMMIT"
    ));
}

#[test]
fn a_role_that_sets_the_reservation_far_ahead_misdates_no_database() {
    let mut server = Server::start();
    let (mut other, mut ledger) = (server.create_database("other"), Ledger::default());
    for sequence in ["snowflake_reservation", "_snowflake.reservation_copy"] {
        ledger.draw(&mut server.connect(), 1);
        set_far_ahead(&server, sequence);
        let mut conn = server.connect();
        conn.refuses(NEXT, "55000", "snowflake_accept_clock");
        conn.refuses("SELECT snowflake_daily_nextval('k')", "55000", "2077-09-27");
        assert_eq!(conn.status("ready, reason ~ '2077', lead < '2s'"), "f|t|t");
        ledger.draw_well_dated(&mut other);

        server.restart(Stop::Fast);
        server.connect().refuses(NEXT, "55000", "far ahead of the clock");
        other = server.connect_with("dbname=other");
        assert_eq!(other.status("ready"), "t");
        ledger.draw_well_dated(&mut other);

        server.connect().run("SELECT snowflake_accept_clock(rewind => true)");
        ledger.draw_well_dated(&mut server.connect());
    }
}

#[test]
fn a_far_reservation_that_a_superuser_accepts_is_taken_up_for_good() {
    let mut server = Server::start();
    set_far_ahead(&server, "snowflake_reservation");
    let mut conn = server.connect();
    conn.refuses(NEXT, "55000", "far ahead of the clock");
    server.connect().run("SELECT snowflake_accept_clock()");
    server.restart(Stop::Immediate);
    assert_eq!(time_of(server.connect().next_id()), FAR_MS);
}

#[test]
fn a_superusers_restore_is_believed_within_the_leap_limit() {
    let server = Server::start();
    // The second is how pg_upgrade restores, in a connection that has loaded the library.
    for (hours, restore) in [
        (22, "INSERT INTO _snowflake.restored VALUES ($ms)"),
        (
            23,
            "LOAD 'snowflake_id'; SELECT pg_catalog.setval('public.snowflake_reservation', $ms, true)",
        ),
    ] {
        let ahead_ms = server.connect().clock_ms() + hours * 3_600_000;
        server.connect().run(&restore.replace("$ms", &ahead_ms.to_string()));
        assert_eq!(time_of(server.connect().next_id()), ahead_ms);
    }
    server.connect().run(&format!("INSERT INTO _snowflake.restored VALUES ({FAR_MS})"));
    server.connect().refuses(NEXT, "55000", "far ahead of the clock");
}

#[test]
fn setting_the_reservation_back_loses_nothing() {
    for lower in [
        "SELECT setval('snowflake_reservation', 0)",
        "ALTER SEQUENCE snowflake_reservation RESTART",
        "CREATE ROLE app; ALTER SEQUENCE snowflake_reservation OWNER TO app;
         ALTER SEQUENCE snowflake_reservation RESTART",
    ] {
        let (mut server, mut ledger) = (movable(), Ledger::default());
        ledger.draw(&mut server.connect(), 10);
        server.connect().run(lower);
        assert_eq!(server.connect().text("SELECT last_value FROM snowflake_reservation"), "0");
        assert_survives_a_crash(&mut server, &mut ledger);
    }
}

#[test]
fn a_clean_restore_of_an_older_dump_loses_nothing() {
    // After a restart, only the reservation that the restore drops knows of the IDs.
    for restarts_first in [false, true] {
        let (mut server, mut ledger) = (movable(), Ledger::default());
        ledger.draw(&mut server.connect(), 1);
        let dump = server.dir().join("dump");
        output(server.tool("pg_dump").args(["-Fc", "-f"]).arg(&dump));
        server.move_clock("+60");
        ledger.draw(&mut server.connect(), 10);
        if restarts_first {
            server.move_clock("+0");
            server.restart(Stop::Fast);
        }
        output(server.tool("pg_restore").args(["--clean", "-d", "postgres"]).arg(&dump));
        assert_survives_a_crash(&mut server, &mut ledger);
    }
}

#[test]
fn ids_drawn_while_the_sequences_are_replaced_survive_a_rollback() {
    for replace in [
        "ALTER SEQUENCE snowflake_reservation CACHE 2",
        "ALTER SEQUENCE snowflake_reservation RESTART; SAVEPOINT again;
         ALTER SEQUENCE snowflake_reservation RESTART;
         ALTER SEQUENCE _snowflake.reservation_copy RESTART",
        "DROP EXTENSION snowflake_id; CREATE EXTENSION snowflake_id",
    ] {
        let (mut server, mut ledger) = (movable(), Ledger::default());
        ledger.draw(&mut server.connect(), 1);
        let mut conn = server.connect();
        conn.run(&format!("BEGIN; {replace}"));
        server.move_clock("+60");
        ledger.draw(&mut conn, 10);
        conn.run("ROLLBACK");
        assert_survives_a_crash(&mut server, &mut ledger);
    }
}

#[test]
fn a_dropped_reservation_is_remembered_though_the_clock_is_days_behind() {
    let (mut server, mut ledger) = (movable(), Ledger::default());
    ledger.draw(&mut server.connect(), 10);
    server.move_clock("-3d");
    server.restart(Stop::Fast);
    let mut conn = server.connect();
    conn.run("DROP EXTENSION snowflake_id; CREATE EXTENSION snowflake_id");
    conn.run("SELECT setval('snowflake_reservation', 0)");
    ledger.draw(&mut conn, 10);
}

#[test]
fn a_dropped_reservation_that_cannot_be_read_is_not_taken_for_none() {
    let (mut server, mut ledger) = (movable(), Ledger::default());
    ledger.draw(&mut server.connect(), 10);
    server.connect().run("DROP EXTENSION snowflake_id");
    server.move_clock("-3d");
    server.restart(Stop::Immediate);
    let folder = server.data_dir().join("snowflake_id.dropped");
    let chmod = |mode| harness::output(std::process::Command::new("chmod").arg(mode).arg(&folder));

    chmod("000");
    let mut conn = server.connect();
    conn.refuses("CREATE EXTENSION snowflake_id", "55000", "snowflake_id.dropped");
    chmod("700");
    conn.run("CREATE EXTENSION snowflake_id");
    ledger.draw(&mut conn, 10);
}

#[test]
fn a_refused_value_is_still_there_after_a_new_extension_is_rolled_back() {
    let server = Server::start();
    let mut conn = server.connect();
    conn.next_id();
    set_far_ahead(&server, "snowflake_reservation");
    conn.run("BEGIN; DROP EXTENSION snowflake_id; CREATE EXTENSION snowflake_id");
    conn.next_id();
    conn.run("ROLLBACK");
    conn.refuses(NEXT, "55000", "far ahead of the clock");
}

#[test]
fn a_value_that_is_set_in_a_new_sequence_survives_a_crash_with_minimal_logging() {
    let config = Config::default().empty().set("wal_level", "minimal").set("max_wal_senders", "0");
    let mut server = config.set("wal_skip_threshold", "0").start();
    // A value that is no constant is not taken for a restore, which would log the page again.
    let set = server.connect().text(
        "CREATE EXTENSION snowflake_id;
         SELECT setval('snowflake_reservation', 4000000000000 + random()::int * 0)",
    );
    server.restart(Stop::Immediate);
    assert_eq!(server.connect().text("SELECT last_value FROM snowflake_reservation"), set);
}
