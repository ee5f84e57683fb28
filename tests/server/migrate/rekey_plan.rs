//! `snowflake_rekey_plan` changes nothing, knows what would fail, and lists what the procedure does.

use harness::Conn;

use super::shop::open_shop;
use super::{assert_same_dump, dump, start};

const REKEY: &str = "CALL snowflake_rekey('t', 'at')";
const TABLES: &str = "
    CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_nextval(), at date, price int);
    CREATE TABLE c (t bigint REFERENCES t, price int);
    INSERT INTO t VALUES (1, '2021-01-01', -1), (2, '2021-01-01', 1); INSERT INTO c VALUES (1, -1)";

fn blockers(conn: &mut Conn) -> String {
    conn.text("SELECT note FROM snowflake_rekey_plan('t', 'at') WHERE note LIKE 'blocker: %'")
}

#[test]
fn a_check_that_old_rows_break_is_known_beforehand() {
    let (_server, mut owner) = start();
    let mut cases = vec![
        ("t", "CHECK (price > 0)", "UPDATE t SET price = 1"),
        ("c", "CHECK (price > 0)", "UPDATE c SET price = 1; INSERT INTO c VALUES (NULL, 1)"),
        ("c", "CHECK (cheap(c))", "DELETE FROM c"),
    ];
    if owner.major_version() >= 18 {
        cases.push(("t", "NOT NULL extra", "UPDATE t SET extra = 1"));
    }
    for (table, check, repair) in cases {
        owner.run(&format!(
            "BEGIN; {TABLES}; ALTER TABLE t ADD extra int;
             CREATE FUNCTION cheap(c) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN $1.price > 0; END';
             ALTER TABLE {table} ADD CONSTRAINT sane {check} NOT VALID; SAVEPOINT made"
        ));
        let words = format!("constraint sane of public.{table}, which is NOT VALID");
        owner.refuses(REKEY, "55000", &words);
        owner.run("ROLLBACK TO made");
        assert!(blockers(&mut owner).contains(&words));
        owner.run(&format!("{repair}; {REKEY}; ROLLBACK"));
    }

    // A row that keeps its key is not tested.
    owner.run(&format!(
        "{TABLES}; UPDATE c SET t = NULL; ALTER TABLE c ADD CHECK (price > 0) NOT VALID; {REKEY}"
    ));
}

#[test]
fn whatever_makes_the_procedure_fail_is_a_blocker_and_leaves_no_statement() {
    let (_server, mut owner) = start();
    for (change, state, words) in [
        ("UPDATE t SET at = NULL", "22023", "is null in rows"),
        ("UPDATE t SET at = '2999-01-01'", "22023", "in the future"),
        ("CREATE TABLE heir () INHERITS (t); INSERT INTO heir TABLE t", "23505", "not unique"),
        ("ALTER TABLE c ALTER t TYPE int", "55000", "Call snowflake_adopt"),
        ("ALTER TABLE c ADD CHECK (t < 1000)", "55000", "constraint c_t_check"),
        ("ALTER TABLE c ADD CHECK (t::int > 0)", "55000", "c_t_check of public.c fails: integer out"),
        ("ALTER TABLE t ADD small int GENERATED ALWAYS AS (id) STORED", "55000", "public.t.small"),
        (
            "CREATE DOMAIN low bigint CHECK (VALUE < 1000); ALTER TABLE c ALTER t TYPE low",
            "55000",
            "column public.c.t fails",
        ),
        (
            "ALTER TABLE t ALTER id SET DEFAULT
                 snowflake_nextval('time=40 worker=1 sequence=0 unit=1s epoch=2020-01-01');
             INSERT INTO t VALUES (3, '2021-01-01')",
            "54000",
            "too many rows",
        ),
        (
            "CREATE TABLE p (t bigint REFERENCES t) PARTITION BY RANGE (t);
             CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (9); INSERT INTO p VALUES (1)",
            "55000",
            "public.p has no partition",
        ),
        (
            "CREATE TABLE p (t bigint) PARTITION BY RANGE (t);
             CREATE TABLE low PARTITION OF p (FOREIGN KEY (t) REFERENCES t) FOR VALUES FROM (0) TO (9);
             INSERT INTO p VALUES (1)",
            "55000",
            "would leave partition public.low",
        ),
    ] {
        owner.run(&format!("BEGIN; {TABLES}; {change}"));
        let found = blockers(&mut owner);
        assert!(found.contains(words) && found.lines().count() == 1, "{change}\n{found}");
        assert_eq!(owner.text("SELECT count(sql) FROM snowflake_rekey_plan('t', 'at')"), "0");
        assert_eq!(owner.fails(REKEY).code().code(), state, "{change}");
        owner.run("ROLLBACK");
    }
}

#[test]
fn the_plan_keeps_nothing_that_a_check_writes() {
    let (_server, mut owner) = start();
    owner.run(&format!(
        "{TABLES}; CREATE TABLE log (n bigint);
         CREATE FUNCTION note(bigint) RETURNS boolean LANGUAGE sql
             AS 'INSERT INTO log VALUES ($1) RETURNING n < 1000';
         ALTER TABLE c ADD CHECK (note(t)) NOT VALID"
    ));
    assert!(blockers(&mut owner).contains("c_t_check"));
    assert_eq!(owner.text("SELECT count(*) FROM log"), "0");
}

#[test]
fn the_plan_changes_nothing_and_run_by_hand_does_all_that_the_procedure_does() {
    let statements = "SELECT sql FROM snowflake_rekey_plan('shop.orders', 'placed_at')
                      WHERE sql IS NOT NULL ORDER BY step";
    let (server, mut owner) = open_shop();
    owner.run("CALL snowflake_adopt('shop.orders'); SET TimeZone = 'Asia/Kathmandu'");
    let before = dump(&server, &[]);
    owner.run("BEGIN READ ONLY");
    let script = owner.column::<String>(statements).join(";\n");
    owner.run("COMMIT");
    assert_same_dump(&dump(&server, &[]), &before);

    let mut results = Vec::new();
    for (mut conn, sql) in [
        (server.connect_with("user=owner"), script.as_str()),
        (owner, "CALL snowflake_rekey('shop.orders', 'placed_at')"),
    ] {
        conn.run(&format!("BEGIN; {sql}; RESET TimeZone"));
        assert_eq!(conn.text(statements), "");
        results.push(conn.text(
            r#"SELECT * FROM shop.orders_rekey_map ORDER BY 1; SELECT * FROM shop.orders ORDER BY 1;
               SELECT * FROM shop.items ORDER BY 1; SELECT * FROM shop.payments ORDER BY 1;
               SELECT conname, convalidated FROM pg_constraint ORDER BY 1, 2;
               SELECT tgname, tgenabled FROM pg_trigger WHERE NOT tgisinternal ORDER BY 1, 2; ROLLBACK"#,
        ));
    }
    assert_eq!(results[0], results[1]);
}
