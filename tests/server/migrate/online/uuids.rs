//! Which IDs uuid keys become, and that references follow.

use harness::eventually;

use super::{BEFORE_SWAP, part_of};
use crate::migrate::start;

const PLAN: &str = "snowflake_online_plan('t', time_column => 'at', batch_rows => 500)";
const KEY: &str = "id uuid PRIMARY KEY DEFAULT gen_random_uuid()";

#[test]
fn stored_rows_are_dated_references_follow_and_old_links_resolve() {
    let (server, mut owner) = start();
    owner.run(&format!(
        "CREATE TABLE t ({KEY}, n int, at timestamp, parent uuid REFERENCES t ON DELETE SET NULL);
         CREATE TABLE profile (t uuid PRIMARY KEY REFERENCES t ON DELETE CASCADE DEFERRABLE);
         CREATE TABLE note (n int, profile uuid REFERENCES profile ON DELETE CASCADE, UNIQUE (profile, n));
         INSERT INTO t (n, at)
         SELECT n, timestamp '2020-01-01' + n / 900 * interval '1d' FROM generate_series(1, 2000) n;
         UPDATE t SET parent = (SELECT id FROM t WHERE n = 1) WHERE n = 2;
         INSERT INTO profile SELECT id FROM t; INSERT INTO note SELECT n, id FROM t;
         CREATE TABLE links AS SELECT id, n FROM t;
         ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO app; GRANT ALL ON t, profile, note TO app;
         SET TimeZone = 'Asia/Tokyo'"
    ));
    assert!(owner.text(&format!("SELECT note FROM {PLAN}")).contains("name ends in _uuid"));
    crate::migrate::accept_hazards(&mut owner, PLAN);
    owner.run_plan(&format!("{PLAN} WHERE phase = 'prepare'"));
    let mut app = server.connect_with("user=app");
    app.run("INSERT INTO t (id) SELECT id FROM t WHERE n = 3 ON CONFLICT (id) DO UPDATE SET n = 3");

    // Another connection resumes it, with another time zone and without the arguments.
    let mut owner = server.connect_with("user=owner");
    owner.run_plan(&format!("snowflake_online_plan('t') {BEFORE_SWAP}"));
    let map = part_of(&mut owner, "map", "t");
    assert_eq!(app.fails(&format!("TABLE {map}")).code().code(), "42501");
    app.run(
        "SET CONSTRAINTS ALL DEFERRED;
         INSERT INTO profile VALUES (md5('child first')::uuid);
         INSERT INTO note VALUES (3000, md5('child first')::uuid);
         INSERT INTO t VALUES (md5('child first')::uuid, 3000, now(), md5('child first')::uuid);
         INSERT INTO t SELECT gen_random_uuid(), 3001, at, parent FROM t WHERE n = 4",
    );
    owner.run_plan("snowflake_online_plan('t')");

    let whole = "SELECT count(*) FROM links JOIN t ON id_uuid = links.id
                 JOIN profile ON profile.t = t.id JOIN note ON profile = profile.t
                 WHERE links.n = t.n AND note.n = t.n
                     AND snowflake_time(t.id) = at AT TIME ZONE 'Asia/Tokyo'";
    assert_eq!(owner.text(whole), "2000");
    let late = "SELECT note.n FROM t JOIN note ON profile = id WHERE parent = id";
    assert_eq!(owner.text(late), "3000");
    for repeat in [
        "INSERT INTO t (id_uuid) SELECT id FROM links LIMIT 1",
        "INSERT INTO note (n, profile) SELECT n, profile FROM note LIMIT 1",
    ] {
        assert_eq!(owner.fails(repeat).code().code(), "23505");
    }
    assert_eq!(owner.text("SELECT p.n FROM t JOIN t p ON p.id = t.parent WHERE t.n = 2"), "1");
    app.run("DELETE FROM t WHERE n = 1");
    let followed =
        "SELECT count(*) FROM note WHERE n = 1; SELECT parent IS NULL FROM t WHERE n = 2";
    assert_eq!(app.text(followed), "0\nt");
    let new = "INSERT INTO t DEFAULT VALUES RETURNING id = snowflake_lastval(), id_uuid IS NULL";
    assert_eq!(app.text(new), "t|t");
}

