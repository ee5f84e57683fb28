//! A table is the same afterwards: to a dump, and to the code that uses it.

use super::{BEFORE_SWAP, PLAN};
use crate::migrate::{assert_same_dump, dump, start};

#[test]
fn an_unusual_schema_has_the_dump_of_an_adopted_one() {
    let (server, _) = start();
    let [offline, online] = ["offline", "online"].map(|name| {
        server.create_database(name).run(&format!(
            "ALTER SCHEMA public OWNER TO owner; GRANT CREATE ON DATABASE {name} TO owner"
        ));
        let mut owner = server.connect_with(&format!("user=owner dbname={name}"));
        owner.run(include_str!("unusual.sql"));
        if owner.major_version() >= 15 {
            owner.run("CREATE PUBLICATION some_rows FOR TABLE t (code, state) WHERE (code <> 'y')
                       WITH (publish = 'insert')");
        }
        if owner.major_version() >= 18 {
            owner.run(
                "ALTER TABLE pins ADD doubled int GENERATED ALWAYS AS (rank * 2),
                     ADD CONSTRAINT labelled NOT NULL label NOT VALID, ADD CHECK (rank < 0) NOT ENFORCED",
            );
        }
        match name {
            "offline" => owner.run("CALL snowflake_adopt('t')"),
            _ => owner.run_plan(PLAN),
        }
        owner.run("INSERT INTO pins (t, label) VALUES (1, 'next')");
        dump(&server, &[name])
    });
    assert_same_dump(&online, &offline);
}

#[test]
fn code_that_goes_by_position_means_what_it_did() {
    let (server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id serial PRIMARY KEY, qty int, price int, login name);
         CREATE TABLE lines (t int REFERENCES t, qty int, cents bigint);
         INSERT INTO t VALUES (1, 2, 500, 'app'), (2, 1, 600, 'nobody');
         CREATE FUNCTION by_rowtype() RETURNS text LANGUAGE plpgsql AS 'DECLARE r t%ROWTYPE; BEGIN
             SELECT id, qty, price, login INTO r FROM t WHERE id = 1;
             RETURN concat_ws(''/'', r.id, r.qty, r.price); END';
         CREATE FUNCTION mine() RETURNS SETOF t LANGUAGE sql STABLE
             AS 'SELECT * FROM t WHERE login = current_user';
         CREATE VIEW renamed AS SELECT a, c FROM t AS o(a, b, c) WHERE a = 1;
         ALTER TABLE lines ENABLE ROW LEVEL SECURITY; GRANT SELECT ON t, lines, renamed TO app;
         CREATE POLICY own ON lines USING (t IN (SELECT id FROM mine()))",
    );
    let mut app = server.connect_with("user=app");
    assert_eq!(app.text("SELECT by_rowtype()"), "1/2/500");
    owner.run_plan(PLAN);
    owner.run("INSERT INTO lines VALUES (1, 2, 999), (2, 1, 111)");
    let seen = "SELECT by_rowtype(); SELECT t, qty, cents FROM lines; TABLE renamed";
    assert_eq!(app.text(seen), "1/2/500\n1|2|999\n1|500");
}

#[test]
fn another_identity_goes_on_from_its_last_value_before_the_swap() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id serial PRIMARY KEY, ticket int GENERATED ALWAYS AS IDENTITY (INCREMENT 5), n serial)",
    );
    owner.run_plan(&format!("{PLAN} {BEFORE_SWAP}"));
    let next = "INSERT INTO t DEFAULT VALUES RETURNING ticket, n";
    assert_eq!(owner.text(next), "1|1");
    owner.run_plan(PLAN);
    assert_eq!(owner.text(next), "6|2");
}

#[test]
fn a_table_is_no_larger_afterwards_and_ready_for_queries() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id serial PRIMARY KEY, note text);
         INSERT INTO t (note) SELECT repeat('x', 100) FROM generate_series(1, 20000)",
    );
    let before: i64 = owner.one("SELECT pg_relation_size('t')");
    owner.run_plan(PLAN);
    assert!(owner.one::<i64>("SELECT pg_relation_size('t')") < before * 11 / 10);
    let ready = "SELECT relallvisible > 0, reltuples FROM pg_class WHERE relname = 't';
                 SELECT count(*) FROM pg_stats WHERE tablename = 't'";
    assert_eq!(owner.text(ready), "t|20000\n2");
}
