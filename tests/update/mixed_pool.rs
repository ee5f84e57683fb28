//! Servers of release 1.0.0 and of this one share a pool.

use harness::{Config, Load, Member, Proxy, Redis, Stage, Stop, Store, ZooKeeper, assert_unique};

fn the_releases_hand_a_number_back_and_forth<S: Store>() {
    let store = S::start();
    let released = || {
        let proxy = Proxy::to(store.port());
        let config =
            Config::leased(&store.url_at(proxy.port())).pool(1).stage(Stage::released("1.0.0"));
        let server = config.clock("-30").start();
        Member { load: Load::trickle(&server.conninfo()), server, proxy }
    };
    let new = Member::start(&store);
    new.load.flows();
    let old = released();
    old.server.shows_lease_error("is held by");
    new.proxy.cut();
    old.load.flows();

    let newer = Member::start_with(&store, |config| config.clock("-60"));
    newer.server.shows_lease_error("is held by");
    old.proxy.cut();
    newer.load.flows();
    let [first, second] = [new.load, old.load].map(Load::finish);
    assert!(first.greatest() < second.least() && second.greatest() < newer.load.finish().least());
}

/// If either took the other's records for a sign of lost data, it would wait for two hours.
fn neither_release_makes_the_other_wait<S: Store>() {
    let store = S::start();
    let config = Config::leased(&store.url()).set("snowflake_id.lease_ttl", "1h");
    let mut servers =
        [config.clone().start_accepting(), config.stage(Stage::released("1.0.0")).start()];
    let loads = servers.each_ref().map(|server| Load::trickle(&server.conninfo()));
    for turn in 0..4 {
        assert_ne!(servers[0].leased_worker(), servers[1].leased_worker());
        loads.iter().for_each(Load::flows);
        servers[turn % 2].restart(Stop::Fast);
    }
    assert_unique(loads);
}

#[test]
fn with_release_1_0_0_on_redis() {
    the_releases_hand_a_number_back_and_forth::<Redis>();
    neither_release_makes_the_other_wait::<Redis>();
}

#[test]
fn with_release_1_0_0_on_zookeeper() {
    the_releases_hand_a_number_back_and_forth::<ZooKeeper>();
    neither_release_makes_the_other_wait::<ZooKeeper>();
}
