//! A migration under writes loses none, wherever it is interrupted and whether it goes on or back.

use std::thread;

use harness::{Conn, Server, Stop, eventually};

use super::twins::{self, BEFORE_SWAP, INTEGER, Key, PLAN, UUID, assert_same_rows, writes};
use crate::adopt::{assert_same_dump, dump, start, type_of};

/// Stops a connection in the middle of the transaction that `gate.at` counts, after its first DDL.
const GATE: &str = "
    CREATE FUNCTION gate() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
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
    CREATE EVENT TRIGGER gate ON ddl_command_end EXECUTE FUNCTION gate()";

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

/// Runs statements until their `nth` transaction with DDL, and returns the one that the fault hit.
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

/// Each run commits one transaction, and is interrupted in the next.
fn resumes_after_every_transaction(key: Key) {
    let (mut server, _) = start_twins(key);
    let mut interrupted = String::new();
    for turn in 0.. {
        let mut owner = server.connect_with("user=owner");
        owner.run(&writes(key, turn));
        let statements = owner.statements_of(PLAN);
        let fault = match turn % 8 {
            7 => Fault::Crash,
            _ if turn % 2 == 0 => Fault::Cancel,
            _ => Fault::LostConnection,
        };
        // A failed index is dropped first, so its next build needs one transaction more.
        let nth = 2 + u32::from(statements[0].contains("drop indexes"));
        let Some(statement) = interrupt(&mut server, &statements, nth, fault) else { break };
        interrupted += &statement;
        assert!(turn < 90, "no progress: {statements:#?}");
    }
    for step in ["add columns", "add triggers", "copy rows", "CONCURRENTLY", "swap", "finish"] {
        assert!(interrupted.contains(step), "{step} was never interrupted");
    }
    let mut owner = server.connect_with("user=owner");
    owner.run(&writes(key, 99));
    assert_same_rows(&mut owner);
    assert_eq!(type_of(&mut owner, "items", "order_id"), "bigint");
    let schema = dump(&server, &["--schema-only"]);
    assert!(!schema.contains("snowflake_online") && !schema.contains("NOT VALID"), "{schema}");
    assert_eq!(schema.matches("FOREIGN KEY").count(), 2);
}

#[test]
fn an_integer_migration_resumes_after_every_transaction() {
    resumes_after_every_transaction(INTEGER);
}

#[test]
fn a_uuid_migration_resumes_after_every_transaction() {
    resumes_after_every_transaction(UUID);
}

fn is_undone_from_every_step(key: Key) {
    let (mut server, mut owner) = start_twins(key);
    let before = dump(&server, &["--schema-only"]);
    let statements = owner.statements_of(&format!("{PLAN} WHERE phase <> 'finish'"));
    let undo = "snowflake_online_undo('orders')";
    for (done, next) in statements.chunks(1).enumerate() {
        statements[..done].iter().for_each(|statement| owner.run(statement));
        // The swap analyzes the tables first, which fires no event trigger.
        assert!(interrupt(&mut server, next, 1, Fault::Cancel).is_some(), "{next:?}");
        owner.run(&writes(key, 2 * done as u64));
        interrupt(&mut server, &owner.statements_of(undo), 2, Fault::LostConnection);
        owner.run(&writes(key, 2 * done as u64 + 1));
        owner.run_plan(undo);
        assert_same_dump(&dump(&server, &["--schema-only"]), &before);
        assert_same_rows(&mut owner);
    }

    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    let stale_undo = owner.statements_of(undo);
    owner.run_plan(&format!("{PLAN} WHERE phase = 'swap'"));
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
