//! What others may do to the tables while a migration is under way.

use std::thread;

use harness::{Conn, Server, Traffic, eventually, output};

use super::twins::{self, BEFORE_SWAP, INTEGER, UUID, assert_same_rows, writes};
use crate::adopt::{start, type_of};

const PLAN: &str = "snowflake_online_plan('t')";
const SWAP: &str = "CALL _snowflake.online_task('t', 'swap')";

fn start_with(more: &str) -> (Server, Conn) {
    let (server, mut owner) = start();
    owner.run(&format!(
        "CREATE TABLE t (id serial PRIMARY KEY, n int);
         INSERT INTO t (n) SELECT generate_series(1, 1000);
         CREATE TABLE c (n int, t int REFERENCES t) PARTITION BY RANGE (n);
         CREATE TABLE c0 PARTITION OF c FOR VALUES FROM (0) TO (2000);
         INSERT INTO c SELECT n, id FROM t; {more}"
    ));
    (server, owner)
}

#[test]
fn the_copy_follows_every_write_or_the_write_is_refused() {
    let (server, mut owner) = start_with(
        r#"CREATE FUNCTION renumber() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN NEW.id := -NEW.n; RETURN NEW; END';
           CREATE TRIGGER "überall" BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION renumber();
           GRANT INSERT (id, n) ON t TO app"#,
    );
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    server.connect_with("user=app").run("INSERT INTO t (id, n) VALUES (0, 2001)");
    owner.run("UPDATE t SET id_snowflake = 5000 WHERE n = 1");
    let mut admin = server.connect();
    admin.run("SET session_replication_role = replica; INSERT INTO t VALUES (2002, 2002)");

    // Loaders of fixtures do this, which also leaves the trigger firing only in origin mode.
    admin.run("ALTER TABLE t DISABLE TRIGGER ALL");
    assert_eq!(owner.fails("INSERT INTO t VALUES (2003, 2003)").code().code(), "23514");
    admin.run("ALTER TABLE t ENABLE TRIGGER ALL");
    owner.refuses(SWAP, "55000", "add triggers");

    owner.run_plan(PLAN);
    let keys = "SELECT id FROM t WHERE n = 1 OR n > 1000 ORDER BY n";
    assert_eq!(owner.column::<i64>(keys), [1, -2001, 2002]);
}

#[test]
fn the_backfill_fires_no_trigger_or_rule_and_leaves_each_as_it_was() {
    let (_server, mut owner) = start_with(
        "CREATE TABLE log (what text);
         CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO log VALUES (TG_NAME); RETURN NEW; END';
         CREATE TRIGGER always AFTER UPDATE ON t EXECUTE FUNCTION log();
         CREATE TRIGGER off AFTER UPDATE ON t EXECUTE FUNCTION log();
         ALTER TABLE t ENABLE ALWAYS TRIGGER always, DISABLE TRIGGER off;
         CREATE CONSTRAINT TRIGGER deferred AFTER UPDATE ON t INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION log();
         CREATE RULE rule AS ON UPDATE TO t DO ALSO INSERT INTO log VALUES ('rule');
         CREATE TRIGGER inherited BEFORE UPDATE ON c FOR EACH ROW EXECUTE FUNCTION log()",
    );
    owner.run_plan(PLAN);
    assert_eq!(owner.text("TABLE log"), "");
    owner.run("UPDATE t SET n = n WHERE n = 1; UPDATE c SET n = n WHERE n = 1");
    assert_eq!(owner.text("TABLE log ORDER BY 1"), "always\ndeferred\ninherited\nrule");
}

#[test]
fn changes_to_the_schema_before_the_swap_stop_no_write_and_are_taken_in() {
    let (server, mut owner) = start_with(
        "CREATE TABLE leaving (t int REFERENCES t); CREATE UNIQUE INDEX dropped ON c (t, n);
         CREATE TABLE shrinking (kept int REFERENCES t, gone int REFERENCES t)",
    );
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    owner.run(
        "CREATE TABLE c1 PARTITION OF c DEFAULT; CREATE INDEX added ON t (n, id); DROP INDEX dropped;
         CREATE TABLE joining (t int REFERENCES t); ALTER TABLE leaving DROP CONSTRAINT leaving_t_fkey;
         ALTER TABLE shrinking DROP gone CASCADE; ALTER TABLE c RENAME t TO parent;
         ALTER TABLE c ALTER parent SET NOT NULL; CREATE VIEW v AS SELECT id FROM t;
         ALTER TABLE t RENAME TO renamed;
         INSERT INTO c VALUES (1500, 7), (2500, 7); INSERT INTO joining VALUES (7);
         INSERT INTO shrinking VALUES (7); INSERT INTO leaving VALUES (7)",
    );
    owner.refuses("CALL _snowflake.online_task('renamed', 'swap')", "55000", "add columns");

    // The migration goes on in a restored dump, too.
    output(server.tool("pg_dump").args(["--format=custom", "--file=half.dump"]));
    server.connect().run("CREATE DATABASE restored");
    output(server.tool("pg_restore").args(["--exit-on-error", "--dbname=restored", "half.dump"]));
    server.connect_with("dbname=restored").run("GRANT CREATE ON SCHEMA public TO owner");
    for mut owner in [owner, server.connect_with("user=owner dbname=restored")] {
        owner.run_plan("snowflake_online_plan('renamed')");
        let sevens = "SELECT parent FROM c WHERE n > 1000 UNION ALL TABLE joining
                      UNION ALL TABLE shrinking UNION ALL SELECT id FROM v WHERE id = 7";
        assert_eq!(owner.column::<i64>(sevens), [7; 5]);
        assert_eq!(owner.column::<i32>("TABLE leaving"), [7]);
        let left =
            "SELECT relname FROM pg_class WHERE relname ~ '^(added|dropped|snowflake_online)';
                    SELECT attname FROM pg_attribute WHERE attname LIKE '%snowflake'";
        assert_eq!(owner.text(left), "added");
        assert_eq!(owner.fails("INSERT INTO c (n) VALUES (1)").code().code(), "23502");
    }
}

