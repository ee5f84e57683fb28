//! Drawing IDs on a healthy server.

use std::io::Write;
use std::thread;

use harness::{Config, Ledger, Server, eventually, time_of};

#[test]
fn a_key_default_gives_well_dated_ids_with_and_without_preloading() {
    for config in [Config::default(), Config::default().preload()] {
        let server = config
            .set("snowflake_id.worker_id", "0")
            .set("snowflake_id.datacenter_id", "31")
            .start();
        let mut conn = server.connect();
        conn.run("CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_nextval())");
        let identity = "INSERT INTO orders DEFAULT VALUES
            RETURNING (snowflake_decode(id)).datacenter_id, (snowflake_decode(id)).worker_id";
        assert_eq!(conn.text(identity), "31|0");
        let mut ledger = Ledger::default();
        (0..200).for_each(|_| ledger.draw_well_dated(&mut conn));
        assert!(conn.one::<bool>(
            "SELECT sum(allocated_size) <= 65536 FROM pg_shmem_allocations WHERE name LIKE 'snowflake%'"
        ));
    }
}

#[test]
fn reconnecting_clients_in_two_databases_draw_ten_million_ids_in_order() {
    let server = Server::start();
    server.create_database("other");
    let client = |number: usize| {
        let mut ids: Vec<i64> = Vec::new();
        for _ in 0..5 {
            let mut conn = server.connect_with(["dbname=postgres", "dbname=other"][number % 2]);
            let drawn: Vec<i64> =
                conn.one("SELECT ARRAY(SELECT snowflake_nextval() FROM generate_series(1, 62500))");
            ids.extend(drawn);
        }
        Ledger::default().note(ids.iter().copied());
        ids
    };
    let mut all: Vec<i64> = thread::scope(|scope| {
        let clients: Vec<_> = (0..32).map(|number| scope.spawn(move || client(number))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    all.sort();
    all.dedup();
    assert_eq!(all.len(), 10_000_000);
    assert_eq!(server.connect().status("ids_issued, clock_steps_back"), "10000000|0");
}

#[test]
fn a_call_that_starts_later_gets_a_larger_id_on_any_connection() {
    let server = Server::start();
    let mut conns = [server.connect(), server.create_database("other"), server.connect()];
    let mut ledger = Ledger::default();
    for turn in 0..600 {
        ledger.draw(&mut conns[turn % 3], 3);
    }
    // A new connection must not take this life's reservation for an earlier one's.
    for database in ["postgres", "other"].repeat(5) {
        ledger.draw_well_dated(&mut server.connect_with(&format!("dbname={database}")));
    }
}

#[test]
fn rewrites_copies_parallel_plans_and_read_only_transactions_get_distinct_ids() {
    let server = Server::start();
    let mut conn = server.connect();
    conn.run(
        "CREATE TABLE source AS SELECT generate_series(1, 20000) AS n;
         CREATE TABLE t AS TABLE source;
         ALTER TABLE t ADD COLUMN id bigint PRIMARY KEY DEFAULT snowflake_nextval()",
    );
    let mut copy = conn.client.copy_in("COPY t (n) FROM STDIN").unwrap();
    copy.write_all("1\n".repeat(20000).as_bytes()).unwrap();
    copy.finish().unwrap();

    conn.run("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0");
    // PostgreSQL plans no INSERT in parallel itself, but it does plan a query that one calls.
    let select = "SELECT n, snowflake_nextval() AS id FROM source";
    let plan = conn.text(&format!("EXPLAIN ANALYZE CREATE TABLE gathered AS {select}"));
    assert!(plan.contains("Workers Planned: 2"), "{plan}");
    conn.run(&format!("INSERT INTO t TABLE gathered; INSERT INTO t {select}"));

    conn.run("BEGIN READ ONLY");
    let id = conn.next_id();
    assert!(conn.one::<bool>("SELECT pg_current_xact_id_if_assigned() IS NULL"));
    conn.run(&format!("COMMIT; INSERT INTO t VALUES (0, {id})"));
    assert_eq!(conn.text("SELECT count(DISTINCT id) FROM t"), "80001");
}

#[test]
fn lastval_is_the_connections_own_and_includes_a_triggers() {
    let server = Server::start();
    let (mut conn, mut other) = (server.connect(), server.connect());
    other.next_id();
    conn.refuses("SELECT snowflake_lastval()", "55000", "has not been called");
    conn.run(
        "CREATE TABLE t (id bigint DEFAULT snowflake_nextval());
         CREATE TABLE audit (id bigint DEFAULT snowflake_nextval('js53'));
         CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO audit DEFAULT VALUES; RETURN NULL; END';
         CREATE TRIGGER audit AFTER INSERT ON t EXECUTE FUNCTION audit();
         INSERT INTO t DEFAULT VALUES",
    );
    other.next_id();
    assert!(conn.one::<bool>("SELECT id = snowflake_lastval() FROM audit"));
    let last = Ledger::default().draw(&mut conn, 5000);
    assert_eq!(conn.one::<i64>("SELECT snowflake_lastval()"), last);
}

#[test]
fn a_burst_borrows_up_to_max_lead_and_then_waits() {
    let server = Config::default().set("snowflake_id.max_lead", "50ms").start();
    let mut conn = server.connect();
    let layout = "'time=41 worker=5 sequence=2 epoch=2020-01-01'";
    let lead = format!(
        "SELECT floor(extract(epoch FROM max(snowflake_time(id, {layout}) - at)) * 1000)::int
         FROM (SELECT snowflake_nextval({layout}) AS id, clock_timestamp() AS at
               FROM generate_series(1, 1000)) drawn"
    );
    assert!((1..=50).contains(&conn.one::<i32>(&lead)));
    assert_eq!(conn.status("waits > 1, clock_steps_back"), "t|0");
}

#[test]
fn a_wait_sleeps_and_can_be_cancelled() {
    let server = Config::default().set("snowflake_id.max_lead", "0").start();
    let (mut conn, mut watcher) = (server.connect(), server.connect());
    let pid = conn.pid();
    thread::scope(|scope| {
        let waiter = scope.spawn(|| {
            conn.fails(
                "SELECT snowflake_nextval('time=31 worker=1 sequence=1 unit=1s epoch=2020-01-01')
                 FROM generate_series(1, 1000)",
            )
        });
        let sleeps = format!(
            "SELECT wait_event IS NOT DISTINCT FROM 'Extension' FROM pg_stat_activity WHERE pid = {pid}"
        );
        eventually("the call sleeps", || watcher.one(&sleeps));
        watcher.run(&format!("SELECT pg_cancel_backend({pid})"));
        assert_eq!(waiter.join().unwrap().code().code(), "57014");
    });
    Ledger::default().draw_well_dated(&mut conn);
}

#[test]
fn contention_on_a_healthy_clock_never_looks_like_a_step_back() {
    let config = Config::default().set("snowflake_id.on_clock_backward", "error");
    let server = config.set("snowflake_id.max_lead", "0").start();
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let mut conn = server.connect();
                let last = Ledger::default().draw(&mut conn, 100_000);
                assert!(time_of(last) <= conn.clock_ms());
            });
        }
    });
    assert_eq!(server.connect().status("clock_steps_back, lead"), "0|00:00:00");
}

