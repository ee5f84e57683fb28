//! A migration says what it is doing, and slows down for those who follow it.

use std::thread;

use harness::eventually;

use super::{BEFORE_SWAP, PLAN, SWAP, start_with};
use crate::migrate::{messages, start};

#[test]
fn each_step_prints_its_name_and_a_long_one_its_share() {
    let (server, mut owner) = start_with("CREATE TABLE visits (t_id int)");
    let plan = "snowflake_online_plan('t', batch_rows => 1, pause => '500ms')";
    let said: String = owner.statements_of(plan).iter().map(|sql| messages(&server, sql)).collect();
    for line in [
        "WARNING:  risk: public.visits.t_id looks like a reference",
        "NOTICE:  migrating public.t: copy rows",
        "NOTICE:  copying public.c0\n",
        "% done, about 00:00:",
        "NOTICE:  building index t_pkey of public.t",
        "NOTICE:  comparing public.t with its copy",
        "NOTICE:  swapping public.t, public.c",
    ] {
        assert!(said.contains(line), "{line}\n{said}");
    }
}

#[test]
fn a_wait_names_its_process_and_ends_at_the_timeout() {
    let (server, mut owner) = start_with("");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    let mut reader = server.connect();
    let holder = format!("process {}, which has locked public.t", reader.pid());
    reader.run("BEGIN; LOCK t IN ACCESS SHARE MODE");
    let mut psql = server.tool("psql");
    psql.args(["-X", "-U", "owner", "-c", "SET lock_timeout = '3s'", "-c", SWAP]);
    let said = String::from_utf8(psql.output().unwrap().stderr).unwrap();
    assert!(
        said.contains(&format!("NOTICE:  waiting to migrate public.t: in the way is {holder}")),
        "{said}"
    );
    assert!(
        said.contains("lock timeout") && said.contains(&format!("It waited for {holder}")),
        "{said}"
    );
}

#[test]
fn the_progress_follows_the_phases_and_counts_the_indexes() {
    let (_server, mut owner) = start_with("");
    let progress = "SELECT table_name, phase, rows_done, rows_total, time_left > '0' FROM snowflake_online_progress()";
    assert_eq!(owner.text(progress), "");
    for (phase, expected) in [
        ("prepare", "t|backfill|0|2000|"),
        ("backfill", "t|index|2000|2000|t"),
        ("index", "t|swap|2000|2000|t"),
        ("swap", "t|finish|2000|2000|f"),
        ("finish", ""),
    ] {
        owner.run_plan(&format!("{PLAN} WHERE phase = '{phase}'"));
        assert_eq!(owner.text(progress), expected);
    }
}

#[test]
fn the_progress_never_fails_for_any_role() {
    let (server, mut owner) = start();
    owner.run("CREATE SCHEMA hidden");
    let (mut watcher, mut seen) = (server.connect_with("user=stranger"), String::new());
    thread::scope(|scope| {
        let migrations = scope.spawn(|| {
            for n in 0..4 {
                owner.run(&format!("CREATE TABLE hidden.t{n} (id serial PRIMARY KEY)"));
                owner.run_plan(&format!("snowflake_online_plan('hidden.t{n}')"));
            }
        });
        while !migrations.is_finished() {
            seen += &watcher.text("SELECT * FROM snowflake_online_progress()");
        }
    });
    assert!(seen.contains("hidden.t3|swap"));
}

#[test]
fn the_copy_slows_down_while_a_slot_is_far_behind() {
    let (server, mut owner) = start_with("");
    let mut admin = server.connect();
    admin.run("SELECT pg_create_physical_replication_slot('asleep', true)");
    (0..10)
        .for_each(|_| admin.run("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal()"));
    // Each batch takes a second, and so is followed by a rest of four.
    admin.run(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1); RETURN NULL; END';
         CREATE TRIGGER dawdle AFTER UPDATE ON _snowflake.migration_tables
             FOR EACH ROW WHEN (NEW.pages_done > OLD.pages_done AND NEW.table_name = 't') EXECUTE FUNCTION dawdle()",
    );
    owner.run_plan(&format!("{PLAN} WHERE phase = 'prepare'"));
    let said = messages(&server, &owner.statements_of(PLAN)[0]);
    assert!(said.contains("copying public.t, slowly because slot asleep is 1"), "{said}");
    assert!(owner.one::<bool>("SELECT seconds > 5 FROM _snowflake.migrations"));
}

#[test]
fn a_second_connection_takes_the_migration_over() {
    let (server, mut owner) = start_with("");
    owner.run_plan(&format!("{PLAN} WHERE phase = 'prepare'"));
    let slow =
        &owner.statements_of("snowflake_online_plan('t', batch_rows => 1, pause => '2s')")[0];
    let mut second = server.connect_with("user=owner");
    thread::scope(|scope| {
        scope.spawn(|| owner.refuses(slow, "55006", "in two connections at once"));
        let begun = "SELECT rows_done > 0 FROM snowflake_online_progress()";
        eventually("the first batch is in", || second.one(begun));
        second.run_plan(PLAN);
    });
    assert_eq!(second.text("SELECT count(*) FROM t JOIN c ON c.t = id"), "1000");
}

#[test]
fn connections_that_start_at_once_record_one_migration() {
    let (server, mut owner) = start_with("");
    let first = &owner.statements_of(PLAN)[0];
    // The first to record it waits before its commit, and the others come before and after that.
    server.connect().run(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.3); RETURN NULL; END';
         CREATE TRIGGER dawdle BEFORE INSERT ON _snowflake.migrations EXECUTE FUNCTION dawdle()",
    );
    thread::scope(|scope| {
        for place in 0..4 {
            let mut conn = server.connect_with("user=owner");
            scope.spawn(move || {
                conn.run(&format!("SELECT pg_sleep({place} * 0.1)"));
                if let Err(error) = conn.client.batch_execute(first) {
                    assert!(
                        ["55006", "55000"].contains(&error.code().unwrap().code()),
                        "{error:?}"
                    );
                }
            });
        }
    });
    assert_eq!(owner.text("SELECT count(*) FROM snowflake_online_progress()"), "1");
    owner.run_plan(PLAN);
    assert_eq!(owner.text("SELECT count(*) FROM snowflake_online_progress()"), "0");
}
