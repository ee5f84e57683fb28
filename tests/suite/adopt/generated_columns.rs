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
fn a_new_row_is_either_refused_or_readable_after_adoption() {
    let (_server, mut owner) = start();
    for kind in kinds(&mut owner) {
        for (expression, fits) in [("id::int", false), ("id * n", false), ("id % 16", true)] {
            owner.run(&format!(
                "DROP TABLE IF EXISTS t;
                 CREATE TABLE t (id bigserial PRIMARY KEY, n int DEFAULT 1000,
                     derived bigint GENERATED ALWAYS AS ({expression}) {kind})"
            ));
            if *kind == "VIRTUAL" && !fits {
                owner.refuses(
                    "CALL snowflake_adopt('t')",
                    "55000",
                    "t.derived is a virtual column",
                );
                let plan = owner.text("SELECT note FROM snowflake_online_plan('t') LIMIT 1");
                assert!(plan.starts_with("blocker: public.t.derived"), "{plan}");
            } else {
                owner.run("CALL snowflake_adopt('t')");
            }
            let is_stored = owner.try_load("INSERT INTO t DEFAULT VALUES").is_ok();
            assert_eq!(is_stored, fits || *kind == "VIRTUAL", "{kind}: {expression}");
            assert_eq!(owner.one::<i64>("SELECT count(derived) FROM t"), i64::from(is_stored));
        }
    }
}
