//! Counters in Redis.

use std::collections::BTreeSet;
use std::time::Duration;

use harness::{Redis, Signal, blocks_run_by, signal};

use super::*;

const URL: &str = "snowflake_id.counter_url";
const ORDER: &str = "id:counter:order:20250301";

fn server_on(url: &str) -> Server {
    at_noon().preload().set(URL, url).start()
}

fn stored(redis: &Redis, name: &str) -> i64 {
    redis.command(&["GET", name]).parse().expect(name)
}

fn worker_pid(conn: &mut Conn) -> i32 {
    let find = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'snowflake_id counters'";
    eventually("the worker runs", || !conn.text(find).is_empty());
    conn.one(find)
}

#[test]
fn two_servers_and_a_plain_client_never_share_a_counter_value() {
    let redis = Redis::start();
    let servers = [server_on(&redis.url()), server_on(&redis.url())];
    let (mut plain, mut second) = (Vec::new(), Vec::new());
    let first = crowd(&servers[0], "order", |first_draws| {
        second = crowd(&servers[1], "order", |second_draws| {
            for _ in 0..5 {
                let values = redis.command(&["-r", "100", "INCR", ORDER]);
                plain.extend(values.lines().map(|value| value.parse::<i64>().unwrap()));
                first_draws();
                second_draws();
            }
        });
    });
    let counters = |ids: Vec<i64>| ids.into_iter().map(counter_of).collect::<Vec<_>>();
    let drawn = [counters(first), counters(second), plain];
    for (one, other) in [(0, 1), (1, 2), (2, 0)] {
        let (one, other) = (drawn[one].iter(), drawn[other].iter());
        assert!(one.clone().min() < other.clone().max() && other.min() < one.max(), "no overlap");
    }
    let mut all = drawn.concat();
    assert_distinct(&mut all);
    assert!(all[all.len() - 1] <= stored(&redis, ORDER));
}

#[test]
fn a_block_is_used_only_on_its_own_utc_day_and_old_days_expire() {
    let redis = Redis::start();
    // Far apart, so that a value shows which day's key it came from.
    redis.command(&["SET", ORDER, "1000000000"]);
    for (day, counters) in counters_around_midnight(&server_on(&redis.url())) {
        let name = format!("id:counter:order:{day}");
        assert_eq!(counters[0], if name == ORDER { 1_000_000_001 } else { 1 });
        assert!(counters[counters.len() - 1] <= stored(&redis, &name));
        let ttl: i64 = redis.command(&["TTL", &name]).parse().unwrap();
        assert!((86_400..=2 * 86_400).contains(&ttl), "{ttl}");
    }
}

#[test]
fn a_quiet_key_wastes_nothing_and_a_busy_one_makes_few_round_trips() {
    let redis = Redis::start();
    redis.command(&["SET", ORDER, "0", "EX", "1000000"]);
    let server = server_on(&redis.url());
    let mut conn = server.connect();
    for count in 1..=4 {
        assert_eq!((counter_of(next(&mut conn, "order")), stored(&redis, ORDER)), (count, count));
        thread::sleep(Duration::from_millis(200));
    }
    draw(&mut conn, "order", 30_000);
    let stats = redis.command(&["INFO", "commandstats"]);
    let fetches = stats.split_once("cmdstat_incrby:calls=").unwrap().1.split_once(',').unwrap().0;
    assert!(fetches.parse::<i64>().unwrap() < 300, "{fetches}");
    assert!(stored(&redis, ORDER) <= 2 * 30_004);
    let ttl: i64 = redis.command(&["TTL", ORDER]).parse().unwrap();
    assert!(ttl > 900_000, "another client's longer expiry is kept");
}

