//! The portable generator under faults.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use harness::{Config, Conn, Ledger, Server, Stop, eventually, time_of};

use super::FROZEN;

/// 2 IDs in 10 ms, so that a few calls reach the limit of the lead.
const SLOW: &str = "time=39 worker=5 sequence=1 unit=10ms epoch=2020-01-01";
const SLOWER: &str = "time=36 worker=5 sequence=0 unit=100ms epoch=2020-01-01";
const LOCKS: &str =
    "SELECT count(*) FROM pg_locks WHERE relation = '_snowflake.generator'::regclass";

/// Sixteen clients that commit IDs, half of them in a second layout.
#[derive(Default)]
struct Clients {
    conninfo: Mutex<String>,
    stop: AtomicBool,
    commits: AtomicUsize,
    cancels: AtomicUsize,
}

impl Clients {
    fn aim_at(&self, server: &Server) {
        *self.conninfo.lock().unwrap() = format!("{} user=shop dbname=shop", server.conninfo());
    }

    /// The IDs whose commit this client has seen, which must rise.
    fn run(&self, call: &str) -> Vec<i64> {
        let sql =
            format!("INSERT INTO drawn SELECT {call} FROM generate_series(1, 20) RETURNING id");
        let (mut ids, mut ledger) = (Vec::new(), Ledger::default());
        while !self.stop.load(Relaxed) {
            let conninfo = self.conninfo.lock().unwrap().clone();
            let Ok(mut client) = postgres::Client::connect(&conninfo, postgres::NoTls) else {
                thread::sleep(Duration::from_millis(20));
                continue;
            };
            while !self.stop.load(Relaxed) {
                match client.query(&sql, &[]) {
                    Ok(rows) => {
                        ids.extend(rows.iter().map(|row| ledger.note([row.get(0)])));
                        self.commits.fetch_add(1, Relaxed);
                    }
                    Err(error) => match error.code().map(|code| code.code()) {
                        Some("57014") => _ = self.cancels.fetch_add(1, Relaxed),
                        None | Some("57P01" | "57P02") => break,
                        Some(_) => panic!("{error:#?}"),
                    },
                }
            }
        }
        ids
    }

    fn go_on_through_cancels(&self, server: &Server) {
        let mut conn = server.connect();
        let cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE usename = 'shop'";
        let cancels = self.cancels.load(Relaxed);
        eventually("the clients are cancelled", || {
            conn.run(cancel);
            self.cancels.load(Relaxed) > cancels + 10
        });
        // Those cancels have also ended every sleep that a step back of the clock had lengthened.
        let commits = self.commits.load(Relaxed);
        eventually("the clients commit", || self.commits.load(Relaxed) > commits + 50);
    }
}

/// Ends the clients also when an assertion fails.
struct StopOnDrop<'a>(&'a Clients);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stop.store(true, Relaxed);
    }
}

#[test]
fn sixteen_clients_get_no_duplicate_through_clock_steps_cancels_a_crash_and_a_failover() {
    let mut primary = Config::bare().clock("+0").start();
    primary.create_portable_database("shop").run("CREATE TABLE drawn (id bigint)");
    let standby = Config::bare()
        .clock("-3h")
        .set("wal_retrieve_retry_interval", "100ms")
        .start_standby_of(&primary);
    // What a standby has not received is lost with its rows, so only then is every commit kept.
    primary.connect().run("ALTER SYSTEM SET synchronous_standby_names = '*'");
    primary.reload();
    let synchronous = "SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'";
    eventually("the standby is synchronous", || primary.connect().one(synchronous));
    standby.catch_up_with(&primary);
    standby.connect_as_owner("shop").refuses("SELECT snowflake_nextval()", "25006", "standby");

    let clients = Clients::default();
    clients.aim_at(&primary);
    let seen: Vec<i64> = thread::scope(|scope| {
        let stop = StopOnDrop(&clients);
        let calls = ["snowflake_nextval()", "snowflake_nextval('js53')"].repeat(8);
        let threads: Vec<_> =
            calls.into_iter().map(|call| scope.spawn(|| clients.run(call))).collect();
        for clock in ["+0", "-0.5", "+30", "-1h"] {
            primary.move_clock(clock);
            clients.go_on_through_cancels(&primary);
        }
        primary.stop(Stop::Immediate);
        primary.move_clock("-2h");
        primary.launch();
        assert!(primary.log().contains("automatic recovery in progress"));
        primary.assert_clock_off_by(-7_200_000);
        clients.go_on_through_cancels(&primary);

        // A commit whose wait for the standby was cancelled is reported all the same.
        standby.catch_up_with(&primary);
        primary.stop(Stop::Immediate);
        standby.promote();
        standby.assert_clock_off_by(-10_800_000);
        clients.aim_at(&standby);
        clients.go_on_through_cancels(&standby);
        drop(stop);
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });

    let mut conn = standby.connect_as_owner("shop");
    let stored: Vec<i64> = conn.column("SELECT id FROM drawn");
    let distinct: HashSet<_> = stored.iter().collect();
    assert_eq!(distinct.len(), stored.len());
    assert!(seen.len() > 6000 && seen.iter().all(|id| distinct.contains(id)));
    assert_eq!(conn.one::<i64>(LOCKS), 0);
}

