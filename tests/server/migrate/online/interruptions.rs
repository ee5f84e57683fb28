//! A migration under writes loses none, wherever it is interrupted and whether it goes on or back.

use std::thread;

use harness::{Conn, Server, Stop, eventually};

use super::twins::{self, INTEGER, Key, UUID, assert_same_rows, in_both, writes};
use super::{BEFORE_SWAP, assert_nothing_is_left};
use crate::migrate::{assert_same_dump, dump, start, type_of};

/// Stops a connection in the middle of the transaction that `gate.at` counts. A transaction counts if
/// it runs DDL or records progress.
const GATE: &str = "
    CREATE FUNCTION gate() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
        IF current_setting('gate.at', true) <> '' AND pg_current_xact_id()::text
            IS DISTINCT FROM current_setting('gate.transaction', true)
        THEN
            PERFORM set_config('gate.transaction', pg_current_xact_id()::text, false),
                set_config('gate.at', (current_setting('gate.at')::int - 1)::text, false);
            IF current_setting('gate.at') = '0' THEN
                PERFORM set_config('application_name', 'at the gate', false), pg_sleep(90);
            END IF;
        END IF;
    END $$;
    CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql SET search_path = pg_catalog
        AS 'BEGIN PERFORM public.gate(); END';
    CREATE FUNCTION on_row() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM public.gate(); RETURN NULL; END';
    CREATE EVENT TRIGGER gate ON ddl_command_end EXECUTE FUNCTION on_ddl();
    CREATE TRIGGER gate AFTER INSERT OR UPDATE ON _snowflake.migration_tables
        FOR EACH ROW EXECUTE FUNCTION on_row()";

/// What is done to both twins at some turn, while the migration stands still.
const MEDDLING: [(u64, &str); 8] = [
    (3, "ALTER TABLE orders ADD note text DEFAULT 'none'"),
    (
        8,
        "ALTER TABLE notes DISABLE TRIGGER USER; UPDATE notes SET seen = 7; ALTER TABLE notes ENABLE TRIGGER USER",
    ),
    (13, "CREATE TABLE late_items PARTITION OF items FOR VALUES FROM (20000) TO (30000)"),
    (18, "ALTER TABLE notes ALTER seen TYPE int USING seen * 2"),
    (23, "TRUNCATE votes; INSERT INTO votes SELECT id, '1' FROM orders"),
    (28, "CREATE INDEX by_time ON orders (at); CREATE VIEW sold AS SELECT id, n FROM orders"),
    (
        33,
        "ALTER TABLE votes RENAME body TO said; UPDATE votes SET said = '2'; ALTER TABLE votes RENAME said TO body",
    ),
    (38, "GRANT SELECT ON orders, items TO app; COMMENT ON TABLE notes IS 'said of an order'"),
];

#[derive(Clone, Copy)]
enum Fault {
    Cancel,
    LostConnection,
    Crash,
}

fn start_twins(key: Key) -> (Server, Conn) {
    let (server, mut owner) = start();
    twins::create(&mut owner, key);
    server.connect().run(GATE);
    (server, owner)
}

/// Runs statements until their `nth` transaction at the gate, and returns the one that the fault hit.
fn interrupt(server: &mut Server, statements: &[String], nth: u32, fault: Fault) -> Option<String> {
    let (mut runner, mut watcher) = (server.connect_with("user=owner"), server.connect());
    runner.run(&format!("SET gate.at = {nth}"));
    let gated = format!(
        "FROM pg_stat_activity WHERE pid = {} AND application_name = 'at the gate'",
        runner.pid()
    );
    thread::scope(|scope| {
        let run = scope.spawn(|| {
            statements.iter().find_map(|sql| Some((sql, runner.client.batch_execute(sql).err()?)))
        });
        let mut at_gate = false;
        eventually("the migration reaches the gate or its end", || {
            at_gate = watcher.one(&format!("SELECT count(*) = 1 {gated}"));
            at_gate || run.is_finished()
        });
        match fault {
            _ if !at_gate => {}
            Fault::Cancel => watcher.run(&format!("SELECT pg_cancel_backend(pid) {gated}")),
            Fault::LostConnection => {
                watcher.run(&format!("SELECT pg_terminate_backend(pid) {gated}"));
            }
            Fault::Crash => server.restart(Stop::Immediate),
        }
        let failure = run.join().unwrap();
        assert_eq!(failure.is_some(), at_gate, "{failure:?}");
        failure.map(|(sql, _)| sql.clone())
    })
}

