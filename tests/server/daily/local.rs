//! Counters in shared memory.

use harness::Stop;

use super::*;

#[test]
fn each_key_counts_from_one_across_databases_and_rollbacks_with_no_set_up() {
    let server = Config::default().unset("snowflake_id.worker_id").start();
    let mut conn = server.connect();
    conn.run("CREATE ROLE clerk; SET ROLE clerk; BEGIN READ ONLY");
    assert!(conn.one::<bool>(
        "SELECT snowflake_time(snowflake_daily_nextval('first'), 'daily')
                BETWEEN date_trunc('second', now()) AND clock_timestamp()"
    ));

    let server = at_noon().start();
    let (mut conn, mut other) = (server.connect(), server.create_database("other"));
    conn.run(&format!("BEGIN; {}; ROLLBACK", call("order")));
    let ids = [next(&mut other, "order"), next(&mut conn, "order"), next(&mut conn, "Order")];
    assert_eq!(ids.map(counter_of), [2, 3, 1]);
    assert!(conn.one::<bool>("SELECT snowflake_daily_nextval(NULL) IS NULL"));
}

#[test]
fn sixteen_clients_count_each_utc_day_from_one_across_midnight_and_a_step_back_over_it() {
    for counters in counters_around_midnight(&at_noon().start()).into_values() {
        assert!(counters.iter().copied().eq(1..=counters.len() as i64));
    }
}

#[test]
fn a_crash_and_restart_within_one_second_repeats_no_id() {
    // A background flush would hide a missing one.
    let config = at_noon().set("wal_writer_delay", "10s").set("bgwriter_delay", "10s");
    let mut server = config.start();
    let mut ids = Vec::new();
    for _ in 0..2 {
        // The clock stands still, so the second is the same however long the restart takes.
        server.move_clock("2025-03-01 13:00:00");
        assert_eq!(server.connect().text("SELECT clock_timestamp()"), "2025-03-01 13:00:00+00");
        let life = crowd(&server, "order", |all_draw| all_draw());
        assert!(life.iter().any(|&id| counter_of(id) == 1), "the counter starts again");
        ids.extend(life);
        server.restart(Stop::Kill);
    }
    assert!(server.log().contains("automatic recovery"));
    assert_distinct(&mut ids);
}

#[test]
fn after_a_restart_a_key_starts_in_a_second_that_no_database_has_used() {
    let mut server = at_noon().start();
    server.create_database("other");
    let before = next(&mut server.connect(), "order");
    server.stop(Stop::Immediate);
    server.move_clock(&clock_at(second_of(before)));
    server.launch();
    let after = next(&mut server.connect_with("dbname=other"), "order");
    assert!(second_of(after) > second_of(before) && counter_of(after) == 1);
}

#[test]
fn a_step_back_follows_on_clock_backward() {
    let server = at_noon().set("snowflake_id.on_clock_backward", "error").start();
    let mut conn = server.connect();
    let before = next(&mut conn, "order");
    server.move_clock(&clock_at(NOON - 3600));
    conn.refuses(&call("order"), "55000", "behind");

    server.set("snowflake_id.on_clock_backward", "wait");
    let timed = format!("BEGIN; SET LOCAL statement_timeout = '200ms'; {}", call("order"));
    assert_eq!(conn.fails(&timed).code().code(), "57014");
    conn.run("ROLLBACK");

    server.set("snowflake_id.on_clock_backward", "continue");
    assert_eq!(next(&mut conn, "order"), before + 1);
}

#[test]
fn a_leap_is_not_trusted_and_a_rewind_brings_a_key_back_from_one() {
    const YEAR: i64 = 365 * 86_400;
    let server = at_noon().start();
    let mut conn = server.connect();
    let first = next(&mut conn, "order");
    server.move_clock(&clock_at(NOON + YEAR));
    let wary = next(&mut conn, "order");
    conn.run("SELECT snowflake_accept_clock()");
    let leapt = next(&mut conn, "order");
    server.move_clock(&clock_at(NOON + 3600));
    let stuck = next(&mut conn, "order");
    conn.run("SELECT snowflake_accept_clock(rewind => true)");
    let mended = next(&mut conn, "order");
    let is_ahead = [first, wary, leapt, stuck, mended].map(|id| second_of(id) > MIDNIGHT);
    assert_eq!(is_ahead, [false, false, true, true, false]);
    assert!(mended > wary);

    server.move_clock("2091-01-01 00:00:00");
    conn.run("SELECT snowflake_accept_clock()");
    conn.refuses(&call("order"), "2200H", "ends at 2090");
}

#[test]
fn keys_past_the_limits_are_refused_and_a_dropped_key_repeats_no_id() {
    let server = at_noon().start();
    let mut conn = server.connect();
    next(&mut conn, &"é".repeat(128));
    conn.refuses(&call(&"é".repeat(129)), "54000", "258 bytes");
    conn.refuses("SELECT snowflake_daily_nextval(repeat('k', 10000000))", "54000", "limit is 256");
    // Stored with a short header, compressed in the row, and out of it.
    conn.run(
        "CREATE TABLE stored AS SELECT n, repeat('k', n) AS key FROM unnest('{3,5000,1000000}'::int[]) n",
    );
    let stored = |n| format!("SELECT snowflake_daily_nextval(key) FROM stored WHERE n = {n}");
    assert_eq!([next(&mut conn, "kkk"), conn.one(&stored(3))].map(counter_of), [1, 2]);
    for n in [5000, 1_000_000] {
        conn.refuses(&stored(n), "54000", &format!("{n} bytes"));
    }

    let thousand = |prefix| {
        format!("SELECT snowflake_daily_nextval('{prefix}' || k) FROM generate_series(1, 1024) k")
    };
    server.move_clock("2025-03-01 13:00:00");
    let before: Vec<i64> = conn.column(&thousand("a"));
    conn.refuses(&call("one more"), "54000", "1024 keys");
    assert_eq!(next(&mut conn, "a1"), before[0] + 1);

    server.move_clock("2025-03-01 13:00:01");
    conn.run(&thousand("b"));
    server.move_clock("2025-03-01 13:00:02");
    next(&mut conn, "b1");
    // Back into the second in which the dropped keys were used.
    server.move_clock("2025-03-01 13:00:00");
    let after = next(&mut conn, "a1");
    assert!(counter_of(after) == 1 && after > before[0] + 1, "{after:x}");
}

#[test]
fn a_key_is_the_same_in_databases_of_any_encoding() {
    let server = at_noon().start();
    for (count, encoding) in (1..).zip(["UTF8", "LATIN1", "EUC_JP", "SQL_ASCII"]) {
        let create = format!("CREATE DATABASE d{count} TEMPLATE template0 ENCODING '{encoding}'");
        server.connect().run(&create);
        let mut conn = server.connect_with(&format!("dbname=d{count}"));
        conn.run("CREATE EXTENSION snowflake_id");
        assert_eq!(counter_of(next(&mut conn, "café")), count, "{encoding}");
    }
}

#[test]
fn a_standby_refuses_and_once_promoted_starts_above_its_primary() {
    let primary = at_noon().start();
    let standby = at_noon().clock(&clock_at(NOON - 3600)).start_standby_of(&primary);
    let before = next(&mut primary.connect(), "order");
    standby.catch_up_with(&primary);
    let mut conn = standby.connect();
    conn.refuses(&call("order"), "25006", "standby");
    standby.promote();
    assert!(second_of(next(&mut conn, "order")) > second_of(before));
}
