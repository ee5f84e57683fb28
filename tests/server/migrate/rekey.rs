//! Old rows get IDs of their own time, in their own order, that collide with nothing.

use harness::{Config, Conn};

use super::{add_roles, assert_same_dump, dump, messages, start};

/// Holds 8 IDs a second, so that a few rows fill a time.
const TINY: &str = "time=32 worker=1 sequence=2 unit=1s epoch=2020-01-01";
const REKEY: &str = "CALL snowflake_rekey('t', 'at')";

/// A table `t` whose rows remember their first key in `was`, and a child `c` that does too.
fn create(conn: &mut Conn, layout: &str, rows: &str) {
    conn.run(&format!(
        "DROP TABLE IF EXISTS t, c, t_rekey_map;
         CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_nextval('{layout}'),
             at timestamptz, was bigint, twin bigint UNIQUE REFERENCES t);
         CREATE TABLE c (t bigint PRIMARY KEY REFERENCES t, was bigint);
         INSERT INTO t SELECT id, at::timestamptz, id, id FROM ({rows}) AS given(id, at);
         INSERT INTO c SELECT id, id FROM t"
    ));
}

/// Asserts that `moved` rows have new keys of their time, in order, and that all is consistent.
#[track_caller]
fn assert_rekeyed(conn: &mut Conn, layout: &str, moved: usize) {
    let found = conn.text(&format!(
        "SELECT count(*), bool_and(dated), bool_and(by_key = by_time) FROM (
             SELECT snowflake_encode(snowflake_time(id, '{layout}'), 0, 0, 0, '{layout}')
                     = snowflake_encode(at, 0, 0, 0, '{layout}') AS dated,
                 rank() OVER (ORDER BY id) AS by_key, rank() OVER (ORDER BY at, was) AS by_time
             FROM t JOIN t_rekey_map ON (old_id, new_id) = (was, id)) AS moved;
         SELECT count(*) FROM t_rekey_map;
         SELECT count(*) FROM t WHERE id <> was AND was NOT IN (SELECT old_id FROM t_rekey_map);
         SELECT count(*) FROM t FULL JOIN c ON (c.t, c.was) = (id, t.was)
         WHERE (c.t = twin) IS NOT TRUE"
    ));
    assert_eq!(found, format!("{moved}|t|t\n{moved}\n0\n0"));
}

#[test]
fn equal_times_keep_their_order_far_past_the_sequence_field() {
    let (_server, mut owner) = start();
    for (layout, rows) in [("twitter", 5000), ("sonyflake", 300), ("js53", 4096)] {
        let times = format!(
            "SELECT n, timestamptz '2021-01-01' + (n % 3) * interval '100 microseconds'
             FROM generate_series({rows}, 1, -1) n"
        );
        create(&mut owner, layout, &times);
        owner.run(REKEY);
        assert_rekeyed(&mut owner, layout, rows);
    }
}

#[test]
fn new_keys_go_around_those_that_stay_until_a_time_is_full() {
    let (_server, mut owner) = start();
    let mut random = fastrand::Rng::with_seed(7);
    let first: i64 = owner.one(&format!("SELECT snowflake_min_id('2021-01-01', '{TINY}')"));
    let (mut rows, mut old) = (Vec::new(), 0);
    for second in 0..40 {
        for slot in 0..8 {
            let time = format!("'2021-01-01 00:00:{second}'");
            match random.u8(..if second == 0 { 2 } else { 3 }) {
                // A key that carries a time stays, whatever the column says.
                0 => rows.push(format!("({}, NULL)", first + second * 8 + slot)),
                1 => {
                    old += 1;
                    rows.push(format!("({old}, {time})"));
                }
                _ => {}
            }
        }
    }
    create(&mut owner, TINY, &format!("VALUES {}", rows.join(", ")));
    owner.run("BEGIN; INSERT INTO t VALUES (1000, '2021-01-01 00:00:00.9')");
    owner.refuses(REKEY, "54000", "too many rows have the time 2021-01-01 00:00:00+00");
    owner.run(&format!("ROLLBACK; {REKEY}"));
    assert_rekeyed(&mut owner, TINY, old);
}

