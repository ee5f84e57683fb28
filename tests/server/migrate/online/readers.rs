//! No reader sees wrong rows, and no foreign key lapses, at any moment of the swap.

use std::thread;

use harness::{Config, Server, eventually};

use super::{BEFORE_SWAP, PLAN, SWAP, TABLES, assert_nothing_is_left, mirror, start_with};
use crate::migrate::{add_roles, messages, type_of};

#[test]
fn the_swap_waits_for_a_snapshot_that_would_see_the_copy_incomplete() {
    let (server, mut owner) = start_with("");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    owner.run("INSERT INTO t (n) VALUES (1001)");
    let mut report = server.connect_with("user=owner");
    let process = format!("was for process {}", report.pid());
    report.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    owner.run("SET lock_timeout = '200ms'");
    owner.refuses(SWAP, "55P03", &process);
    assert_eq!(report.text("SELECT count(*) FROM t; COMMIT"), "1001");
}

#[test]
fn a_snapshot_from_just_before_the_swap_sees_its_own_rows_in_the_new_table() {
    let (server, mut owner) = start_with("");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    mirror(&server, &mut owner, SWAP);
    owner.run("INSERT INTO t (n) VALUES (1001), (1002)");
    let mut report = server.connect_with("user=owner");
    report.run("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1");
    owner.run("INSERT INTO t (n) VALUES (1003); DELETE FROM c WHERE n = 1");
    owner.run_plan(PLAN);
    let seen = "SELECT count(*), pg_typeof(min(id)) FROM t; SELECT count(t) FROM c";
    assert_eq!(report.text(seen), "1002|bigint\n1000");
}

#[test]
fn the_swap_waits_for_a_standby_that_sends_feedback() {
    let primary = Server::start();
    let mut owner = add_roles(&primary);
    owner.run(TABLES);
    let config = Config::default().set("hot_standby_feedback", "on");
    let standby = config.set("wal_receiver_status_interval", "1s").start_standby_of(&primary);
    standby.catch_up_with(&primary);
    let (mut report, mut watcher) = (standby.connect(), primary.connect());
    report.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    let fed = "SELECT count(backend_xmin) = 1 FROM pg_stat_replication";
    eventually("the feedback arrives", || watcher.one(fed));

    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    owner.run("SET lock_timeout = '1500ms'");
    owner.refuses(SWAP, "55P03", "the standby of process");
    assert_eq!(report.text("SELECT count(id) FROM t; COMMIT"), "1000");
    owner.run("RESET lock_timeout");
    owner.run_plan(PLAN);
    standby.catch_up_with(&primary);
    assert_eq!(report.text("SELECT count(id), pg_typeof(min(id)) FROM t"), "1000|bigint");
}

#[test]
fn the_swap_reads_no_row_under_its_locks() {
    let (server, mut owner) = start_with("ALTER TABLE c ALTER t SET NOT NULL, ADD CHECK (t > 0)");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    // A scan within the swap's transaction would show in its counts.
    server.connect().run(
        "CREATE TABLE scans (n numeric); GRANT ALL ON scans TO owner;
         CREATE FUNCTION count_scans() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO public.scans SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0))
             FROM pg_stat_xact_user_tables WHERE relname IN ('t', 'c0');
             RETURN NULL;
         END $$;
         CREATE TRIGGER count_scans AFTER UPDATE OF has_swapped ON _snowflake.migrations
             EXECUTE FUNCTION count_scans();
         CREATE FUNCTION count_before() RETURNS event_trigger LANGUAGE plpgsql SET search_path = pg_catalog AS $$ BEGIN
             INSERT INTO public.scans SELECT -sum(seq_tup_read + coalesce(idx_tup_fetch, 0))
             FROM pg_stat_xact_user_tables WHERE relname ~ '^snowflake_copy';
         END $$;
         CREATE EVENT TRIGGER count_before ON ddl_command_start WHEN TAG IN ('DROP TABLE')
             EXECUTE FUNCTION count_before()",
    );
    messages(&server, SWAP);
    assert_eq!(owner.text("SELECT count(*), sum(n) FROM scans"), "2|0");
    assert_eq!(owner.fails("INSERT INTO c (n, t) VALUES (1, 5000)").code().code(), "23503");
    let progress = "SELECT phase, rows_done FROM snowflake_online_progress()";
    assert_eq!(owner.text(progress), "finish|2000");
}

/// The migration is stopped right after the swap's commit, when no foreign key has been validated.
#[test]
fn a_new_partition_gets_the_foreign_key_or_is_refused() {
    let (server, mut owner) = start_with("");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    let mut admin = server.connect();
    admin.run(
        "CREATE FUNCTION stop() RETURNS event_trigger LANGUAGE plpgsql SET search_path = pg_catalog AS $$ BEGIN
             IF EXISTS (SELECT FROM _snowflake.migrations WHERE has_swapped) THEN RAISE 'stopped'; END IF;
         END $$;
         CREATE EVENT TRIGGER stop ON ddl_command_start EXECUTE FUNCTION stop()",
    );
    let statements = owner.statements_of(PLAN);
    assert!(statements.iter().any(|sql| owner.client.batch_execute(sql).is_err()));
    admin.run("DROP EVENT TRIGGER stop; COPY c FROM PROGRAM 'echo 1,1' CSV; ANALYZE c");
    assert_eq!(type_of(&mut owner, "c", "t"), "bigint");
    assert_eq!(owner.fails("INSERT INTO c VALUES (1, 5000)").code().code(), "23503");

    let create = "CREATE TABLE c1 PARTITION OF c DEFAULT";
    if owner.major_version() < 18 {
        owner.refuses(create, "55000", "cannot add a partition");
        let attach = "CREATE TABLE c2 (LIKE c); ALTER TABLE c ATTACH PARTITION c2 DEFAULT";
        owner.refuses(attach, "55000", "cannot add a partition");
        owner.run_plan(&format!("{PLAN} WHERE phase = 'swap'"));
    }
    owner.run(create);
    assert_eq!(owner.fails("INSERT INTO c VALUES (3000, 5000)").code().code(), "23503");
    owner.run_plan(PLAN);
    assert_nothing_is_left(&mut owner);
}

#[test]
fn a_write_that_waits_for_the_swap_reaches_the_new_table_through_a_view() {
    let (server, mut owner) = start_with("CREATE VIEW v AS TABLE t");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    let (mut app, mut watcher) = (server.connect_with("user=owner"), server.connect());
    watcher.run(
        "CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) LOOP PERFORM pg_sleep(0.01); END LOOP;
             RETURN NULL;
         END $$;
         CREATE TRIGGER linger AFTER UPDATE OF has_swapped ON _snowflake.migrations EXECUTE FUNCTION linger()",
    );
    app.run("PREPARE bump AS UPDATE v SET n = n + 1 WHERE id = 1; EXECUTE bump");
    thread::scope(|scope| {
        scope.spawn(|| owner.run_plan(PLAN));
        let holds = "SELECT count(*) > 0 FROM pg_locks WHERE relation = 'v'::regclass
                     AND mode = 'AccessExclusiveLock' AND granted";
        eventually("the swap has its locks", || watcher.one(holds));
        app.run("EXECUTE bump");
    });
    assert_eq!(owner.text("SELECT n, pg_typeof(id) FROM t WHERE id = 1"), "3|bigint");
}
