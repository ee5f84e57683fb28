//! One role cannot take all the keys' places, nor all the ways to Redis.

use harness::Redis;

use super::*;

/// A greedy role, another role in its database, and the same role in another database.
fn tenants(server: &Server) -> [Conn; 3] {
    server.create_database("other").run("CREATE ROLE greedy LOGIN; CREATE ROLE clerk LOGIN");
    ["user=greedy", "user=clerk", "user=greedy dbname=other"].map(|who| server.connect_with(who))
}

/// Runs a call of `key`, and `then` as soon as that waits.
fn while_waiting(
    server: &Server,
    conn: &mut Conn,
    key: &str,
    then: impl FnOnce(),
) -> Result<i64, postgres::Error> {
    let is_waiting = format!(
        "SELECT wait_event_type IS NOT DISTINCT FROM 'Extension' FROM pg_stat_activity WHERE pid = {}",
        conn.pid()
    );
    let mut watcher = server.connect();
    thread::scope(|scope| {
        let running = scope.spawn(|| Ok(conn.client.query_one(&call(key), &[])?.get(0)));
        eventually("the call waits or ends", || running.is_finished() || watcher.one(&is_waiting));
        then();
        running.join().unwrap()
    })
}

#[test]
fn a_role_that_cycles_through_more_keys_than_there_are_places_locks_nobody_out() {
    let server = at_noon().start();
    let [mut greedy, clerk, other] = tenants(&server);
    let mut quiet = [(clerk, "order"), (other, "refund")];
    let move_to = |second: i64| server.move_clock(&format!("2025-03-01 13:00:{second:02}"));
    let mut greedy_ids = Vec::new();
    let mut cycle = || {
        greedy_ids.push(next(&mut greedy, "k1"));
        let keys = "SELECT snowflake_daily_nextval('k' || n) FROM generate_series(1, 1100) n";
        greedy.refuses(keys, "54000", "1024 keys");
    };

    // The first call finds every place taken, and waits for the next second at most.
    for (second, (conn, key)) in (0..).zip(&mut quiet) {
        move_to(second);
        cycle();
        let id = while_waiting(&server, conn, key, || move_to(second + 1)).unwrap();
        assert_eq!((second_of(id), counter_of(id)), (NOON + 3601 + second, 1));
    }
    // From then on the key keeps its place, although it is the one that is idle longest.
    for (second, count) in [(10, 2), (20, 3)] {
        move_to(second);
        cycle();
        for (conn, key) in &mut quiet {
            let id = next(conn, key);
            assert_eq!((second_of(id), counter_of(id)), (NOON + 3600 + second, count));
        }
    }
    assert!(greedy_ids.is_sorted_by(|a, b| a < b));
}

#[test]
fn a_role_whose_requests_hang_leaves_others_a_way_to_redis() {
    let redis = Redis::start();
    let server = at_noon().preload().set("snowflake_id.counter_url", &redis.url()).start();
    let [mut greedy, mut clerk, mut other] = tenants(&server);
    next(&mut greedy, "first");
    let mut superuser = server.connect();
    // A request outlives its call, so Redis later shows which calls had got a lane.
    let mut ask_and_leave = |conn: &mut Conn, key: &str| {
        let cancel = format!("SELECT pg_cancel_backend({})", conn.pid());
        while_waiting(&server, conn, key, || superuser.run(&cancel)).unwrap_err();
    };
    redis.pause();
    (0..8).for_each(|n| ask_and_leave(&mut greedy, &format!("k{n}")));
    ask_and_leave(&mut clerk, "order");
    ask_and_leave(&mut other, "refund");
    redis.resume();
    let fetched = ["EXISTS", "id:counter:order:20250301", "id:counter:refund:20250301"];
    eventually("both requests reach Redis", || redis.command(&fetched) == "2");
}