#[test]
fn one_rows_new_key_may_be_anothers_old_one() {
    let (_server, mut owner) = start();
    let reversed = "SELECT n, timestamptz '2020-01-01' + (60 - n) / 8 * interval '1s'
                    FROM generate_series(-3, 60) n";
    create(&mut owner, TINY, reversed);
    owner.run(REKEY);
    assert!(owner.one::<i64>("SELECT count(*) FROM t JOIN t u ON u.id = t.was") > 50);
    assert_rekeyed(&mut owner, TINY, 64);

    // The new keys are as small as the old, yet a repeat knows them.
    owner.run("DELETE FROM c WHERE was = 60; DELETE FROM t WHERE was = 60");
    let keys = "SELECT id FROM t WHERE was < 100 ORDER BY was";
    let before = owner.text(keys);
    owner.run(&format!("{REKEY}; INSERT INTO t VALUES (100, '2022-01-01', 100); {REKEY}"));
    assert_eq!(owner.text(keys), before);
    assert_eq!(owner.text("SELECT old_id FROM t_rekey_map_2"), "100");
}

#[test]
fn only_keys_without_a_time_change_and_a_repeat_changes_nothing() {
    let (server, mut owner) = start();
    let rows = "VALUES (0, '2020-01-01'), (1e15, '2020-01-02'),
                (snowflake_nextval(), '2015-01-01'), (snowflake_nextval(), '2999-01-01')";
    create(&mut owner, "twitter", rows);
    owner.run(REKEY);
    assert_rekeyed(&mut owner, "twitter", 2);
    let before = dump(&server, &[]);
    for call in [REKEY, "CALL snowflake_rekey('t', 'at', map_table => 't_rekey_map')"] {
        assert!(messages(&server, call).contains("no keys without a time"));
    }
    assert_same_dump(&dump(&server, &[]), &before);

    let young = owner.text("SELECT 'time=41 worker=10 sequence=12 epoch=' || current_date - 1");
    create(&mut owner, &young, &format!("VALUES (snowflake_nextval('{young}'), now())"));
    assert!(messages(&server, REKEY).contains("no keys without a time"));
}

#[test]
fn ids_generated_afterwards_are_above_the_new_keys_of_the_last_moment() {
    let (_server, mut owner) = start();
    // A layout's first ID may wait, which would let the second end by itself.
    owner.run(&format!("SELECT snowflake_nextval('{TINY}')"));
    create(&mut owner, TINY, "SELECT generate_series(1, 8), now()");
    // One string, so that no round trip lets the second end by chance.
    owner.run(&format!("{REKEY}; INSERT INTO t DEFAULT VALUES"));
    assert!(owner.one::<bool>("SELECT max(id) = snowflake_lastval() FROM t"));
}

#[test]
fn times_that_the_generator_has_yet_to_reach_are_refused() {
    let server = Config::default().clock("+0").start();
    let mut owner = add_roles(&server);
    owner.next_id();
    // The generator does not follow so long a leap, but now() does.
    server.move_clock("+10d");
    create(&mut owner, "twitter", "VALUES (1, now() - interval '1 day')");
    assert!(owner.one::<bool>("SELECT snowflake_time(snowflake_nextval()) < at FROM t"));
    owner.refuses(REKEY, "22023", "future of the generator");
}

#[test]
fn null_and_out_of_range_times_are_refused_before_anything_changes() {
    let (server, mut owner) = start();
    for (time, words) in [
        ("NULL", "is null"),
        ("'2010-11-04'", "before the epoch"),
        ("'-infinity'", "before the epoch"),
        ("now() + '1 hour'", "in the future"),
        ("'infinity'", "in the future"),
    ] {
        create(&mut owner, "twitter", &format!("VALUES (1, now()), (2, {time})"));
        let before = dump(&server, &[]);
        let error = owner.refuses(REKEY, "22023", words);
        assert!(error.detail().unwrap().contains("the key 2."), "{error}");
        assert_same_dump(&dump(&server, &[]), &before);
    }
}

#[test]
fn times_without_a_zone_are_read_in_the_connections() {
    let (_server, mut owner) = start();
    owner.run("SET TimeZone = 'Asia/Kathmandu'");
    for (kind, utc) in [("timestamp", "2021-03-04 00:15:00"), ("date", "2021-03-03 18:15:00")] {
        owner.run(&format!(
            "BEGIN; CREATE DOMAIN moment {kind}; CREATE TABLE t (id bigserial PRIMARY KEY, at moment);
             INSERT INTO t (at) VALUES ('2021-03-04 06:00');
             CALL snowflake_rekey('t', 'at', 'twitter')"
        ));
        assert_eq!(
            owner.text("SELECT snowflake_time(id) AT TIME ZONE 'UTC' FROM t; ROLLBACK"),
            utc
        );
    }
}

