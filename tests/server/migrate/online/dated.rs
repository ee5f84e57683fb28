//! Keys other than random UUIDs that get new values: integers, text, and keys that carry a time.

use super::{BEFORE_SWAP, PLAN};
use crate::migrate::start;

const REKEY: &str = "snowflake_migration_plan('{t}', time_column => 'at', rekey => true)";

#[test]
fn integers_are_dated_in_their_order_and_keep_their_old_number() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id serial PRIMARY KEY, at timestamptz, n int);
         CREATE TABLE c (t bigint REFERENCES t, n int);
         INSERT INTO t (at, n) SELECT timestamptz '2020-01-01' + n / 4 * interval '1h', n FROM generate_series(1, 100) n;
         INSERT INTO c SELECT id, n FROM t",
    );
    owner.run_plan(&format!("{REKEY} {BEFORE_SWAP}"));
    owner.run("INSERT INTO t (at, n) VALUES (now(), 101); INSERT INTO c VALUES (101, 101)");
    owner.run_plan(PLAN);
    let dated = "SELECT count(*), array_agg(id_old ORDER BY id) = array_agg(t.n ORDER BY t.n)
                 FROM t JOIN c ON (c.t, c.n) = (id, t.n)
                 WHERE snowflake_time(id) BETWEEN at - interval '1ms' AND at + CASE t.n WHEN 101 THEN interval '1min' ELSE '0' END";
    assert_eq!(owner.text(dated), "101|t");
    assert_eq!(owner.fails("INSERT INTO t (id_old) VALUES (1)").code().code(), "23505");
    assert_eq!(
        owner.text("INSERT INTO t DEFAULT VALUES RETURNING id = lastval(), id_old IS NULL"),
        "t|t"
    );
    assert_eq!(owner.text(&format!("SELECT * FROM {REKEY}")), "");
}

#[test]
fn an_id_that_has_its_rows_time_already_stays_and_no_other_row_gets_it() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_id(), at timestamptz DEFAULT '2020-01-01');
         INSERT INTO t VALUES (1), (2), (snowflake_min_id('2020-01-01 00:00:00.001') - 2)",
    );
    owner.run_plan(REKEY);
    let places = "SELECT snowflake_min_id('2020-01-01 00:00:00.001') - id, id = id_old FROM t ORDER BY id_old";
    assert_eq!(owner.text(places), "4|f\n3|f\n2|t");
}

#[test]
fn keys_in_text_or_any_other_type_are_dated() {
    let (server, mut owner) = start();
    server.connect().run("CREATE EXTENSION citext");
    for (kind, key, reference) in [
        ("text", "gen_random_uuid()", "id"),
        ("varchar(40) COLLATE \"C\"", "'order ' || n", "id"),
        ("char(8)", "'k' || n", "id"),
        ("bytea", "int4send(n)", "id"),
        ("citext", "'Key' || n", "lower(id)"),
    ] {
        owner.run(&format!(
            "CREATE TABLE t (id {kind} PRIMARY KEY, at date, n int); CREATE TABLE c (t {kind} REFERENCES t, n int);
             INSERT INTO t SELECT {key}, date '2020-01-01' + n, n FROM generate_series(1, 20) n;
             INSERT INTO c SELECT {reference}, n FROM t; CREATE TABLE links AS TABLE t"
        ));
        let plan = "snowflake_online_plan('t', time_column => 'at')";
        crate::migrate::accept_hazards(&mut owner, plan);
        owner.run_plan(plan);
        let whole = "SELECT count(*) FROM links l JOIN t ON (id_old, t.n) = (l.id, l.n)
                     JOIN c ON (c.t, c.n) = (t.id, t.n) WHERE snowflake_time(t.id) = t.at";
        assert_eq!(owner.text(whole), "20", "{kind}");
        owner.run("DROP TABLE t, c, links");
    }
}

#[test]
fn keys_that_carry_a_time_need_no_time_column() {
    let (_server, mut owner) = start();
    // 1,700,000,000,123 ms is 018bcfe5687b in hexadecimal, and 01HF7YAT3V in base32.
    let at = "2023-11-14 22:13:20.123Z";
    for (kind, key, kept) in [
        ("uuid", "'018bcfe5-687b-7abc-9def-0123456789ab'", "id_uuid"),
        ("text", "'018BCFE5-687B-7ABC-9DEF-0123456789AB'", "id_old"),
        ("text", "'01HF7YAT3VABCDEFGHJKMNPQRS'", "id_old"),
        ("text", &format!("snowflake_to_text(snowflake_min_id('{at}'))"), "id_old"),
    ] {
        owner.run(&format!("CREATE TABLE t (id {kind} PRIMARY KEY); INSERT INTO t VALUES ({key})"));
        owner.run_plan(PLAN);
        let dated =
            format!("SELECT snowflake_time(id) = '{at}', {kept} = {key} FROM t; DROP TABLE t");
        assert_eq!(owner.text(&dated), "t|t", "{key}");
    }
}

#[test]
fn past_ids_are_distinct_across_tables_however_each_was_dated() {
    let (_server, mut owner) = start();
    let times = "timestamptz '2025-01-01Z' + n / 3 * interval '1h' FROM generate_series(1, 90) n";
    for (table, kind, key) in [
        ("a", "uuid", "gen_random_uuid()"),
        ("b", "bigint", "n"),
        ("c", "uuid", "gen_random_uuid()"),
        ("d", "bigint", "n"),
        ("t", "int", "n"),
    ] {
        owner.run(&format!(
            "CREATE TABLE {table} (id {kind} PRIMARY KEY, at timestamptz); INSERT INTO {table} SELECT {key}, {times}"
        ));
        match kind {
            "uuid" => {
                owner.run_plan(&format!("snowflake_online_plan('{table}', time_column => 'at')"))
            }
            "bigint" => owner.run(&format!("CALL snowflake_rekey('{table}', 'at', 'twitter')")),
            _ => owner.run_plan(REKEY),
        }
    }
    let all = ["a", "b", "c", "d", "t"]
        .map(|table| format!("SELECT id, at FROM {table}"))
        .join(" UNION ALL ");
    let distinct =
        format!("SELECT count(DISTINCT id) FROM ({all}) ids WHERE snowflake_time(id) = at");
    assert_eq!(owner.text(&distinct), "450");
}

#[test]
fn a_row_that_changes_its_partition_meanwhile_keeps_its_time() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id uuid DEFAULT gen_random_uuid(), state text, at date DEFAULT '2020-01-01',
             PRIMARY KEY (id, state)) PARTITION BY LIST (state);
         CREATE TABLE open PARTITION OF t FOR VALUES IN ('1'); CREATE TABLE done PARTITION OF t DEFAULT;
         INSERT INTO t (state) VALUES (1), (1)",
    );
    for phases in ["'prepare'", "'backfill', 'index'"] {
        owner.run_plan(&format!(
            "snowflake_online_plan('t', time_column => 'at') WHERE phase IN ({phases})"
        ));
        owner.run("UPDATE t SET state = 2 WHERE id = (SELECT id FROM open LIMIT 1)");
    }
    owner.run_plan(PLAN);
    assert_eq!(owner.text("SELECT count(*) FROM done WHERE snowflake_time(id) = at"), "2");
}
