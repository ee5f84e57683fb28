//! Re-keying fires no action of a foreign key: it keeps every row and join, or names the constraint.

use std::thread;

use harness::eventually;

use super::{assert_same_dump, dump, start};

const REKEY: &str = "CALL snowflake_rekey('t', 'at', 'twitter')";
const BLOCKERS: &str =
    "SELECT note FROM snowflake_rekey_plan('t', 'at', 'twitter') WHERE note LIKE 'blocker: %'";

/// Every row of `old` moves to `new` with its key.
const MOVING: &str = "
    CREATE TABLE t (id bigint PRIMARY KEY, code text, at date, parent bigint) PARTITION BY RANGE (id);
    CREATE TABLE old PARTITION OF t (UNIQUE (code)) FOR VALUES FROM (0) TO (1000);
    CREATE TABLE new PARTITION OF t DEFAULT;
    INSERT INTO t SELECT n, 'c' || n, '2020-01-01' FROM generate_series(1, 10) n";
const PLAIN: &str = "
    CREATE TABLE t (id bigint PRIMARY KEY, at date, code text UNIQUE GENERATED ALWAYS AS (id::text) STORED);
    INSERT INTO t SELECT generate_series(1, 10), '2020-01-01'";

/// Each schema has rows in `notes` that its foreign key `exposed` would lose or change.
const EXPOSED: [(&str, &str); 7] = [
    (MOVING, "CREATE TABLE notes AS SELECT code FROM t; @ (code) REFERENCES old (code)"),
    (MOVING, "CREATE TABLE notes AS SELECT id FROM t; @ (id) REFERENCES old (id)"),
    (PLAIN, "CREATE TABLE notes AS SELECT code FROM t; @ (code) REFERENCES t (code)"),
    // One level down: the child moves, as it is partitioned by its reference.
    (
        PLAIN,
        "CREATE TABLE c (kind int, t bigint REFERENCES t, code text) PARTITION BY LIST (kind);
         CREATE TABLE c_all PARTITION OF c DEFAULT PARTITION BY RANGE (t);
         CREATE TABLE c_old PARTITION OF c_all (UNIQUE (code)) FOR VALUES FROM (0) TO (1000);
         CREATE TABLE c_new PARTITION OF c_all DEFAULT; INSERT INTO c SELECT 1, id, code FROM t;
         CREATE TABLE notes AS SELECT code FROM c; @ (code) REFERENCES c_old (code)",
    ),
    // Half of a composite key is followed, and half is generated.
    (
        PLAIN,
        "ALTER TABLE t ADD UNIQUE (id, code); CREATE TABLE notes AS SELECT id, code FROM t;
         @ (id, code) REFERENCES t (id, code)",
    ),
    // The column holds the key in one partition only, and the whole table is referenced.
    (
        PLAIN,
        "CREATE TABLE likes (kind int, target bigint, PRIMARY KEY (kind, target)) PARTITION BY LIST (kind);
         CREATE TABLE of_t PARTITION OF likes (FOREIGN KEY (target) REFERENCES t) DEFAULT;
         INSERT INTO likes SELECT 1, id FROM t; CREATE TABLE notes AS TABLE likes;
         @ (kind, target) REFERENCES likes",
    ),
    (
        PLAIN,
        "CREATE TABLE c (t bigint REFERENCES t, twice bigint GENERATED ALWAYS AS (2 * t) STORED);
         CREATE TABLE heir (UNIQUE (twice)) INHERITS (c); INSERT INTO heir SELECT id FROM t;
         CREATE TABLE notes AS SELECT twice FROM c; @ (twice) REFERENCES heir (twice)",
    ),
];

