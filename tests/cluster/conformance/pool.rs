//! Servers with one configuration get numbers of their own.

use std::thread;

use harness::{Config, Load, Server, Stop, Store, assert_unique};

on_every_store!(
    eight_servers_starting_at_once_get_eight_numbers,
    a_pool_of_four_outlasts_twenty_restarts_and_refuses_a_fifth,
    a_clean_stop_gives_the_number_back,
    each_namespace_and_datacenter_has_its_own_pool,
);

fn workers_of(servers: &[Server]) -> Vec<i32> {
    let mut workers: Vec<_> = servers.iter().map(Server::leased_worker).collect();
    workers.sort_unstable();
    workers
}

fn eight_servers_starting_at_once_get_eight_numbers<S: Store>() {
    let store = S::start();
    let config = Config::leased(&store.url()).set("snowflake_id.lease_ttl", "4s");
    let mut servers = [(); 8].map(|()| config.clone().start());
    let loads = servers.each_ref().map(|server| Load::trickle(&server.conninfo()));
    servers[0].accept_store();
    assert_eq!(workers_of(&servers), [0, 1, 2, 3, 4, 5, 6, 7]);

    // Now that no wait for a new store spreads them out.
    servers.iter_mut().for_each(|server| server.stop(Stop::Fast));
    thread::scope(|scope| {
        servers.iter_mut().for_each(|server| drop(scope.spawn(|| server.launch())))
    });
    let mut workers = workers_of(&servers);
    workers.dedup();
    assert_eq!(workers.len(), 8);
    loads.iter().for_each(Load::flows);
    assert_unique(loads);
}

fn a_pool_of_four_outlasts_twenty_restarts_and_refuses_a_fifth<S: Store>() {
    let store = S::start();
    let config = Config::leased(&store.url()).pool(4);
    let mut servers = [(); 4].map(|()| config.clone().start());
    let loads = servers.each_ref().map(|server| Load::trickle(&server.conninfo()));
    loads.iter().for_each(Load::flows);
    let mut stops = [Stop::Fast, Stop::Kill, Stop::Immediate].into_iter().cycle();
    for _ in 0..5 {
        servers.iter_mut().for_each(|server| server.restart(stops.next().unwrap()));
        loads.iter().for_each(Load::flows);
    }
    assert_eq!(workers_of(&servers), [0, 1, 2, 3]);

    config.start().shows_lease_error("pool used up");
    assert_unique(loads);
}

fn a_clean_stop_gives_the_number_back<S: Store>() {
    let store = S::start();
    let config = Config::leased(&store.url()).pool(1);
    let mut server = config.set("snowflake_id.lease_ttl", "5s").start_accepting();
    server.leased_worker();
    let before = server.connect().next_id();

    server.restart(Stop::Fast);
    // No retry: a call just after a start waits for the first lease.
    assert!(server.connect().next_id() > before);
    assert!(!server.log().contains("is held by"));

    server.restart(Stop::Immediate);
    server.wait_for_reason("is held by");
}

fn each_namespace_and_datacenter_has_its_own_pool<S: Store>() {
    let store = S::start();
    let config = Config::leased(&store.url()).pool(1);
    let servers = [
        config.clone().start(),
        config.clone().set("snowflake_id.datacenter_id", "3").start(),
        config.clone().set("snowflake_id.lease_namespace", "../default}:0 */é").start(),
        config.set("snowflake_id.lease_namespace", "..").start(),
    ];
    assert_eq!(workers_of(&servers), [0; 4]);
    let datacenter = "SELECT (snowflake_decode(snowflake_nextval())).datacenter_id";
    assert_eq!(servers[1].connect().one::<i32>(datacenter), 3);
}