#[test]
fn rows_move_between_partitions_and_a_partitions_own_reference_is_followed_alone() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id bigint PRIMARY KEY, at date, parent bigint) PARTITION BY RANGE (id);
         CREATE TABLE old PARTITION OF t FOR VALUES FROM (0) TO (1000);
         INSERT INTO t VALUES (1, '2021-01-01', NULL), (2, '2021-01-02', 1)",
    );
    let call = "CALL snowflake_rekey('t', 'at', 'twitter')";
    owner.refuses(call, "55000", "no partition");
    owner.run(&format!(
        "CREATE TABLE new PARTITION OF t DEFAULT; ALTER TABLE t ADD FOREIGN KEY (parent) REFERENCES t;
         CREATE TABLE likes (kind text, target bigint) PARTITION BY LIST (kind);
         CREATE TABLE of_t PARTITION OF likes (FOREIGN KEY (target) REFERENCES t) FOR VALUES IN ('t');
         CREATE TABLE of_others PARTITION OF likes DEFAULT;
         INSERT INTO likes VALUES ('t', 2), ('other', 2); {call}"
    ));
    let found = owner.text(
        "SELECT snowflake_time(parent)::date FROM of_t JOIN new ON id = target;
         SELECT target FROM of_others",
    );
    assert_eq!(found, "2021-01-01\n2");
}

#[test]
fn adopting_and_rekeying_share_a_transaction_with_deferred_checks() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE u (id int PRIMARY KEY);
         CREATE TABLE t (id serial PRIMARY KEY, at date, u int REFERENCES u INITIALLY DEFERRED);
         CREATE TABLE c (t int REFERENCES t INITIALLY DEFERRED)",
    );
    owner.run(&format!(
        "BEGIN; CALL snowflake_adopt('t');
         INSERT INTO c VALUES (1); INSERT INTO t VALUES (1, '2021-01-01', 1); INSERT INTO u VALUES (1);
         {REKEY}; INSERT INTO t (u) VALUES (2); INSERT INTO u VALUES (2); COMMIT"
    ));
    assert_eq!(owner.text("SELECT snowflake_time(t)::date FROM c"), "2021-01-01");
}

#[test]
fn long_steps_report_progress_and_what_was_not_followed_is_named() {
    let (server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id bigserial PRIMARY KEY, at date, pad char(500)) WITH (fillfactor = 10);
         INSERT INTO t (at, pad) SELECT '2021-01-01', '' FROM generate_series(1, 2048);
         CREATE TABLE log (t_id bigint); CREATE MATERIALIZED VIEW m AS SELECT min(id) FROM t",
    );
    let said = messages(&server, "CALL snowflake_rekey('t', 'at', 'twitter', '\"Old Keys\"')");
    for words in [
        "dating 2048 rows by at, read in time zone UTC",
        "updating public.t: 50 % done, 1024 rows",
        "updating public.t: 100 % done, 2048 rows",
        "public.log.t_id looks like a reference",
        "public.m may still hold old keys",
        "are in public.\"Old Keys\"",
    ] {
        assert!(said.contains(words), "{said}\nlacks: {words}");
    }
}

#[test]
fn what_cannot_be_rekeyed_is_refused_by_name() {
    let (_server, mut owner) = start();
    create(&mut owner, "twitter", "VALUES (1, '2021-01-01')");
    for (change, arguments, state, words) in [
        ("", "'was'", "22023", "not a time column"),
        ("", "NULL", "22023", "no column NULL"),
        ("", "'at', 'discord'", "22023", "conflicts"),
        ("ALTER TABLE t ALTER id DROP DEFAULT", "'at'", "22023", "Pass the layout"),
        ("", "'at', map_table => 'c'", "42P07", "already exists"),
        ("", "'at', map_table => 'a.b.c'", "22023", "map_table"),
        ("", "'at', map_table => repeat('m', 64)", "22023", "63 bytes"),
        ("", "'at', 'twitter', column_name => 'twin'", "55000", "references public.t"),
        ("ALTER TABLE c ALTER t TYPE int", "'at'", "55000", "Call snowflake_adopt"),
        ("ALTER TABLE c ALTER t ADD GENERATED ALWAYS AS IDENTITY", "'at'", "55000", "ALWAYS"),
        (
            "CREATE TABLE child () INHERITS (t); INSERT INTO child TABLE t",
            "'at'",
            "23505",
            "the key 1",
        ),
        (
            "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
             CREATE TRIGGER skip BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION skip();
             ALTER TABLE t ENABLE ALWAYS TRIGGER skip",
            "'at'",
            "55000",
            "a trigger kept rows",
        ),
    ] {
        owner.run(&format!("BEGIN; {change}"));
        owner.refuses(&format!("CALL snowflake_rekey('t', {arguments})"), state, words);
        owner.run("ROLLBACK");
    }
}
