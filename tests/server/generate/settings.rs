//! The server's identity: where it comes from, and who cannot change it.

use harness::{Config, Conn, Ledger, Server};

fn identity(conn: &mut Conn) -> String {
    conn.text("SELECT datacenter_id, worker_id FROM snowflake_decode(snowflake_nextval())")
}

#[test]
fn an_unset_worker_id_is_an_error_whose_hint_mends_it() {
    let server = Config::default().unset("snowflake_id.worker_id").start();
    let mut conn = server.connect();
    let error = conn.refuses("SELECT snowflake_nextval()", "55000", "worker_id is not set");
    assert_eq!(conn.status("ready, reason, worker_id"), format!("f|{}|", error.message()));

    let mut admin = server.connect();
    let (_, commands) = error.hint().unwrap().split_once(':').unwrap();
    commands.split(';').for_each(|command| admin.run(command));
    server.reload();
    assert_eq!(identity(&mut conn), "0|1");

    server.reset("snowflake_id.worker_id");
    conn.refuses("SELECT snowflake_nextval()", "55000", "worker_id is not set");
}

#[test]
fn an_identity_that_does_not_fit_is_refused_and_never_masked() {
    let server = Config::default().set("snowflake_id.worker_id", "40").start();
    let mut conn = server.connect();
    conn.refuses(
        "SELECT snowflake_nextval()",
        "22023",
        "worker ID 40 does not fit layout \"twitter\"",
    );
    assert_eq!(conn.status("ready, reserved_until"), "f|");
    let worker = "SELECT (snowflake_decode(snowflake_nextval('pgedge'), 'pgedge')).worker_id";
    assert_eq!(conn.text(worker), "40");
    assert_eq!(conn.status("ready"), "t");
    server.set("snowflake_id.datacenter_id", "1");
    conn.refuses(worker, "22023", "datacenter ID 1 does not fit");
    conn.refuses("SELECT snowflake_nextval('daily')", "22023", "snowflake_daily_nextval");
}

#[test]
fn a_reload_to_a_smaller_identity_keeps_order() {
    let server = Config::default().set("snowflake_id.worker_id", "31").start();
    let mut conns = [server.connect(), server.connect()];
    // With ticks of a second, a reload falls within the tick of the ID before it.
    let layout = "'time=31 worker=5 sequence=12 unit=1s epoch=2020-01-01'";
    let mut ledger = Ledger::default();
    for worker in [31, 20, 9, 0] {
        server.set("snowflake_id.worker_id", &worker.to_string());
        for conn in conns.iter_mut().chain([&mut server.connect()]) {
            let id = ledger.note([conn.one(&format!("SELECT snowflake_nextval({layout})"))]);
            assert_eq!((id >> 12) % 32, worker);
        }
    }
}

#[test]
fn a_statement_that_began_before_a_reload_does_not_bring_the_old_identity_back() {
    let server = Server::start();
    let (mut late, mut conn) = (server.connect(), server.connect());
    let pid = late.pid();
    conn.run("SELECT pg_advisory_lock(1)");
    std::thread::scope(|scope| {
        let late = scope.spawn(|| {
            late.text(
                "SELECT pg_advisory_lock(1), (snowflake_decode(snowflake_nextval())).worker_id",
            )
        });
        let blocked = format!("SELECT cardinality(pg_blocking_pids({pid})) > 0");
        harness::eventually("the statement has begun", || conn.one(&blocked));
        server.set("snowflake_id.worker_id", "2");
        assert_eq!(identity(&mut conn), "0|2");
        conn.run("SELECT pg_sleep(1.1), pg_advisory_unlock(1)");
        assert_eq!(late.join().unwrap(), "|2");
    });
}

#[test]
fn no_role_can_give_its_connection_another_identity() {
    let in_a_file = Config::default().set("snowflake_id.datacenter_id", "7");
    let on_the_command_line = Config::default().argument("--snowflake_id.datacenter_id=7");
    for config in [in_a_file, on_the_command_line] {
        let mut server = config.start();
        server.connect().run(
            "CREATE ROLE app LOGIN; CREATE ROLE odd LOGIN;
             ALTER ROLE odd SET snowflake_id.datacenter_id = 3",
        );
        let option =
            "user=app options='-c snowflake_id.datacenter_id=1 -c SNOWFLAKE_ID.worker_id=2'";
        for (overrides, first) in [
            (option, ""),
            ("user=odd", ""),
            ("user=app", "SET snowflake_id.datacenter_id = 4"),
            ("user=app options='-c snowflake_id.lease_url=nonsense'", ""),
        ] {
            // Each is the first to call in a life of the server, so nobody else has told it better.
            server.restart(harness::Stop::Fast);
            let mut conn = server.connect_with(overrides);
            conn.run(first);
            assert_eq!(identity(&mut conn), "7|1", "{overrides} {first}");
            assert_eq!(conn.fails("SET snowflake_id.worker_id = 5").code().code(), "55P02");
        }
        let mut conn = server.connect_with(option);
        assert_eq!(identity(&mut conn), "7|1");
        server.set("snowflake_id.worker_id", "9");
        assert_eq!(identity(&mut conn), "7|9");
        server.connect().run("ALTER DATABASE postgres SET snowflake_id.worker_id = 6");
        assert_eq!(identity(&mut server.connect()), "7|9");
    }
}

#[test]
fn a_connection_that_cannot_learn_the_identity_is_refused() {
    let server = Config::default().set("max_worker_processes", "0").start();
    let mut conn = server.connect_with("options='-c snowflake_id.datacenter_id=1'");
    conn.refuses("SELECT snowflake_nextval()", "55000", "cannot see the server's");
    assert_eq!(conn.status("ready"), "f");
    assert_eq!(identity(&mut server.connect()), "0|1");
}

#[test]
fn a_mistyped_datacenter_is_not_taken_for_zero() {
    for config in [Config::default(), Config::default().preload()] {
        let server = config.set("snowflake_id.datacenter_id", "one").start();
        let mut conn = server.connect();
        conn.refuses("SELECT snowflake_nextval()", "22023", "datacenter_id has an invalid value");
        server.set("snowflake_id.datacenter_id", " 1 ");
        assert_eq!(identity(&mut conn), "1|1");
    }
}

#[test]
fn settings_take_any_letter_case_and_unit() {
    let server = Config::default()
        .set("Snowflake_ID.On_Clock_Backward", "WAIT")
        .set("snowflake_id.max_lead", "0.25 s")
        .set("snowflake_id.max_clock_leap", "90d")
        .start();
    let shown = server.connect().text(
        "LOAD 'snowflake_id'; SHOW snowflake_id.on_clock_backward; SHOW snowflake_id.max_lead;
         SHOW snowflake_id.max_clock_leap",
    );
    assert_eq!(shown, "wait\n250ms\n90d");
}
