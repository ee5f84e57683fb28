//! What others may do to the tables while a migration is under way.

use harness::{Traffic, output};

use super::twins::{self, INTEGER, REKEYED, UUID, assert_same_rows, writes};
use super::{BEFORE_SWAP, PLAN, SWAP, assert_nothing_is_left, mirror, part_of, start_with};
use crate::migrate::{start, type_of};

#[test]
fn until_the_swap_no_row_is_written_and_no_trigger_or_rule_fires() {
    let (server, mut owner) = start_with(
        "CREATE TABLE fired (what text);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO fired VALUES (TG_NAME); RETURN NEW; END';
         CREATE TRIGGER always AFTER INSERT OR UPDATE ON t EXECUTE FUNCTION note();
         CREATE TRIGGER off AFTER UPDATE ON t EXECUTE FUNCTION note();
         ALTER TABLE t ENABLE ALWAYS TRIGGER always, DISABLE TRIGGER off;
         CREATE CONSTRAINT TRIGGER deferred AFTER UPDATE ON t INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION note();
         CREATE RULE rule AS ON UPDATE TO t DO ALSO INSERT INTO fired VALUES ('rule');
         CREATE TRIGGER inherited BEFORE INSERT OR UPDATE ON c FOR EACH ROW EXECUTE FUNCTION note()",
    );
    let versions = "SELECT ctid, xmin, xmax, * FROM t; SELECT ctid, xmin, xmax, * FROM c";
    let before = owner.text(versions);
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    mirror(&server, &mut owner, SWAP);
    assert_eq!(owner.text(versions), before);
    owner.run_plan(PLAN);
    assert_eq!(owner.text("TABLE fired"), "");
    owner.run("UPDATE t SET n = n WHERE n = 1; UPDATE c SET n = n WHERE n = 1");
    assert_eq!(owner.text("TABLE fired ORDER BY 1"), "always\ndeferred\ninherited\nrule");
}

#[test]
fn every_write_reaches_the_copy_whoever_makes_it() {
    let (server, mut owner) = start_with(
        r#"CREATE FUNCTION renumber() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN NEW.id := -NEW.n; RETURN NEW; END';
           CREATE TRIGGER "überall" BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION renumber();
           GRANT INSERT (id, n) ON t TO app"#,
    );
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    let (mut app, mut admin) = (server.connect_with("user=app"), server.connect());
    admin.run("SET session_replication_role = replica");
    for n in [2001, 2003] {
        app.run(&format!("INSERT INTO t (id, n) VALUES (0, {n})"));
        admin.run(&format!("COPY t FROM PROGRAM 'echo {0},{0}' CSV", n + 1));
        if n == 2001 {
            mirror(&server, &mut owner, SWAP);
        }
    }
    owner.run_plan(PLAN);
    let keys = "SELECT id FROM t WHERE n > 1000 ORDER BY n";
    assert_eq!(owner.column::<i64>(keys), [-2001, 2002, -2003, 2004]);
}

/// Each change is made to a table whose writes are logged, and to one whose writes are mirrored.
#[test]
fn no_ddl_breaks_a_write_or_costs_a_row() {
    let (server, mut owner) = start();
    let mut app = server.connect_with("user=owner");
    let changes = [
        "ALTER TABLE t RENAME id TO key",
        "ALTER TABLE t DROP extra",
        "ALTER TABLE t ALTER extra TYPE text USING extra || '!'",
        "ALTER TABLE t ALTER id TYPE bigint",
        "ALTER TABLE t DROP CONSTRAINT t_pkey; ALTER TABLE t ADD PRIMARY KEY (id) DEFERRABLE",
        "ALTER TABLE t DROP CONSTRAINT t_extra_key; UPDATE t SET extra = 1",
        "ALTER TABLE t DROP CONSTRAINT t_n_check; UPDATE t SET n = -n",
        "ALTER TABLE t SET SCHEMA elsewhere",
        "ALTER SCHEMA s RENAME TO renamed",
        "CLUSTER t USING t_pkey",
        "DROP TABLE @log",
        "DROP TABLE @copy",
        "TRUNCATE @copy, @log",
        "REVOKE ALL ON @log FROM owner",
    ];
    for (turn, change) in changes.iter().flat_map(|change| [change; 2]).enumerate() {
        for conn in [&mut owner, &mut app] {
            conn.run("SET search_path = s, renamed, elsewhere, public");
        }
        owner.run(
            "DROP SCHEMA IF EXISTS s, renamed, elsewhere CASCADE; CREATE SCHEMA s; CREATE SCHEMA elsewhere;
             CREATE TABLE t (id serial PRIMARY KEY, n int CHECK (n > 0), extra int UNIQUE);
             INSERT INTO t (n, extra) SELECT n, n FROM generate_series(1, 10) n",
        );
        owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
        if turn % 2 == 1 {
            mirror(&server, &mut owner, SWAP);
        }
        let write = "INSERT INTO t (n) VALUES (20); UPDATE t SET n = n + 1 WHERE abs(n) = 3; \
                     DELETE FROM t WHERE abs(n) = 4";
        // This connection has the trigger's plans from before the change.
        app.run(write);
        let [log, copy] = ["log", "copy"].map(|kind| part_of(&mut owner, kind, "t"));
        owner.run(&change.replace("@log", &log).replace("@copy", &copy));
        app.run(&write.replace('3', "5").replace('4', "7"));
        let rows = owner.text("TABLE t ORDER BY 1");
        owner.run_plan(PLAN);
        assert_eq!(owner.text("TABLE t ORDER BY 1"), rows, "{change}");
        assert!(app.one::<bool>("INSERT INTO t (n) VALUES (1) RETURNING lastval() > 1e15"));
        assert_nothing_is_left(&mut owner);
    }
}

