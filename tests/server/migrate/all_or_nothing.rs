//! A call that cannot finish leaves the database as it was, and one that had to wait is still right.

use std::thread;

use harness::{Conn, Server, eventually};

use super::shop::open_shop;
use super::{assert_same_dump, dump, start, type_of};

const ADOPT: &str = "CALL snowflake_adopt('shop.customers')";
const REKEY: &str = "CALL snowflake_rekey('shop.customers', 'created_at')";

fn wait_until_blocked(server: &Server, pid: i32) {
    let mut watcher = server.connect();
    let blocked = format!("SELECT cardinality(pg_blocking_pids({pid})) > 0");
    eventually("the call waits for a lock", || watcher.one(&blocked));
}

#[test]
fn a_blocked_lock_times_out_and_changes_nothing() {
    let (server, mut owner) = open_shop();
    let before = dump(&server, &[]);
    let mut reader = server.connect();
    // Without a lock timeout, the calls end with another error.
    owner.run("SET statement_timeout = '60s'");
    for relation in [r#""Back Office"."Profile Notes""#, r#""Back Office".totals"#] {
        reader.run(&format!("BEGIN; TABLE {relation}"));
        let call = "CALL snowflake_adopt('shop.customers', lock_timeout => '50 ms')";
        let error = owner.refuses(call, "55P03", relation);
        assert!(error.detail().unwrap().contains("50ms"));
        reader.run("COMMIT");
    }
    reader.run("BEGIN; TABLE shop.profiles");
    owner.run("SET lock_timeout = '70ms'");
    owner.refuses(ADOPT, "55P03", "70ms");
    reader.run("COMMIT");
    assert_same_dump(&dump(&server, &[]), &before);

    owner.run("BEGIN; CALL snowflake_adopt('shop.customers', lock_timeout => '1 minute')");
    assert_eq!(
        owner.text("SHOW lock_timeout; SHOW search_path; COMMIT"),
        "70ms\n\"$user\", public"
    );

    let before = dump(&server, &[]);
    reader.run("BEGIN; TABLE shop.profiles");
    owner.refuses(REKEY, "55P03", "shop.profiles");
    owner.run("RESET lock_timeout");
    owner.refuses(REKEY, "55P03", "within 5s");
    assert_same_dump(&dump(&server, &[]), &before);
}

#[test]
fn a_blocker_changes_nothing() {
    let (server, mut owner) = open_shop();
    owner.run("CREATE FUNCTION shop.all_sales() RETURNS SETOF shop.sales AS 'TABLE shop.sales' LANGUAGE sql");
    let before = dump(&server, &[]);
    owner.refuses(ADOPT, "55000", "function shop.all_sales()");
    assert_same_dump(&dump(&server, &[]), &before);
}

/// Cancels `call` while it checks a row of the shop's last table, by when it has changed others.
fn cancel_half_way(server: &Server, owner: &mut Conn, call: &str) {
    let before = dump(server, &[]);
    let (pid, mut gatekeeper) = (owner.pid(), server.connect());
    gatekeeper.run("SELECT pg_advisory_lock(1)");
    thread::scope(|scope| {
        let caller = scope.spawn(|| owner.fails(call));
        wait_until_blocked(server, pid);
        let has_written =
            format!("SELECT backend_xid IS NOT NULL FROM pg_stat_activity WHERE pid = {pid}");
        assert!(gatekeeper.one::<bool>(&has_written));
        gatekeeper.run(&format!("SELECT pg_cancel_backend({pid})"));
        let error = caller.join().unwrap();
        assert_eq!(error.code().code(), "57014");
        assert!(error.where_().unwrap().contains("shop.items"), "{error:?}");
    });
    assert_same_dump(&dump(server, &[]), &before);
}

#[test]
fn a_cancel_half_way_changes_nothing() {
    let (server, mut owner) = open_shop();
    owner.run(
        "SET lock_timeout = '1min';
         CREATE FUNCTION gate(bigint) RETURNS boolean LANGUAGE plpgsql AS $$ DECLARE callers text; BEGIN
             GET DIAGNOSTICS callers = PG_CONTEXT;
             PERFORM pg_advisory_xact_lock(1) WHERE callers !~ 'rehearse';
             RETURN true;
         END $$;
         ALTER TABLE shop.items ADD CHECK (gate(customer))",
    );
    cancel_half_way(&server, &mut owner, ADOPT);
    owner.run(ADOPT);
    cancel_half_way(&server, &mut owner, REKEY);
}

#[test]
fn what_is_added_during_the_wait_for_a_lock_is_included() {
    let (server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id serial PRIMARY KEY, at date); INSERT INTO t VALUES (1, '2020-01-01');
         SET lock_timeout = '1min'",
    );
    let (pid, mut other) = (owner.pid(), server.connect_with("user=owner"));
    for (call, meanwhile) in [
        (
            "CALL snowflake_adopt('t')",
            "CREATE VIEW v AS TABLE t; CREATE TABLE first (t int REFERENCES t)",
        ),
        (
            "CALL snowflake_rekey('t', 'at')",
            "CREATE TABLE second (t bigint REFERENCES t);
             INSERT INTO t VALUES (2, '2020-01-02'); INSERT INTO second VALUES (2)",
        ),
    ] {
        other.run(&format!("BEGIN; {meanwhile}"));
        thread::scope(|scope| {
            scope.spawn(|| owner.run(call));
            wait_until_blocked(&server, pid);
            other.run("COMMIT");
        });
    }
    assert_eq!(type_of(&mut owner, "v", "id"), "bigint");
    assert_eq!(type_of(&mut owner, "first", "t"), "bigint");
    assert_eq!(owner.text("SELECT snowflake_time(t)::date FROM second"), "2020-01-02");
}

#[test]
fn a_transaction_with_an_old_snapshot_is_refused() {
    let (_server, mut owner) = start();
    owner.run("CREATE TABLE t (id bigserial PRIMARY KEY, at date)");
    owner.run("SET default_transaction_isolation = 'repeatable read'");
    for call in ["CALL snowflake_adopt('t')", "CALL snowflake_rekey('t', 'at')"] {
        owner.refuses(call, "25000", "READ COMMITTED");
        owner.run(&format!("BEGIN ISOLATION LEVEL READ COMMITTED; {call}; COMMIT"));
    }
}
