//! Three ZooKeeper servers, one of which leads.

use harness::{Config, Load, Stop, ZooKeeper, assert_unique, eventually};

#[test]
fn holders_keep_their_numbers_when_the_leader_is_killed() {
    let mut ensemble = ZooKeeper::start_ensemble();
    let hosts = ensemble.each_ref().map(|member| format!("127.0.0.1:{}", member.port()));
    let config = Config::leased(&format!("zookeeper://{}/deep/path", hosts.join(",")));
    let config = config.set("snowflake_id.lease_ttl", "8s");
    let holders = [(); 3].map(|()| config.clone().start_accepting());
    let workers = holders.each_ref().map(|server| server.leased_worker());
    let loads = holders.each_ref().map(|server| Load::trickle(&server.conninfo()));

    // Sessions on different members must not look like restarts to each other.
    let mut newcomer = config.start();
    for _ in 0..5 {
        newcomer.connect().next_id();
        newcomer.restart(Stop::Fast);
    }
    newcomer.stop(Stop::Fast);

    let leads = |member: &ZooKeeper| member.mode().is_some_and(|mode| mode == "leader");
    ensemble.iter_mut().find(|member| leads(member)).unwrap().stop();
    eventually("another leader is elected", || ensemble.iter().any(leads));

    newcomer.launch();
    newcomer.wait_for_reason("waiting out a store");
    let late = Load::trickle(&newcomer.conninfo());
    late.flows();
    assert_eq!(holders.each_ref().map(|server| server.leased_worker()), workers);
    assert_unique(loads.into_iter().chain([late]));
}