#[test]
fn an_id_that_was_only_selected_does_not_come_again_after_a_crash_in_the_same_millisecond() {
    let mut server = Config::bare().clock(FROZEN).set("wal_writer_delay", "10s").start();
    let mut ledger = Ledger::default();
    ledger.draw(&mut server.create_portable_database("shop"), 5);
    server.restart(Stop::Immediate);
    let last = ledger.last;
    assert_eq!(ledger.draw(&mut server.connect_as_owner("shop"), 1), last + 1);
}

fn is_sleeping(conn: &mut Conn, pid: i32) -> bool {
    conn.one(&format!(
        "SELECT wait_event IS NOT DISTINCT FROM 'PgSleep' FROM pg_stat_activity WHERE pid = {pid}"
    ))
}

#[test]
fn a_burst_runs_a_second_ahead_and_then_waits_without_the_lock() {
    let server = Config::bare().clock(FROZEN).start();
    let (mut conn, mut watcher) =
        (server.create_portable_database("shop"), server.connect_as_owner("shop"));
    let pid = conn.pid();
    thread::scope(|scope| {
        let sql =
            format!("BEGIN; SELECT snowflake_nextval('{SLOW}') FROM generate_series(1, 1000)");
        let burst = scope.spawn(move || conn.fails(&sql));
        let lead = "SELECT lead >= '1 s' FROM snowflake_status";
        eventually("the burst reaches the limit", || watcher.one(lead));
        // The clock stands still, so a sleep lasts until it is cancelled.
        eventually("the burst waits", || is_sleeping(&mut watcher, pid));
        let (lead, locks) = (watcher.status("lead"), watcher.one::<i64>(LOCKS));
        watcher.run(&format!("SELECT pg_cancel_backend({pid})"));
        assert_eq!(burst.join().unwrap().code().code(), "57014");
        assert_eq!((lead.as_str(), locks), ("00:00:01", 0));
    });
}

#[test]
fn with_the_clock_behind_ids_go_on_and_the_lead_never_grows() {
    let server = Config::bare().clock("+0").start();
    let mut conn = server.create_portable_database("shop");
    let mut clients = [(); 8].map(|()| server.connect_as_owner("shop"));
    let before = clients.iter_mut().map(Conn::next_id).max().unwrap();
    server.move_clock("-1h");
    let lead_ms = |conn: &mut Conn| {
        conn.status("(extract(epoch FROM lead) * 1000)::int").parse::<i64>().unwrap()
    };
    let at_first = lead_ms(&mut conn);
    assert!(at_first > 3_500_000);
    // At the layout's rate these take 2.4 seconds, which the lead would otherwise gain.
    thread::scope(|scope| {
        for client in &mut clients {
            scope.spawn(move || {
                client.run(&format!("SELECT snowflake_nextval('{SLOWER}'), snowflake_nextval() FROM generate_series(1, 3)"));
            });
        }
    });
    assert!(lead_ms(&mut conn) <= at_first);
    assert!(conn.next_id() > before);

    conn.run("SELECT snowflake_accept_clock(rewind => true), pg_sleep(0.002)");
    Ledger::default().draw_well_dated(&mut conn);
}