#[test]
fn a_foreign_key_whose_action_would_fire_is_named_before_anything_changes() {
    let (_server, mut owner) = start();
    for (table, notes) in EXPOSED {
        for action in [
            "ON DELETE CASCADE ON UPDATE CASCADE",
            "ON DELETE SET NULL ON UPDATE SET NULL",
            "ON DELETE SET DEFAULT ON UPDATE SET DEFAULT NOT VALID",
            "NOT VALID",
        ] {
            let notes = notes.replace('@', "ALTER TABLE notes ADD CONSTRAINT exposed FOREIGN KEY");
            owner.run(&format!("BEGIN; {table}; {notes} {action}"));
            let words = "foreign key exposed of public.notes";
            owner.run("SAVEPOINT before");
            owner.refuses(REKEY, "55000", words);
            owner.run("ROLLBACK TO before");
            assert!(owner.text(BLOCKERS).contains(words), "{notes}");

            // With no row to lose, the foreign key is no obstacle.
            owner.run(&format!("DELETE FROM notes; {REKEY}"));
            let left = "SELECT count(*) FROM t WHERE id < 1000;
                        SELECT count(*) FROM pg_constraint WHERE conname = 'exposed'";
            assert_eq!(owner.text(left), "0\n1", "{notes}");
            owner.run("ROLLBACK");
        }
    }
}

#[test]
fn rows_that_stay_in_a_referenced_partition_keep_their_children() {
    let (_server, mut owner) = start();
    owner.run(&format!(
        "{}; CREATE TABLE notes AS SELECT id, code FROM t;
         ALTER TABLE notes ADD FOREIGN KEY (code) REFERENCES old (code) ON DELETE CASCADE,
             ADD FOREIGN KEY (id) REFERENCES old ON DELETE CASCADE ON UPDATE SET NULL; {REKEY}",
        MOVING.replace("(1000)", "(snowflake_min_id('2021-01-01'))")
    ));
    let joined = "SELECT count(*) FROM notes JOIN old USING (id, code) WHERE id > 1000";
    assert_eq!(owner.text(joined), "10");
}

#[test]
fn a_partitions_own_reference_is_followed_by_rows_that_move_out_of_it() {
    let (_server, mut owner) = start();
    owner.run(&format!(
        "{MOVING}; UPDATE t SET parent = 1; ALTER TABLE old ADD FOREIGN KEY (parent) REFERENCES t"
    ));
    // The other partitions have no such foreign key.
    super::accept_hazards(&mut owner, "snowflake_rekey_plan('t', 'at', 'twitter')");
    owner.run(REKEY);
    assert_eq!(owner.text("SELECT count(*) FROM new c JOIN t p ON p.id = c.parent"), "10");
}

#[test]
fn rows_do_not_move_under_a_foreign_key_that_takes_their_values_for_keys() {
    let (_server, mut owner) = start();
    owner.run(&format!(
        "{MOVING}; UPDATE t SET parent = 1;
         ALTER TABLE new ADD CONSTRAINT own FOREIGN KEY (parent) REFERENCES t"
    ));
    owner.refuses(REKEY, "55000", "foreign key own of public.new");
}

#[test]
fn a_generated_reference_does_not_come_to_point_to_other_rows() {
    let (_server, mut owner) = start();
    owner.run(&format!(
        "{PLAIN}; CREATE TABLE shards AS SELECT generate_series(0, 3) AS n;
         ALTER TABLE shards ADD PRIMARY KEY (n);
         ALTER TABLE t ADD shard int GENERATED ALWAYS AS (id % 4) STORED REFERENCES shards"
    ));
    owner.refuses(REKEY, "55000", "foreign key t_shard_fkey");
}

#[test]
fn a_trigger_that_always_fires_can_neither_set_off_an_action_nor_drop_a_moving_row() {
    let (_server, mut owner) = start();
    let trigger = |event: &str, table: &str, body: &str| {
        format!(
            "CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;
             CREATE TRIGGER meddle BEFORE {event} ON {table} FOR EACH ROW EXECUTE FUNCTION meddle();
             ALTER TABLE {table} ENABLE ALWAYS TRIGGER meddle"
        )
    };
    owner.run(&format!(
        "BEGIN; {PLAIN}; ALTER TABLE t ALTER code DROP EXPRESSION;
         CREATE TABLE notes AS SELECT code FROM t;
         ALTER TABLE notes ADD FOREIGN KEY (code) REFERENCES t (code) ON UPDATE SET NULL; {}",
        trigger("UPDATE", "t", "NEW.code := NEW.id; RETURN NEW")
    ));
    assert_eq!(owner.fails(REKEY).constraint(), Some("notes_code_fkey"));

    owner.run(&format!("ROLLBACK; {MOVING}; {}", trigger("INSERT", "new", "RETURN NULL")));
    owner.refuses(REKEY, "55000", "a trigger kept rows");
}

