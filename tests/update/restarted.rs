//! With a restart, the new library serves the old catalog until `ALTER EXTENSION` has run.

use harness::{Config, Ledger, Stop, eventually};

use crate::clients::{Inserter, assert_unique_and_stored, through_outage};
use crate::installation::{Installation, Library};
use crate::shop;

#[test]
fn inserts_and_time_queries_work_between_the_restart_and_the_update() {
    for version in crate::RELEASES {
        let installation = Installation::of_release(version);
        let mut server = Config::default().stage(installation.stage()).start();
        shop::create_roles(&server);
        shop::fill(&mut server.connect());
        let contents = shop::contents(&mut server.connect());
        let inserters = [Inserter::staying(&server), Inserter::reconnecting(&server)];

        installation.install_current();
        through_outage(&inserters, || server.restart(Stop::Fast));
        assert_eq!(installation.library_of(inserters[0].pid()), Library::Current);
        let mut conn = server.connect();
        assert_eq!(shop::version(&mut conn), version);
        for next_step in ["ALTER EXTENSION snowflake_id UPDATE", ""] {
            assert_eq!(shop::contents(&mut conn), contents);
            let day =
                "SELECT created_at FROM spring_customers WHERE created_at::date = '2021-04-01'";
            assert_eq!(conn.text(day), "2021-04-01 00:00:00+00");
            let plan = conn.text(&format!("SET LOCAL enable_seqscan = off; EXPLAIN {day}"));
            assert!(plan.contains("Index Cond"), "{plan}");
            conn.run(next_step);
            inserters.iter().for_each(Inserter::goes_on);
        }
        assert_ne!(shop::version(&mut conn), version);
        assert_unique_and_stored(inserters, &[&server]);
    }
}

#[test]
fn the_new_library_leaves_no_handover_that_misses_the_old_ones_ids() {
    let draw = "SELECT snowflake_nextval('time=41 worker=1 sequence=1 epoch=2020-01-01')";
    let installation = Installation::of_release("1.1.0");
    let config = Config::default().stage(installation.stage());
    let mut server = config.set("snowflake_id.max_lead", "2s").start();
    server.create_database("other");
    let (mut old, mut ledger) = (server.connect(), Ledger::default());
    ledger.note([old.one(draw)]);

    installation.install_current();
    ledger.note([server.connect().one(draw)]);
    let others = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'";
    eventually("the new library's process ends", || old.one::<i64>(others) == 1);
    ledger.note(old.column(&format!("{draw} FROM generate_series(1, 4000)")));
    assert_eq!(old.status("lead > '1s'"), "t");
    server.restart(Stop::Fast);
    ledger.note([server.connect_with("dbname=other").one(draw)]);
}
