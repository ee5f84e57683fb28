//! Importers that cannot see each other's rows.

use std::thread;

use harness::eventually;

use super::table::{NARROW, import, well_dated, with_table};

#[test]
fn importers_in_open_transactions_neither_collide_nor_wait() {
    let (server, mut conn) = with_table(NARROW);
    let mut importers = [(); 4].map(|()| server.connect());
    importers.iter_mut().for_each(|conn| conn.run("SET lock_timeout = '100ms'; BEGIN"));
    // Each round adds 8 rows to each of 5 dates, and in the end all their IDs are taken.
    for _ in 0..8 {
        for importer in &mut importers {
            importer.run(&import(40, "date '2021-01-01' + n % 5"));
            // Other imports bring the starting place round to where these importers are.
            conn.run("SELECT nextval('_snowflake.import_turn') FROM generate_series(1, 254)");
        }
    }
    importers.iter_mut().for_each(|conn| conn.run("COMMIT"));
    assert_eq!(well_dated(&mut conn, NARROW), 5 * 256);
}

#[test]
fn importers_that_commit_and_roll_back_at_random_never_collide() {
    let (server, mut conn) = with_table("js53");
    let kept: u32 = thread::scope(|scope| {
        let importers = [1, 2, 3, 4].map(|seed| {
            let mut conn = server.connect();
            scope.spawn(move || {
                let (mut random, mut kept) = (fastrand::Rng::with_seed(seed), 0);
                for _ in 0..15 {
                    let [before, undone, after] = [(); 3].map(|()| random.u32(0..100));
                    let batch = |rows| import(rows, "date '2021-01-01' + n % 2 * 1021");
                    conn.run(&format!("BEGIN; {}; SAVEPOINT s", batch(before)));
                    conn.run(&format!("{}; ROLLBACK TO s", batch(undone)));
                    conn.run(&batch(after));
                    let commits = random.u32(0..4) > 0;
                    conn.run(if commits { "COMMIT" } else { "ROLLBACK" });
                    kept += if commits { before + after } else { 0 };
                }
                kept
            })
        });
        importers.into_iter().map(|importer| importer.join().unwrap()).sum()
    });
    assert!(kept > 2000);
    assert_eq!(well_dated(&mut conn, "js53"), i64::from(kept));
}

#[test]
fn where_others_hold_all_free_ids_a_newcomer_waits_and_a_holder_is_refused() {
    let (server, mut conn) = with_table(NARROW);
    let [mut large, mut small, mut newcomer] = [(); 3].map(|()| server.connect());
    let (monday, tuesday) = ("'2021-01-04Z'", "'2021-01-05Z'");
    small.run(&format!("BEGIN; {}", import(4, monday)));
    large.run(&format!("BEGIN; {}", import(252, monday)));
    small.run("SAVEPOINT s");
    small.refuses(&import(5, tuesday), "55P03", "other importers hold");
    small.run("ROLLBACK TO s");

    let waiting = format!("SELECT cardinality(pg_blocking_pids({})) > 0", newcomer.pid());
    thread::scope(|scope| {
        scope.spawn(|| newcomer.run(&import(4, tuesday)));
        eventually("the newcomer waits", || conn.one(&waiting));
        small.run(&format!("{}; COMMIT", import(3, tuesday)));
        large.run("COMMIT");
    });
    assert_eq!(well_dated(&mut conn, NARROW), 256 + 7);
}