/// Each run commits a few transactions, and is interrupted in the next. The swap compares the rows anew
/// each time, so it is given one transaction more on each run.
fn resumes_after_any_transaction(key: Key) -> Server {
    let (mut server, _) = start_twins(key);
    let (mut interrupted, mut swaps) = (String::new(), 0);
    for turn in 0.. {
        let mut owner = server.connect_with("user=owner");
        if let Some((_, ddl)) = MEDDLING.iter().find(|(due, _)| *due == turn) {
            owner.run(&in_both(ddl));
        }
        owner.run(&writes(key, turn));
        let statements = owner.statements_of(key.plan);
        let fault = match turn % 12 {
            11 => Fault::Crash,
            _ if turn % 2 == 0 => Fault::Cancel,
            _ => Fault::LostConnection,
        };
        let nth = if statements[0].contains("swap") { 2 + swaps } else { 2 + turn as u32 % 3 };
        let Some(statement) = interrupt(&mut server, &statements, nth, fault) else {
            assert!(turn > MEDDLING[7].0, "it ended at turn {turn}, before all the meddling");
            break;
        };
        swaps += u32::from(statement.contains("swap"));
        interrupted += &statement;
        assert!(turn < 98, "no progress: {statements:#?}");
    }
    for step in ["create copies", "copy rows", "build indexes", "swap", "finish"] {
        assert!(interrupted.contains(step), "{step} was never interrupted");
    }
    assert_eq!(interrupted.contains("date keys"), key.plan.contains("time_column"));
    let mut owner = server.connect_with("user=owner");
    owner.run(&writes(key, 99));
    assert_same_rows(&mut owner);
    assert_eq!(type_of(&mut owner, "items", "order_id"), "bigint");
    assert_nothing_is_left(&mut owner);
    let unchecked = "SELECT conname FROM pg_constraint WHERE NOT convalidated";
    assert_eq!(owner.text(unchecked), "");
    server
}

#[test]
fn an_integer_migration_resumes_after_any_transaction_and_ends_like_an_adoption() {
    let server = resumes_after_any_transaction(INTEGER);
    server
        .connect()
        .run("DROP FUNCTION gate, on_ddl, on_row CASCADE; CALL snowflake_adopt('twin.orders')");
    let [found, expected] = ["public", "twin"].map(|schema| {
        let text = dump(&server, &["--schema-only", "--table", &format!("{schema}.*")]);
        text.replace("twin", "public")
    });
    assert_same_dump(&found, &expected);
}

#[test]
fn a_uuid_migration_resumes_after_any_transaction() {
    resumes_after_any_transaction(UUID);
}

fn is_undone_from_every_step(key: Key) {
    let (mut server, mut owner) = start_twins(key);
    let before = dump(&server, &["--schema-only"]);
    let statements = owner.statements_of(&format!("{} WHERE phase <> 'finish'", key.plan));
    let undo = "snowflake_online_undo('orders')";
    for (done, next) in statements.chunks(1).enumerate() {
        statements[..done].iter().for_each(|statement| owner.run(statement));
        let nth = if next[0].contains("swap") { 4 } else { 1 };
        let was_hit = interrupt(&mut server, next, nth, Fault::Cancel).is_some();
        assert!(was_hit || next[0].starts_with("VACUUM"), "{next:?}");
        owner.run(&writes(key, 2 * done as u64));
        interrupt(&mut server, &owner.statements_of(undo), 2, Fault::LostConnection);
        owner.run(&writes(key, 2 * done as u64 + 1));
        owner.run_plan(undo);
        assert_same_dump(&dump(&server, &["--schema-only"]), &before);
        assert_same_rows(&mut owner);
        assert_nothing_is_left(&mut owner);
    }

    owner.run_plan(&format!("{} {BEFORE_SWAP}", key.plan));
    let stale_undo = owner.statements_of(undo);
    owner.run_plan(&format!("{} WHERE phase = 'swap'", key.plan));
    owner.refuses(&format!("SELECT FROM {undo}"), "55000", "The swap is done");
    owner.refuses(&stale_undo[0], "55000", "The swap is done");
}

#[test]
fn an_integer_migration_is_undone_from_every_step() {
    is_undone_from_every_step(INTEGER);
}

#[test]
fn a_uuid_migration_is_undone_from_every_step() {
    is_undone_from_every_step(UUID);
}