#[test]
fn a_backfill_shows_progress_passes_locked_rows_and_survives_a_rewrite() {
    let (server, mut owner) =
        start_with("DELETE FROM c WHERE n <= 500; DELETE FROM t WHERE n <= 500");
    let mut app = server.connect_with("user=owner");
    let progress = "SELECT table_name, phase, rows_done BETWEEN 1 AND rows_total - 1,
                        started_at < now(), time_left > '0' FROM snowflake_online_progress()";
    assert_eq!(app.text(progress), "");
    owner.run_plan(&format!("{PLAN} WHERE phase = 'prepare'"));

    app.run("BEGIN; SELECT FROM t WHERE n = 950 FOR UPDATE");
    let (pid, mut watcher) = (owner.pid(), server.connect());
    let copy =
        &owner.statements_of("snowflake_online_plan('t', batch_rows => 100, pause => '1ms')")[0];
    thread::scope(|scope| {
        let backfill = scope.spawn(|| owner.fails(copy));
        let behind = "SELECT array_agg(n) = '{950}' FROM t WHERE id_snowflake IS NULL";
        eventually("only the locked row is left", || watcher.one(behind));
        app.run("UPDATE t SET n = n WHERE n = 949");
        eventually("the progress shows", || watcher.text(progress) == "t|backfill|t|t|t");
        watcher.run(&format!("SELECT pg_cancel_backend({pid})"));
        assert_eq!(backfill.join().unwrap().code().code(), "57014");
    });
    // This moves the row that is left to a page that the backfill has passed.
    app.run("COMMIT");
    app.run("VACUUM FULL t");
    owner.run_plan(PLAN);
    assert_eq!(owner.text("SELECT count(*) FROM t WHERE id = n"), "500");
    assert_eq!(app.text(progress), "");
}

/// Without an index to build, nothing else waits for such a transaction.
#[test]
fn the_swap_waits_for_a_snapshot_that_would_see_the_new_column_empty() {
    let (server, mut owner) = start_with("ALTER TABLE t ALTER id TYPE bigint");
    let mut report = server.connect_with("user=owner");
    report.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    owner.run("SET lock_timeout = '200ms'");
    owner.refuses(SWAP, "55P03", &format!("in processes {}", report.pid()));
    assert_eq!(report.text("SELECT count(t), count(t_snowflake) FROM c; COMMIT"), "1000|0");
    owner.run("RESET lock_timeout");
    owner.run_plan(PLAN);
    assert_eq!(type_of(&mut owner, "c", "t"), "bigint");
}

#[test]
fn the_swap_reads_no_row_under_its_locks() {
    let (server, mut owner) = start_with("ALTER TABLE c ALTER t SET NOT NULL, ADD CHECK (t > 0)");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    let mut psql = server.tool("psql");
    psql.args(["-X", "-U", "owner", "-c", "SET client_min_messages = debug1", "-c", SWAP]);
    let said = String::from_utf8(psql.output().unwrap().stderr).unwrap();
    assert!(said.contains("sufficient to prove that it does not contain nulls"), "{said}");
    for scan in ["verifying table", "validating foreign key", "building index", "rewriting table"] {
        assert!(!said.contains(scan), "{said}");
    }
    assert_eq!(owner.fails("INSERT INTO c (n, t) VALUES (1, 5000)").code().code(), "23503");
    assert_eq!(
        owner.text("SELECT phase, rows_done FROM snowflake_online_progress()"),
        "finish|2000"
    );
}

#[test]
fn no_transaction_of_a_busy_application_fails_or_is_lost() {
    for key in [INTEGER, UUID] {
        let (server, mut owner) = start();
        twins::create(&mut owner, key);
        let conninfo = format!("{} user=owner", server.conninfo());
        let traffic = Traffic::start(&conninfo, 2, 25, move |turn| writes(key, turn));
        owner.run_plan(twins::PLAN);
        traffic.flows();
        assert_eq!(traffic.finish().failures, [""; 0]);
        assert_same_rows(&mut owner);
        assert_eq!(type_of(&mut owner, "orders", "id"), "bigint");
    }
}
