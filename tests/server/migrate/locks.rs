//! The locks that a plan announces are those that `pg_locks` shows.

use harness::Conn;

use super::shop::open_shop;
use super::{start, type_of};

/// From weakest to strongest. A plan says `none` of a statement that at most reads.
const MODES: [&str; 8] = [
    "ACCESS SHARE",
    "ROW SHARE",
    "ROW EXCLUSIVE",
    "SHARE UPDATE EXCLUSIVE",
    "SHARE",
    "SHARE ROW EXCLUSIVE",
    "EXCLUSIVE",
    "ACCESS EXCLUSIVE",
];
const BLOCKS_WRITES: usize = 4;

fn strength(mode: &str) -> usize {
    let spelled = mode.trim_end_matches("Lock").replace(' ', "").to_uppercase();
    let found = MODES.iter().position(|known| known.replace(' ', "") == spelled);
    found.unwrap_or_else(|| if mode == "none" { 0 } else { panic!("unknown lock {mode}") })
}

/// Runs a statement, and gives the strongest lock that it took on one of the user's relations.
/// The observer still sees the relations that the statement drops.
fn strongest_lock(conn: &mut Conn, observer: &mut Conn, sql: &str) -> usize {
    let held = format!(
        "SELECT mode, relation FROM pg_locks JOIN pg_class c ON c.oid = relation
         WHERE pid = {} AND c.oid >= 16384 AND relkind <> 't'
             AND relnamespace <> 'pg_toast'::regnamespace
             AND relnamespace <> '_snowflake'::regnamespace AND relname NOT LIKE 'snowflake%'",
        conn.pid()
    );
    conn.run(&format!("BEGIN; {sql}"));
    let mut modes: Vec<String> = observer.column(&held);
    modes.extend(conn.column::<String>(&held));
    conn.run("COMMIT");
    modes.iter().map(|mode| strength(mode)).max().unwrap_or(0)
}

/// A lock that holds up no write may be announced where a still weaker one is taken.
fn mismatch(sql: &str, announced: &str, taken: usize) -> Option<String> {
    let is_right = taken == strength(announced)
        || taken < strength(announced) && strength(announced) < BLOCKS_WRITES;
    (!is_right).then(|| format!("{sql}\n  announces {announced}, and takes {}\n", MODES[taken]))
}

fn steps(conn: &mut Conn, plan: &str) -> Vec<(String, String)> {
    let query = format!("SELECT sql, lock FROM {plan} WHERE sql IS NOT NULL ORDER BY step");
    let rows = conn.client.query(&query, &[]).unwrap();
    assert!(!rows.is_empty(), "{}", conn.text(&format!("SELECT note FROM {plan}")));
    rows.iter().map(|row| (row.get(0), row.get(1))).collect()
}

const CALLS: [(&str, &str); 4] = [
    ("adopt", "'shop.customers'"),
    ("adopt", "'shop.payments'"),
    ("rekey", "'shop.customers', 'created_at'"),
    ("rekey", "'shop.payments', 'paid_at'"),
];

#[test]
fn each_statement_of_an_offline_plan_takes_the_lock_that_it_announces() {
    let (server, mut owner) = open_shop();
    let (mut observer, mut wrong) = (server.connect(), String::new());
    for (name, arguments) in CALLS {
        for (sql, lock) in steps(&mut owner, &format!("snowflake_{name}_plan({arguments})")) {
            wrong.extend(mismatch(&sql, &lock, strongest_lock(&mut owner, &mut observer, &sql)));
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

/// An online statement commits as it goes, so its locks are noted from within: at the end of each
/// command that changes the catalog, and while each row is written.
const RECORDER: &str = "
    CREATE SCHEMA seen; GRANT USAGE ON SCHEMA seen TO PUBLIC; CREATE TABLE seen.locks (mode text);
    CREATE FUNCTION seen.note() RETURNS boolean SECURITY DEFINER LANGUAGE sql AS $$
        INSERT INTO seen.locks SELECT mode FROM pg_locks JOIN pg_class c ON c.oid = relation
        WHERE pid = pg_backend_pid() AND relname IN ('t', 'c', 'c1', 'v') RETURNING true $$;
    CREATE FUNCTION seen.on_ddl() RETURNS event_trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM seen.note(); END';
    CREATE EVENT TRIGGER on_ddl ON ddl_command_end EXECUTE FUNCTION seen.on_ddl()";

#[test]
fn each_statement_of_an_online_plan_takes_the_lock_that_it_announces() {
    let (server, mut owner) = start();
    let (mut admin, mut wrong) = (server.connect(), String::new());
    admin.run(RECORDER);
    let touch = "CREATE TRIGGER touch BEFORE UPDATE ON t
                 FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()";
    for (kind, key, more) in [("int", "1", touch), ("uuid", "gen_random_uuid()", "")] {
        owner.run(&format!(
            "DROP TABLE IF EXISTS t, c CASCADE;
             CREATE TABLE t (id {kind} PRIMARY KEY, at date CHECK (seen.note()));
             CREATE TABLE c (k int CHECK (seen.note()), t {kind} REFERENCES t) PARTITION BY LIST (k);
             CREATE TABLE c1 PARTITION OF c DEFAULT; CREATE INDEX ON c (t); CREATE VIEW v AS TABLE c;
             INSERT INTO t VALUES ({key}, '2020-01-01'); INSERT INTO c SELECT 1, id FROM t; {more}"
        ));
        let mut run = |owner: &mut Conn, plan: &str| {
            for (sql, lock) in steps(owner, plan) {
                admin.run("DELETE FROM seen.locks");
                owner.run(&sql);
                let modes = admin.column::<String>("TABLE seen.locks");
                let taken = modes.iter().map(|mode| strength(mode)).max().unwrap_or(0);
                wrong.extend(mismatch(&sql, &lock, taken));
            }
        };
        let plan = "snowflake_online_plan('t', time_column => 'at')";
        run(&mut owner, &format!("(SELECT * FROM {plan} WHERE phase NOT IN ('swap', 'finish')) p"));
        run(&mut owner, "snowflake_online_undo('t')");
        run(&mut owner, plan);
        assert_eq!(type_of(&mut owner, "v", "t"), "bigint");
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_procedure_blocks_the_tables_and_views_that_its_plan_locks_first_and_no_others() {
    let (server, mut owner) = open_shop();
    let mut observer = server.connect();
    let blocked = format!(
        "SELECT DISTINCT c.oid::regclass::text FROM pg_locks JOIN pg_class c ON c.oid = relation
         WHERE pid = {} AND relkind IN ('r', 'p', 'v', 'm')
             AND mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
         ORDER BY 1",
        owner.pid()
    );
    for (name, arguments) in CALLS {
        let locking = owner.column::<String>(&format!(
            "SELECT sql FROM snowflake_{name}_plan({arguments}) WHERE note LIKE 'Only takes the lock%'"
        ));
        owner.run(&format!("BEGIN; {}", locking.join(";")));
        let announced = observer.text(&blocked);
        assert!(announced.lines().count() > 2);
        owner.run(&format!("ROLLBACK; BEGIN; CALL snowflake_{name}({arguments})"));
        assert_eq!(observer.text(&blocked), announced, "{name}({arguments})");
        owner.run("COMMIT");
    }
}