#[test]
fn no_lock_outlasts_a_call_in_an_open_transaction() {
    let server = Config::bare().start();
    let mut conn = server.create_portable_database("shop");
    conn.run("BEGIN");
    for call in [
        "snowflake_nextval()",
        "snowflake_serial('js53')",
        "snowflake_configure(2)",
        "snowflake_accept_clock(true)",
        "snowflake_nextval('mastodon')",
    ] {
        conn.run(&format!(
            "DO $$ BEGIN PERFORM {call}; EXCEPTION WHEN invalid_parameter_value THEN END $$"
        ));
        assert_eq!(conn.one::<i64>(LOCKS), 0, "{call}");
    }
    conn.run("SET TRANSACTION READ ONLY");
    conn.refuses("SELECT snowflake_nextval()", "25006", "read-only transaction");
}

#[test]
fn a_smaller_identity_keeps_order_and_both_paths_of_the_default_layout_agree() {
    let server = Config::bare().clock(FROZEN).start();
    let (mut conn, mut ledger) = (server.create_portable_database("shop"), Ledger::default());
    conn.run("SELECT snowflake_configure(31, 31)");
    let ids: Vec<i64> = conn.column(
        "SELECT CASE n % 2 WHEN 0 THEN snowflake_nextval() ELSE snowflake_nextval('twitter') END
         FROM generate_series(1, 4100) n",
    );
    assert_eq!(ids[4095] - ids[0], 4095);
    assert_eq!(time_of(ids[4096]), time_of(ids[0]) + 1);
    ledger.note(ids);
    conn.run("SELECT snowflake_configure(0)");
    ledger.draw(&mut conn, 2);
}

#[test]
fn the_ordinary_case_takes_the_same_cells_as_the_general_one_and_leaves_a_tick_for_a_smaller_identity()
 {
    let server = Config::bare().clock(FROZEN).start();
    for (number, (layout, step)) in [
        ("time=39 worker=4 sequence=8 unit=10ms epoch=2020-01-01", 1),
        ("time=31 worker=4 sequence=9 unit=1s epoch=2020-01-01", 1),
        ("time=41 sequence=7 worker=4 unit=7ms epoch=1288834974657", 16),
        // Cells are at least 256 apart, so this layout uses every fourth sequence number.
        ("time=41 worker=4 sequence=14 epoch=2020-01-01", 4),
    ]
    .into_iter()
    .enumerate()
    {
        let (mut conn, mut ledger) =
            (server.create_portable_database(&format!("shop{number}")), Ledger::default());
        let draw = format!("snowflake_nextval('{layout}')");
        conn.run("SELECT snowflake_configure(9)");
        server.move_clock(&format!("2027-01-01 00:0{number}:05"));
        let ids: Vec<i64> = conn.column(&format!(
            "SELECT CASE n % 3 WHEN 0 THEN _snowflake.draw(_snowflake.layout_of('{layout}')) ELSE {draw} END
             FROM generate_series(1, 100) n"
        ));
        assert!(ids.windows(2).all(|pair| pair[1] - pair[0] == step), "{layout}: {ids:?}");
        ledger.note(ids);
        conn.run("SELECT snowflake_configure(2)");
        ledger.note([conn.one(&format!("SELECT {draw}"))]);
    }
}

#[test]
fn a_clock_outside_the_layout_is_refused_and_leaves_no_trace() {
    let server = Config::bare().clock("+0").start();
    let (mut conn, mut ledger) = (server.create_portable_database("shop"), Ledger::default());
    for clock in ["1971-01-01 00:00:00", "2090-01-01 00:00:00"] {
        server.move_clock(clock);
        conn.refuses("SELECT snowflake_nextval()", "2200H", "outside the range");
        assert_eq!(conn.status("ready"), "f");
        server.move_clock("+0");
        ledger.draw_well_dated(&mut conn);
    }
    conn.run("INSERT INTO _snowflake.restored VALUES (9223372036854775807)");
    conn.refuses("SELECT snowflake_nextval()", "2200H", "no IDs left");
}