#[test]
fn a_partitioned_table_keeps_its_uuids_in_every_partition() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id uuid DEFAULT gen_random_uuid(), at date, PRIMARY KEY (at, id))
             PARTITION BY RANGE (at);
         CREATE TABLE old PARTITION OF t FOR VALUES FROM (MINVALUE) TO ('2021-01-01');
         CREATE TABLE c (t uuid, at date, FOREIGN KEY (t, at) REFERENCES t (id, at) MATCH FULL);
         INSERT INTO t (at) VALUES ('2020-01-01'), ('2020-01-01'); INSERT INTO c TABLE t",
    );
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    owner.run("CREATE TABLE new PARTITION OF t DEFAULT; INSERT INTO t (at) VALUES ('2022-01-01')");
    owner.run_plan(PLAN);
    let dated = "SELECT count(id_uuid), count(c.t) FROM t LEFT JOIN c ON c.t = id
                 WHERE snowflake_time(id) = t.at";
    assert_eq!(owner.text(dated), "3|2");
    let indexes =
        "SELECT indexname FROM pg_indexes WHERE indexdef LIKE '%UNIQUE%(id_uuid, at)' ORDER BY 1";
    assert_eq!(owner.text(indexes), "new_uuid_key\nold_uuid_key");
}

#[test]
fn a_reference_that_no_foreign_key_checks_keeps_its_uuids() {
    let (server, mut owner) = start();
    owner.run(&format!(
        "CREATE TABLE t ({KEY}, at date, UNIQUE (id, at));
         CREATE TABLE parts (kind int, r uuid NOT NULL) PARTITION BY LIST (kind);
         CREATE TABLE ours PARTITION OF parts (FOREIGN KEY (r) REFERENCES t) FOR VALUES IN (1);
         CREATE TABLE others PARTITION OF parts DEFAULT;
         CREATE TABLE pairs (r uuid UNIQUE, at date, FOREIGN KEY (r, at) REFERENCES t (id, at),
             FOREIGN KEY (r) REFERENCES pairs (r));
         CREATE TABLE unproven (r uuid); ALTER TABLE unproven ADD FOREIGN KEY (r) REFERENCES t NOT VALID;
         CREATE TABLE checked (r uuid UNIQUE REFERENCES t);
         CREATE TABLE chained (r uuid REFERENCES checked (r));
         INSERT INTO t (at) VALUES ('2020-01-01');
         INSERT INTO parts SELECT kind, id FROM t, generate_series(1, 2) kind;
         INSERT INTO pairs VALUES (md5('early')::uuid, NULL)"
    ));
    let named = format!(
        "SELECT string_to_table(substring(note FROM 'checks all rows of (.*)[.] A value'), ', ') FROM {PLAN} ORDER BY 1"
    );
    assert_eq!(owner.text(&named), "public.pairs.r\npublic.parts.r\npublic.unproven.r");
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));

    // This one is committed only once the swap has judged the migration and wants its locks.
    let mut late = server.connect_with("user=owner");
    late.run("BEGIN; INSERT INTO parts VALUES (2, md5('late')::uuid)");
    std::thread::scope(|scope| {
        scope.spawn(|| owner.run_plan(PLAN));
        let mut watcher = server.connect();
        eventually("the swap waits", || watcher.one("SELECT bool_or(NOT granted) FROM pg_locks"));
        late.run("COMMIT");
    });

    let strays = "SELECT count(*) FROM parts WHERE r_uuid = md5('late')::uuid;
                  SELECT count(*) FROM pairs WHERE r_uuid = md5('early')::uuid";
    assert_eq!(owner.text(strays), "1\n1");
    assert_eq!(owner.text("SELECT count(*) FROM parts JOIN t ON id = r AND id_uuid = r_uuid"), "2");
    owner.run("INSERT INTO parts (kind, r) SELECT 1, id FROM t");
    assert_eq!(owner.fails("SELECT r_uuid FROM checked, chained").code().code(), "42703");
}

#[test]
fn a_time_that_no_id_can_carry_stops_the_backfill_until_it_is_corrected() {
    let (_server, mut owner) = start();
    owner.run(&format!(
        "CREATE TABLE t ({KEY}, n int, at timestamptz);
         INSERT INTO t (n, at) SELECT n, '2026-01-01' FROM generate_series(1, 4098) n;
         UPDATE t SET at = 'infinity' WHERE n = 1"
    ));
    let plan = "snowflake_online_plan('t', layout => 'js53', time_column => 'at')";
    owner.run_plan(&format!("{plan} WHERE phase = 'prepare'"));
    let date = &owner.statements_of(plan)[0];
    for (time, sql_state, words) in [
        ("NULL", "22023", "has no time"),
        ("'1999-01-01'", "22023", "before the epoch"),
        ("'2026-01-01'", "54000", "4096 IDs"),
    ] {
        owner.run(&format!("UPDATE t SET at = {time} WHERE n = 4098"));
        owner.refuses(date, sql_state, words);
    }
    owner.run("UPDATE t SET at = '2026-01-02' WHERE n = 4098");
    owner.run_plan(plan);
    let misdated =
        "SELECT n, id < snowflake_nextval('js53') FROM t WHERE snowflake_time(id, 'js53') <> at";
    assert_eq!(owner.text(misdated), "1|t");
}