#[test]
fn changes_to_the_schema_are_taken_in_here_and_in_a_restored_dump() {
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
    output(server.tool("pg_dump").args(["--format=custom", "--file=half.dump"]));
    server.connect().run("CREATE DATABASE restored");
    output(server.tool("pg_restore").args(["--exit-on-error", "--dbname=restored", "half.dump"]));
    server.connect_with("dbname=restored").run("GRANT CREATE ON SCHEMA public TO owner");
    for mut owner in [owner, server.connect_with("user=owner dbname=restored")] {
        assert_eq!(owner.text("SELECT table_name FROM snowflake_online_progress()"), "renamed");
        owner.run("UPDATE renamed SET n = 0 WHERE id = 7");
        owner.run_plan("snowflake_online_plan('renamed')");
        let sevens =
            "SELECT parent FROM c WHERE n > 1000 UNION ALL TABLE joining UNION ALL TABLE shrinking
                      UNION ALL SELECT id FROM v JOIN renamed USING (id) WHERE n = 0";
        assert_eq!(owner.column::<i64>(sevens), [7; 5]);
        assert_eq!(owner.column::<i32>("TABLE leaving"), [7]);
        let indexes = "SELECT relname FROM pg_class WHERE relname IN ('added', 'dropped')";
        assert_eq!(owner.text(indexes), "added");
        assert_eq!(owner.fails("INSERT INTO c (n) VALUES (1)").code().code(), "23502");
        assert_nothing_is_left(&mut owner);
    }
}

#[test]
fn a_new_partition_or_index_does_not_have_the_others_copied_again() {
    let (server, mut owner) = start_with("CREATE INDEX ON c (t)");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    mirror(&server, &mut owner, SWAP);
    let copy = part_of(&mut owner, "copy", "c0");
    let copied = owner.text(&format!("SELECT '{copy}'::regclass::oid"));
    owner.run(
        "CREATE TABLE c1 PARTITION OF c FOR VALUES FROM (2000) TO (3000); CREATE INDEX ON c (n);
         INSERT INTO c VALUES (1, 1), (2000, 1)",
    );
    owner.run_plan(PLAN);
    assert_eq!(owner.text("SELECT 'c0'::regclass::oid"), copied);
    let whole = "SELECT count(*) FROM c; SELECT count(*) FILTER (WHERE indisvalid) FROM pg_index
                 WHERE indrelid IN (SELECT relid FROM pg_partition_tree('c'))";
    assert_eq!(owner.text(whole), "1002\n6");
}

#[test]
fn no_transaction_of_a_busy_application_fails_or_is_lost() {
    for key in [INTEGER, UUID, REKEYED] {
        let (server, mut owner) = start();
        twins::create(&mut owner, key);
        let conninfo = format!("{} user=owner", server.conninfo());
        let traffic = Traffic::start(&conninfo, 2, 25, move |turn| writes(key, turn));
        owner.run_plan(key.plan);
        traffic.flows();
        assert_eq!(traffic.finish().failures, [""; 0]);
        assert_same_rows(&mut owner);
        assert_eq!(type_of(&mut owner, "orders", "id"), "bigint");
    }
}

#[test]
fn every_kind_of_write_is_mirrored_without_the_log() {
    for key in [INTEGER, UUID] {
        let (server, mut owner) = start();
        twins::create(&mut owner, key);
        owner.run_plan(&format!("{} {BEFORE_SWAP}", key.plan));
        mirror(&server, &mut owner, "CALL _snowflake.online_task('orders', 'swap')");
        (0..5).for_each(|turn| owner.run(&writes(key, turn)));
        for table in ["orders", "early_items", "other_items", "votes", "notes"] {
            let log = part_of(&mut owner, "log", table);
            assert_eq!(owner.text(&format!("TABLE {log}")), "", "{table}");
        }
        owner.run_plan(key.plan);
        assert_same_rows(&mut owner);
    }
}

#[test]
fn an_index_that_a_partition_lacks_stays_so() {
    let (_server, mut owner) = start_with("CREATE INDEX by_t ON c (t)");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    owner.run("DROP INDEX by_t; CREATE INDEX by_t ON ONLY c (t)");
    owner.run_plan(PLAN);
    let indexes = "SELECT indexrelid::regclass, indisvalid FROM pg_index
                   WHERE indrelid IN (SELECT relid FROM pg_partition_tree('c'))";
    assert_eq!(owner.text(indexes), "by_t|f");
    assert_eq!(type_of(&mut owner, "c0", "t"), "bigint");
}
