//! No move leaves a row whose generated column cannot be computed.

use harness::Conn;

use super::{assert_same_dump, dump, start};

/// Virtual columns came with PostgreSQL 18.
fn kinds(conn: &mut Conn) -> &'static [&'static str] {
    if conn.major_version() < 18 { &["STORED"] } else { &["STORED", "VIRTUAL"] }
}

#[test]
fn rekeying_stops_at_the_blocker_that_its_plan_shows() {
    let (server, mut owner) = start();
    for kind in kinds(&mut owner) {
        for (table, column) in [
            ("t", "int GENERATED ALWAYS AS (id::int)"),
            ("t", "varchar(9) GENERATED ALWAYS AS (id::text)"),
            ("c", "int GENERATED ALWAYS AS (t)"),
        ] {
            owner.run(&format!(
                "DROP TABLE IF EXISTS t, c;
                 CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_id(), at timestamptz);
                 CREATE TABLE c (t bigint REFERENCES t);
                 ALTER TABLE {table} ADD small {column} {kind};
                 INSERT INTO t VALUES (1, '2020-01-01Z'); INSERT INTO c VALUES (1)"
            ));
            let before = dump(&server, &[]);
            let blocker = format!("public.{table}.small");
            let plan = owner.text("SELECT note FROM snowflake_rekey_plan('t', 'at')");
            assert!(plan.starts_with("blocker") && plan.contains(&blocker), "{column}: {plan}");
            owner.refuses("CALL snowflake_rekey('t', 'at')", "55000", &blocker);
            assert_same_dump(&dump(&server, &[]), &before);
        }
    }
}

#[test]
fn a_label_with_room_for_the_key_does_not_stop_adoption() {
    let (_server, mut owner) = start();
    for kind in kinds(&mut owner) {
        owner.run(&format!(
            "CREATE TABLE t (id bigserial PRIMARY KEY, prefix varchar(3) DEFAULT 'abc',
                 label varchar(64) GENERATED ALWAYS AS (prefix || id::text) {kind});
             CALL snowflake_adopt('t'); INSERT INTO t DEFAULT VALUES"
        ));
        assert_eq!(owner.text("SELECT length(label) FROM t; DROP TABLE t"), "22");
    }
}

#[test]
fn a_column_that_could_not_be_computed_from_an_id_blocks_adoption() {
    let (_server, mut owner) = start();
    for kind in kinds(&mut owner) {
        for (expression, fits) in [("id::int", false), ("id * n", false), ("id + n", true)] {
            owner.run(&format!(
                "DROP TABLE IF EXISTS t;
                 CREATE TABLE t (id bigserial PRIMARY KEY, n int DEFAULT 1000,
                     derived bigint GENERATED ALWAYS AS ({expression}) {kind})"
            ));
            if fits {
                owner.run("CALL snowflake_adopt('t')");
            } else {
                owner.refuses("CALL snowflake_adopt('t')", "55000", "column public.t.derived");
                let plan = owner.text("SELECT note FROM snowflake_online_plan('t') LIMIT 1");
                assert!(plan.starts_with("blocker") && plan.contains("t.derived"), "{plan}");
            }
            assert!(owner.one::<bool>("INSERT INTO t DEFAULT VALUES RETURNING id > 0"));
            assert_eq!(owner.one::<i64>("SELECT count(derived) FROM t"), 1);
        }
    }
}
