//! Servers that preload the library keep the old one until they restart, one after the other.

use harness::{Config, Redis, Stop, Store, ZooKeeper};

use crate::clients::{Inserter, assert_unique_and_stored, through_outage};
use crate::installation::{Installation, Library};
use crate::shop;

fn a_rolling_update_keeps_leases_and_counters<S: Store>(version: &str) {
    let (store, counters) = (S::start(), Redis::start());
    let installation = Installation::of_release(version);
    // With two numbers for two servers, a restarted one must take over its own old record.
    let config = Config::leased(&store.url())
        .pool(2)
        .set("snowflake_id.lease_ttl", "6s")
        .set("snowflake_id.counter_url", &counters.url())
        .stage(installation.stage());
    let mut servers = [config.clone().start(), config.start()];
    let workers = servers.each_ref().map(|server| server.leased_worker());
    assert_ne!(workers[0], workers[1]);
    let inserters = servers.each_ref().map(|server| {
        shop::create_roles(server);
        shop::fill(&mut server.connect());
        [Inserter::staying(server), Inserter::reconnecting(server)]
    });

    installation.install_current();
    for turn in 0..2 {
        let (server, own) = (&mut servers[turn], &inserters[turn]);
        let contents = shop::contents(&mut server.connect());
        server.connect().refuses("ALTER EXTENSION snowflake_id UPDATE", "55000", "restart");
        assert_eq!(installation.library_of(server.lease_worker_pid()), Library::Released);

        // The first server gives its lease back. The second crashes, and its lease runs out.
        through_outage(own, || server.restart([Stop::Fast, Stop::Kill][turn]));
        assert_eq!(installation.library_of(server.lease_worker_pid()), Library::Current);
        assert_eq!(server.leased_worker(), workers[turn]);
        inserters.iter().flatten().for_each(Inserter::goes_on);

        let mut conn = server.connect();
        conn.run("ALTER EXTENSION snowflake_id UPDATE");
        inserters.iter().flatten().for_each(Inserter::goes_on);
        assert_eq!(shop::contents(&mut conn), contents);
    }
    assert!(counters.command(&["KEYS", "*"]).contains("id:counter:ticket:"));
    assert_unique_and_stored(inserters.into_iter().flatten(), &servers.each_ref());
}

#[test]
fn a_rolling_update_from_1_0_0_keeps_leases_in_redis() {
    a_rolling_update_keeps_leases_and_counters::<Redis>("1.0.0");
}

#[test]
fn a_rolling_update_from_1_0_0_keeps_leases_in_zookeeper() {
    a_rolling_update_keeps_leases_and_counters::<ZooKeeper>("1.0.0");
}

#[test]
fn a_rolling_update_from_1_1_0_keeps_leases_in_redis() {
    a_rolling_update_keeps_leases_and_counters::<Redis>("1.1.0");
}
