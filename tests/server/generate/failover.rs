//! The reservation travels with the data: to standbys, into dumps, and into copies of a database.

use harness::{Config, Ledger, Server, Stage, Stop, output};

const TABLE: &str = "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_nextval())";
const INSERT: &str = "INSERT INTO t SELECT FROM generate_series(1, 1000) RETURNING id";

#[test]
fn a_standby_decodes_and_once_promoted_starts_above_its_primary_with_its_clock_behind() {
    let mut primary = Server::start();
    primary.connect().run(TABLE);
    let standby = Config::default().clock("-1h").start_standby_of(&primary);
    let mut ledger = Ledger::default();
    ledger.note(primary.connect().column(INSERT));
    standby.catch_up_with(&primary);

    let mut conn = standby.connect();
    conn.refuses("SELECT snowflake_nextval()", "25006", "on a standby");
    conn.refuses("SELECT snowflake_accept_clock(rewind => true)", "25006", "on a standby");
    assert_eq!(conn.status("ready, reason"), "f|cannot generate IDs on a standby");
    assert_eq!(conn.text("SELECT count(snowflake_time(id)) FROM t"), "1000");

    primary.stop(Stop::Immediate);
    standby.promote();
    standby.assert_clock_off_by(-3_600_000);
    ledger.note(conn.column(INSERT));
}

#[test]
fn a_standby_without_the_library_replays_the_reservation() {
    let primary = Server::start();
    primary.connect().run(TABLE);
    let standby =
        Config::default().stage(Stage::current().without_extension()).start_standby_of(&primary);
    primary.connect().run(INSERT);
    standby.catch_up_with(&primary);

    let mut conn = standby.connect();
    assert_eq!(conn.fails("SELECT snowflake_time(1)").code().code(), "58P01");
    let look = "SELECT last_value, (SELECT count(*) FROM t) FROM snowflake_reservation";
    assert_eq!(conn.text(look), primary.connect().text(look));
    let dumped = "SELECT _snowflake.reservation_to_dump()";
    assert_eq!(conn.text(dumped), primary.connect().text(dumped));
}

#[test]
fn a_dump_by_an_ordinary_role_restores_above_every_id_with_the_clock_behind() {
    let source = Server::start();
    let (mut conn, mut ledger) = (source.connect(), Ledger::default());
    conn.run(&format!("{TABLE}; CREATE ROLE reader LOGIN; GRANT SELECT ON t TO reader"));
    ledger.note(conn.column(INSERT));
    ledger.draw(&mut conn, 1);
    let dump = source.dir().join("dump");
    output(source.tool("pg_dump").args(["-U", "reader", "-Fc", "--no-acl", "-f"]).arg(&dump));

    // The target's generator is already running, and has written reservations of its own.
    let target = Config::default().clock("-1h").start();
    target.connect().next_id();
    target.connect().run("CREATE DATABASE restored");
    output(target.tool("pg_restore").args(["-1", "-d", "restored"]).arg(&dump));
    target.assert_clock_off_by(-3_600_000);
    ledger.note(target.connect_with("dbname=restored").column(INSERT));
}

#[test]
fn a_database_made_from_a_template_starts_above_it() {
    let mut server = Config::default().clock("+0").start();
    let (mut template, mut ledger) = (server.create_database("template"), Ledger::default());
    ledger.draw(&mut template, 10);
    drop(template);
    server.connect().run("CREATE DATABASE now TEMPLATE template");
    server.connect().run("CREATE DATABASE later TEMPLATE template");
    let mut now = Ledger { last: ledger.last };
    now.draw_well_dated(&mut server.connect_with("dbname=now"));

    server.move_clock("-1h");
    server.restart(Stop::Immediate);
    ledger.draw(&mut server.connect_with("dbname=later"), 10);
    now.draw(&mut server.connect_with("dbname=now"), 10);
}

#[test]
fn dropping_and_creating_the_extension_loses_nothing() {
    let mut server = Config::default().clock("+0").set("wal_writer_delay", "10s").start();
    let mut ledger = Ledger::default();
    for (clock, draws_again) in [("-1h", true), ("-2h", false)] {
        let mut conn = server.connect();
        ledger.draw(&mut conn, 10);
        server.connect().run("DROP EXTENSION snowflake_id; CREATE EXTENSION snowflake_id");
        if draws_again {
            // Under the old sequence's reservation, unless the connection has let go of that.
            conn.run("SELECT pg_sleep(0.01)");
            ledger.draw(&mut conn, 10);
            assert_eq!(conn.status("reserved_until > snowflake_time(snowflake_lastval())"), "t");
        }
        server.move_clock(clock);
        server.restart(Stop::Immediate);
    }
    ledger.draw(&mut server.connect(), 10);
}