#[test]
fn foreign_keys_and_triggers_come_back_with_every_attribute() {
    let (server, mut owner) = start();
    owner.run(&format!(
        "{MOVING}; CREATE TABLE c (kind int, t bigint) PARTITION BY LIST (kind);
         CREATE TABLE c1 PARTITION OF c FOR VALUES IN (1); CREATE TABLE c2 PARTITION OF c DEFAULT;
         INSERT INTO c SELECT id, id FROM t;
         ALTER TABLE c1 ADD CONSTRAINT mine FOREIGN KEY (t) REFERENCES t ON DELETE CASCADE DEFERRABLE;
         ALTER TABLE c ADD CONSTRAINT ours FOREIGN KEY (t) REFERENCES t ON DELETE CASCADE DEFERRABLE;
         COMMENT ON CONSTRAINT ours ON c IS 'root'; COMMENT ON CONSTRAINT ours ON c2 IS 'a \\ copy';
         CREATE TABLE loose (t bigint); INSERT INTO loose VALUES (1), (99);
         ALTER TABLE loose ADD FOREIGN KEY (t) REFERENCES t MATCH FULL NOT VALID;
         CREATE FUNCTION never() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN ASSERT false; END';
         CREATE TRIGGER never AFTER UPDATE ON c FOR EACH ROW
             WHEN (now() > '2020-02-01') EXECUTE FUNCTION never();
         CREATE TRIGGER mirror AFTER UPDATE ON loose FOR EACH ROW EXECUTE FUNCTION never();
         COMMENT ON TRIGGER never ON c IS 'quiet'; ALTER TABLE loose ENABLE REPLICA TRIGGER mirror"
    ));
    let constraints = "SELECT conrelid::regclass, conname, confrelid::regclass, convalidated,
                           obj_description(oid), pg_get_constraintdef(oid)
                       FROM pg_constraint WHERE contype = 'f' AND confrelid = 't'::regclass ORDER BY 1, 2";
    let schema = || dump(&server, &["--schema-only", "--exclude-table=t_rekey_map"]);
    let before = (schema(), owner.text(constraints));

    // None of these may show in the result.
    let mut caller = server.connect_with("user=owner");
    caller.run(
        "SET standard_conforming_strings = off; SET DateStyle = 'SQL, DMY'; SET array_nulls = off;
         SET quote_all_identifiers = on; SET TimeZone = 'Asia/Kolkata'; SET row_security = off;
         SET extra_float_digits = -15; SET enable_tidscan = off; SET transform_null_equals = on",
    );
    caller.run(REKEY);
    assert_same_dump(&schema(), &before.0);
    assert_eq!(owner.text(constraints), before.1);
    assert_eq!(owner.text("SELECT count(*) FROM c JOIN new ON id = t"), "10");
}

#[test]
fn a_transaction_that_takes_its_locks_in_another_order_is_not_deadlocked() {
    let (server, mut watcher) = start();
    let (mut admin, mut app) = (server.connect(), server.connect());
    // In a deadlock, the application would be the one to notice, and so to fail.
    admin.run("SET deadlock_timeout = '1min'; SET lock_timeout = '1min'");
    let blocked = format!("SELECT cardinality(pg_blocking_pids({})) > 0", admin.pid());
    for first in ["INSERT INTO c VALUES (NULL)", "SELECT FROM users FOR UPDATE"] {
        admin.run(&format!(
            "DROP TABLE IF EXISTS t, c, users; {MOVING}; CREATE TABLE c (t bigint REFERENCES t);
             CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (1);
             ALTER TABLE t ADD author int DEFAULT 1 REFERENCES users"
        ));
        app.run(&format!("BEGIN; {first}"));
        thread::scope(|scope| {
            scope.spawn(|| admin.run(REKEY));
            eventually("re-keying waits for the application", || watcher.one(&blocked));
            let written =
                app.client.batch_execute("INSERT INTO t VALUES (11, 'late', '2020-01-02')");
            app.run("COMMIT");
            written.unwrap();
        });
        assert_eq!(admin.text("SELECT count(*) FROM new"), "11");
    }
}