#[test]
fn keys_stay_data_also_when_many_are_fetched_at_once() {
    let redis = Redis::start();
    let server = server_on(&redis.url());
    let (long, injected) = ("é".repeat(128), "x\r\nFLUSHALL\r\n");
    let odd = ["a:b", " a b ", "{tag}", injected, "订单", "", "*", "'\"\\", "%s", "a", "A", &long];
    next(&mut server.connect(), "order");
    redis.pause();
    thread::scope(|scope| {
        for (key, server) in odd.map(|key| (key, &server)) {
            scope.spawn(move || {
                let mut client = server.connect().client;
                let sql = "SELECT snowflake_daily_nextval($1)";
                eventually("the key gets an ID", || client.query(sql, &[&key]).is_ok());
            });
        }
        let mut conn = server.connect();
        let waiting = "SELECT count(*) > 8 FROM pg_stat_activity WHERE query LIKE '%nextval($1)'";
        eventually("more keys wait than there are lanes", || conn.one(waiting));
        redis.resume();
    });
    for key in odd {
        assert!(stored(&redis, &format!("id:counter:{key}:20250301")) > 0);
    }
    assert_eq!(redis.command(&["DBSIZE"]), (odd.len() + 1).to_string());
}

#[test]
fn a_paused_or_restarted_redis_gives_errors_and_then_recovery() {
    let mut redis = Redis::start();
    let server = server_on(&redis.url());
    let mut conn = server.connect();
    let mut ids = vec![next(&mut conn, "order")];

    redis.pause();
    let timed = format!("BEGIN; SET LOCAL statement_timeout = '100ms'; {}", call("order"));
    assert_eq!(conn.fails(&timed).code().code(), "57014");
    conn.run("ROLLBACK");
    conn.refuses(&call("order"), "55000", "did not answer");
    redis.resume();
    ids.extend(draw(&mut conn, "order", 100));

    redis.stop();
    conn.refuses(&call("refund"), "55000", "unreachable");
    redis.launch();
    assert_eq!(redis.command(&["DBSIZE"]), "0");
    ids.extend(draw(&mut conn, "order", 1000));
    assert!(!ids.iter().copied().map(counter_of).is_sorted(), "the counter starts again");
    assert!(ids.is_sorted_by(|a, b| a < b));
}

#[test]
fn a_stopped_worker_gives_an_error_and_a_terminated_one_comes_back() {
    let redis = Redis::start();
    // On the real clock, which is what the postmaster's signal handlers time a restart by.
    let server = Config::default().preload().set(URL, &redis.url()).start();
    let mut conn = server.connect();
    let (first, worker) = (next(&mut conn, "order"), worker_pid(&mut conn));
    signal(worker, Signal::SIGSTOP);
    let outcome = conn.client.batch_execute(&call("order"));
    signal(worker, Signal::SIGCONT);
    assert_eq!(outcome.unwrap_err().code().unwrap().code(), "55000");

    // With a request in its hands.
    redis.pause();
    conn.fails(&format!("SET statement_timeout = '300ms'; {}", call("refund")));
    conn.run(&format!("SELECT pg_terminate_backend({worker}, 60000)"));
    redis.resume();
    assert_ne!(worker_pid(&mut conn), worker);
    next(&mut conn, "refund");
    assert!(next(&mut conn, "order") > first);
}

#[test]
fn a_counter_past_32_bits_or_that_is_no_counter_is_refused_and_left_alone() {
    let redis = Redis::start();
    let server = server_on(&redis.url());
    let mut conn = server.connect();
    for (value, sql_state, words) in [
        ("-5", "55000", "no counter"),
        ("soon", "55000", ORDER),
        ("1.5", "55000", "no counter"),
        ("", "55000", "no counter"),
        ("4294967295", "2200H", "used up"),
        ("9223372036854775807", "2200H", "20250301"),
    ] {
        redis.command(&["SET", ORDER, value]);
        conn.refuses(&call("order"), sql_state, words);
        assert_eq!([redis.command(&["GET", ORDER]), redis.command(&["TTL", ORDER])], [value, "-1"]);
    }
    redis.command(&["RPUSH", "id:counter:list:20250301", "1"]);
    conn.refuses(&call("list"), "55000", "no counter");

    redis.command(&["SET", ORDER, "4294967290"]);
    let counters = draw(&mut conn, "order", 5).into_iter().map(counter_of);
    assert!(counters.eq(4_294_967_291..=4_294_967_295));
    conn.refuses(&call("order"), "2200H", "used up");
    server.set(URL, "");
    conn.refuses(&call("order"), "2200H", "used up");
    server.move_clock(&clock_at(MIDNIGHT));
    assert_eq!(counter_of(next(&mut conn, "order")), 1);
}