#[test]
fn an_idle_server_writes_nothing_and_the_status_changes_nothing() {
    let server = Config::default().preload().start();
    let mut conn = server.connect();
    conn.next_id();
    let look = "SELECT last_value, ids_issued, waits FROM snowflake_reservation, snowflake_status";
    let before = conn.text(look);
    conn.run("SELECT pg_sleep(1.5)");
    assert_eq!(conn.text(look), before);
    assert_eq!(
        conn.status(
            "ready, reason, datacenter_id, worker_id, worker_source, lead, lease_expires_in"
        ),
        "t||0|1|setting|00:00:00|"
    );
    assert!(conn.one::<bool>(
        "SELECT reserved_until > snowflake_time(snowflake_lastval()) FROM snowflake_status"
    ));
}

#[test]
fn any_role_may_draw_but_none_may_move_the_reservation_or_the_clock() {
    let server = Config::default().empty().start();
    server.connect().run(
        "CREATE ROLE app LOGIN;
         ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO app, PUBLIC;
         ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO app;
         CREATE SCHEMA \"Id s\"; CREATE EXTENSION snowflake_id SCHEMA \"Id s\";
         GRANT USAGE ON SCHEMA \"Id s\" TO app",
    );
    let mut app = server.connect_with("user=app");
    app.run("CREATE TEMP SEQUENCE snowflake_reservation; SET search_path = \"Id s\"");
    let id = app.next_id();
    assert!(app.one::<i64>("SELECT last_value FROM \"Id s\".snowflake_reservation") > time_of(id));
    assert_eq!(app.text("SELECT is_called FROM pg_temp.snowflake_reservation"), "f");
    for call in ["setval('\"Id s\".snowflake_reservation', 1)", "snowflake_accept_clock()"] {
        assert_eq!(app.fails(&format!("SELECT {call}")).code().code(), "42501");
    }
}
