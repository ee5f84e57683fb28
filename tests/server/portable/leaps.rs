//! Partition maintenance after the clock has leapt forward.

use harness::{Config, Conn, Server};

const MAINTAIN: &str =
    "CALL snowflake_maintain_partitions('events', 'month', ahead => 1, keep => '3 months')";

/// A table with one fresh row, on a clock that then leaps a year.
fn leap(server: &Server) -> Conn {
    let mut conn = server.create_portable_database("shop");
    conn.run(&format!(
        "CREATE TABLE events (id bigint DEFAULT snowflake_id()) PARTITION BY RANGE (id);
         {MAINTAIN}; INSERT INTO events DEFAULT VALUES"
    ));
    server.move_clock("+365d");
    server.assert_clock_off_by(365 * 86_400_000);
    conn
}

fn rows_after_maintenance(conn: &mut Conn) -> i64 {
    conn.run(MAINTAIN);
    conn.one("SELECT count(*) FROM events")
}

#[test]
fn a_leap_detaches_nothing_until_it_has_held_for_a_day() {
    let server = Config::bare().clock("+0").start();
    let mut conn = leap(&server);
    // An ID that follows the clock does not vouch for it.
    conn.next_id();
    assert_eq!(rows_after_maintenance(&mut conn), 1);
    conn.run("INSERT INTO events DEFAULT VALUES");
    server.move_clock("+8780h");
    conn.next_id();
    assert_eq!(rows_after_maintenance(&mut conn), 2);
    server.move_clock("+8785h");
    assert_eq!(rows_after_maintenance(&mut conn), 1);
}

#[test]
fn a_leap_that_is_corrected_is_forgotten_and_one_that_is_accepted_counts() {
    let server = Config::bare().clock("+0").start();
    let mut conn = leap(&server);
    for clock in ["+365d", "+0", "+365d"] {
        server.move_clock(clock);
        assert_eq!(rows_after_maintenance(&mut conn), 1);
        assert_eq!(
            conn.text("SELECT _snowflake.expiry_time() >= now() - interval '1 ms'") == "t",
            clock == "+0"
        );
    }
    conn.run("SELECT snowflake_accept_clock()");
    assert_eq!(rows_after_maintenance(&mut conn), 0);
}