#[test]
fn setting_changing_and_unsetting_the_url_takes_effect_and_repeats_no_id() {
    let (one, other) = (Redis::start(), Redis::start());
    let server = at_noon().preload().start();
    let mut conn = server.connect();
    let mut ids = crowd(&server, "order", |all_draw| {
        all_draw();
        for redis in [&one, &other] {
            server.set(URL, &redis.url());
            let counter = counter_of(next(&mut conn, "order"));
            assert!(counter <= stored(redis, ORDER));
            all_draw();
        }
        server.reset(URL);
        all_draw();
    });
    let starts = ids.iter().filter(|&&id| counter_of(id) <= 20).map(|&id| second_of(id));
    assert!(starts.collect::<BTreeSet<_>>().len() >= 3, "each source counts from 1");
    assert_distinct(&mut ids);
    let fetched = stored(&other, ORDER);
    draw(&mut conn, "order", 2 * fetched as usize);
    assert_eq!(stored(&other, ORDER), fetched);
}

#[test]
fn a_running_statement_follows_a_change_of_the_url() {
    let (one, other) = (Redis::start(), Redis::start());
    let server = server_on(&one.url());
    let (mut running, mut conn) = (server.connect(), server.connect());
    conn.run("SELECT pg_advisory_lock(1)");
    let sql = format!("{}, pg_advisory_lock(1), snowflake_daily_nextval('refund')", call("order"));
    let statement = thread::spawn(move || running.run(&sql));
    eventually("the statement waits", || conn.one("SELECT bool_or(NOT granted) FROM pg_locks"));
    server.set(URL, &other.url());
    next(&mut conn, "order");
    drop(conn);
    statement.join().unwrap();
    assert_eq!([one, other].map(|redis| redis.command(&["DBSIZE"])), ["1", "2"]);
}

#[test]
fn a_bad_set_up_is_an_error_that_shows_no_password_and_never_a_local_counter() {
    let redis = Redis::start_with(&["--requirepass", "right-secret"]);
    let with = |password: &str| redis.url().replace("://", &format!("://:{password}@"));
    let unloaded = at_noon().set(URL, &with("right-secret")).start();
    unloaded.connect().refuses(&call("order"), "55000", "shared_preload_libraries");
    let mut evader = unloaded.connect();
    evader.run(&format!("SET {URL} = ''"));
    evader.refuses(&call("order"), "55000", "shared_preload_libraries");

    let server = server_on(&with("wrong-secret"));
    let mut conn = server.connect();
    let mut shown = format!("{:?}", conn.refuses(&call("order"), "55000", "password"));
    shown += &server.log();
    let misspelt = server_on("reddis://:wrong-secret@127.0.0.1");
    shown += &format!("{:?}", misspelt.connect().refuses(&call("order"), "55000", "redis://"));
    assert!(!shown.contains("-secret"), "{shown}");

    server.set(URL, &with("right-secret"));
    assert_eq!(counter_of(next(&mut conn, "order")), 1);
}

#[test]
fn the_manuals_redis_user_can_count() {
    let redis = Redis::start();
    for block in blocks_run_by("docs/daily-counters.md", "the_manuals_redis_user_can_count") {
        assert_eq!(redis.command(&block.split_whitespace().collect::<Vec<_>>()), "OK");
    }
    let server = server_on(&redis.url().replace("://", "://shop:secret@"));
    assert_eq!(counter_of(next(&mut server.connect(), "order")), stored(&redis, ORDER));
}
