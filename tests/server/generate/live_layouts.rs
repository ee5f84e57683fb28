//! Generating in layouts other than the default.

use std::sync::atomic::Ordering::Relaxed;

use harness::{Config, Ledger, Server, Stop, eventually};

#[test]
fn every_preset_generates_and_its_spellings_share_a_generator() {
    let server = Config::default().set("snowflake_id.worker_id", "0").start();
    let mut conn = server.connect();
    for layout in ["twitter", "discord", "instagram", "sonyflake", "mastodon", "pgedge", "js53"] {
        assert!(conn.one::<bool>(&format!(
            "SELECT snowflake_time(snowflake_nextval('{layout}'), '{layout}')
                    BETWEEN now() - interval '10ms' AND clock_timestamp()"
        )));
    }
    let spellings = "SELECT unnest(ARRAY[snowflake_nextval(), snowflake_nextval('TWITTER'),
        snowflake_nextval('time=41,datacenter=5,worker=5,sequence=12,epoch=1288834974657')])
        FROM generate_series(1, 5000)";
    Ledger::default().note(conn.column(spellings));
    let by_parameter =
        conn.client.query_one("SELECT snowflake_nextval($1::text::snowflake_layout)", &[&"js53"]);
    assert!(by_parameter.unwrap().get::<_, i64>(0) < 1 << 53);
}

#[test]
fn two_sequence_bits_stay_in_order_whichever_side_the_worker_is_on() {
    let server = Server::start();
    let mut conns = [server.connect(), server.connect()];
    for fields in ["worker=5 sequence=2", "sequence=2 worker=5", "worker=5 sequence=0"] {
        let draw = format!(
            "SELECT snowflake_nextval('time=41 {fields} epoch=2020-01-01') FROM generate_series(1, 7)"
        );
        let mut ledger = Ledger::default();
        (0..100).for_each(|turn| _ = ledger.note(conns[turn % 2].column(&draw)));
    }
}

#[test]
fn the_last_tick_works_and_the_next_is_refused() {
    for (layout, last_tick, end, worker, ids, last_id) in [
        ("twitter", "2080-07-10 17:30:30.2085", "2080-07-10 17:30:30.2095", "31", 4096, i64::MAX),
        ("js53", "2089-09-06 15:47:35.5515", "2089-09-06 15:47:35.5525", "31", 128, (1 << 53) - 1),
    ] {
        let datacenter = if layout == "twitter" { "31" } else { "0" };
        let config = Config::default().set("snowflake_id.datacenter_id", datacenter);
        let server = config.set("snowflake_id.worker_id", worker).clock(last_tick).start();
        let mut conn = server.connect();
        let draw = format!("SELECT snowflake_nextval('{layout}')");
        let drawn = conn.column(&format!("{draw} FROM generate_series(1, {ids})"));
        assert_eq!(Ledger::default().note(drawn), last_id);
        conn.refuses(&draw, "2200H", "has no IDs left");
        server.move_clock(end);
        conn.refuses(&draw, "2200H", "outside the range");
    }
}

#[test]
fn layouts_past_the_limit_are_refused_and_an_idle_one_gives_way_safely() {
    let server = Config::default().clock("2030-01-01 00:00:00").start();
    let mut conn = server.connect();
    let draw = |epochs: &str| {
        format!(
            "SELECT snowflake_nextval(('time=42 worker=5 sequence=12 epoch=' || n)::snowflake_layout)
             FROM generate_series({epochs}) n"
        )
    };
    let first: Vec<i64> = conn.column(&draw("1, 128"));
    conn.refuses(&draw("129, 129"), "54000", "128 layouts");

    server.move_clock("2030-01-01 00:00:05");
    conn.run(&draw("129, 256"));
    server.move_clock("2030-01-01 00:00:10");
    conn.run(&draw("256, 256"));
    // The first layouts have lost their slots, and come back in the very millisecond they left.
    server.move_clock("2030-01-01 00:00:00");
    let again: Vec<i64> = conn.column(&draw("1, 100"));
    assert!(first.iter().zip(again).all(|(first, again)| *first < again));
}

#[test]
fn a_long_tick_is_not_reused_after_a_crash() {
    let mut server = Config::default().clock("+0").start();
    let draw = "SELECT snowflake_nextval('time=31 worker=5 sequence=12 unit=1s epoch=2020-01-01')";
    let mut ledger = Ledger::default();
    for clock in ["+0", "-1h", "-1h"] {
        ledger.note([server.connect().one(draw)]);
        server.move_clock(clock);
        server.restart(Stop::Immediate);
    }
    ledger.note([server.connect().one(draw)]);
}

/// Draws one ID in each of some invented layouts.
fn invented(first: u32, last: u32) -> String {
    format!(
        "SELECT snowflake_nextval(('time=42 worker=5 sequence=12 epoch=' || n)::snowflake_layout)
         FROM generate_series({first}, {last}) n"
    )
}

#[test]
fn a_role_that_keeps_every_slot_busy_locks_no_other_role_or_database_out() {
    let server = Server::start();
    let mut other = server.create_database("other");
    other.run("CREATE ROLE clerk LOGIN");
    let mut greedy = server.connect();
    greedy.run(&invented(1, 128));
    let is_over = std::sync::atomic::AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // It goes for every slot that comes free, too.
            for n in (1..=140).cycle().take_while(|_| !is_over.load(Relaxed)).take(100_000) {
                let _ = greedy.client.batch_execute(&invented(n, n));
                std::thread::sleep(std::time::Duration::from_micros(200));
            }
        });
        let drawn = ["twitter", "js53", "time=43 worker=5 sequence=12 epoch=7"].map(|layout| {
            other.client.query_one(&format!("SELECT snowflake_nextval('{layout}')"), &[])
        });
        let own_preset =
            server.connect().client.query_one("SELECT snowflake_nextval('discord')", &[]);
        let by_clerk = server.connect_with("user=clerk").client.batch_execute(&invented(999, 999));
        is_over.store(true, Relaxed);
        by_clerk.unwrap();
        assert!(drawn.iter().all(Result::is_ok) && own_preset.is_ok(), "{drawn:?} {own_preset:?}");
    });
}

#[test]
fn the_status_tells_of_full_slots_and_they_are_freed_while_the_clock_is_behind() {
    let server = Config::default().clock("+0").start();
    let mut conn = server.connect();
    conn.run(&invented(1, 1));
    server.move_clock("-1h");
    let first: Vec<i64> = conn.column(&invented(1, 128));
    conn.refuses(&invented(129, 129), "54000", "128 layouts");
    assert_eq!(conn.status("ready, reason"), "t|too many layouts are in use");

    eventually("a slot is freed", || conn.status("reason").is_empty());
    conn.run("SELECT pg_sleep(0.5)");
    conn.run(&invented(129, 129));
    // The first layout has lost its slot to that one, and comes back above its last ID.
    assert!(conn.one::<i64>(&invented(1, 1)) > first[0]);
}
