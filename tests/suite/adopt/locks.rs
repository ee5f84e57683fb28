//! The locks that a plan announces are those that `pg_locks` shows.

use harness::Conn;

use super::shop::open_shop;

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

/// Runs a statement, and gives the strongest lock that it took on a user's table, view or sequence.
/// The observer still sees the relations that the statement drops.
fn strongest_lock(conn: &mut Conn, observer: &mut Conn, sql: &str) -> usize {
    let held = format!(
        "SELECT mode, relation FROM pg_locks JOIN pg_class c ON c.oid = relation
         WHERE pid = {} AND c.oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'S')
             AND relnamespace <> '_snowflake'::regnamespace AND relname NOT LIKE 'snowflake%'",
        conn.pid()
    );
    conn.run(&format!("BEGIN; {sql}"));
    let mut modes: Vec<String> = observer.column(&held);
    modes.extend(conn.column::<String>(&held));
    conn.run("COMMIT");
    modes.iter().map(|mode| strength(mode)).max().unwrap_or(0)
}

#[track_caller]
fn assert_announced(sql: &str, announced: &str, taken: usize) {
    // A lock that holds up no write may be announced where a still weaker one is taken.
    let is_right = taken == strength(announced)
        || taken < strength(announced) && strength(announced) < BLOCKS_WRITES;
    assert!(is_right, "{sql}\nannounces {announced}, and takes {}", MODES[taken]);
}

fn steps(conn: &mut Conn, plan: &str) -> Vec<(String, String)> {
    let query = format!("SELECT sql, lock FROM {plan} WHERE sql IS NOT NULL ORDER BY step");
    let rows = conn.client.query(&query, &[]).unwrap();
    assert!(rows.len() > 10, "{}", conn.text(&format!("SELECT note FROM {plan}")));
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
    let mut observer = server.connect();
    for (name, arguments) in CALLS {
        for (sql, lock) in steps(&mut owner, &format!("snowflake_{name}_plan({arguments})")) {
            assert_announced(&sql, &lock, strongest_lock(&mut owner, &mut observer, &sql));
        }
    }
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
