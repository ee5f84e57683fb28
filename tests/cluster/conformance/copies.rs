//! Copies of a data directory do not share its number.

use harness::{Config, Load, Stop, Store, assert_unique};

on_every_store!(
    a_base_backup_beside_its_source_gets_another_number,
    a_copy_that_insists_on_its_number_is_told_who_holds_it,
    a_standby_promoted_beside_its_primary_gets_another_number,
);

fn a_base_backup_beside_its_source_gets_another_number<S: Store>() {
    let store = S::start();
    let config = Config::leased(&store.url());
    let source = config.clone().start_accepting();
    let source_load = Load::trickle(&source.conninfo());
    source_load.flows();

    let copy = config.start_clone_of(&source);
    let copy_load = Load::trickle(&copy.conninfo());
    copy_load.flows();
    assert_ne!(source.leased_worker(), copy.leased_worker());
    assert_unique([source_load, copy_load]);
}

fn a_copy_that_insists_on_its_number_is_told_who_holds_it<S: Store>() {
    let store = S::start();
    // Outside the pool, which does not bind a number that is asked for.
    let config = Config::leased(&store.url()).pool(4).set("snowflake_id.worker_id", "7");
    let mut source = config.clone().set("cluster_name", "orders").start_accepting();
    assert_eq!(source.leased_worker(), 7);

    let copy = config.start_clone_of(&source);
    copy.shows_lease_error("worker ID 7 is held by");
    let reason = copy.wait_for_reason("is held by");
    assert!(reason.contains(&format!(":{} (orders)", source.port())), "{reason}");

    source.stop(Stop::Fast);
    assert_eq!(copy.leased_worker(), 7);
}

fn a_standby_promoted_beside_its_primary_gets_another_number<S: Store>() {
    let store = S::start();
    let config = Config::leased(&store.url()).set("snowflake_id.lease_ttl", "4s");
    let primary = config.clone().start_accepting();
    let old = Load::trickle(&primary.conninfo());
    old.flows();
    let standby = config.start_standby_of(&primary);
    let new = Load::trickle(&standby.conninfo());
    assert_eq!(standby.connect().lease_worker_pids(), []);

    standby.promote();
    // No retry: a call just after a promotion waits for the first lease.
    standby.connect().next_id();
    new.flows();
    old.flows();
    assert_ne!(primary.leased_worker(), standby.leased_worker());
    assert_unique([old, new]);
}
