//! The store forgets, hangs or loses a reply.

use harness::{
    Config, Load, Member, Proxy, Stop, Store, assert_hand_over, assert_no_duplicate, assert_unique,
    eventually, forgotten_holder_is_waited_out,
};

on_every_store!(
    a_store_restarted_empty_is_waited_out,
    a_store_restarted_from_an_old_snapshot_is_waited_out,
    a_holder_keeps_its_number_through_a_loss_of_data,
    a_store_that_is_restarted_is_leased_from_again,
    a_paused_store_causes_no_duplicate,
    a_lost_reply_wastes_no_number,
);

fn a_store_restarted_empty_is_waited_out<S: Store>() {
    forgotten_holder_is_waited_out(&mut S::start(), S::restart_empty);
}

fn a_store_restarted_from_an_old_snapshot_is_waited_out<S: Store>() {
    let mut store = S::start();
    // In the snapshot, the namespace is old enough to be trusted and its number is free.
    let config = Config::leased(&store.url()).pool(1);
    let mut first = config.set("snowflake_id.lease_ttl", "5s").start_accepting();
    first.leased_worker();
    first.stop(Stop::Fast);
    store.take_snapshot();

    forgotten_holder_is_waited_out(&mut store, S::restart_from_snapshot);
}

fn a_holder_keeps_its_number_through_a_loss_of_data<S: Store>() {
    let mut store = S::start();
    let slow = |config: Config| config.set("snowflake_id.lease_ttl", "10s");
    let holder = Member::start_with(&store, slow);
    holder.load.flows();
    let rival = Member::start_with(&store, slow);
    rival.server.wait_for_reason("is held by");

    store.lose_everything();
    rival.server.wait_for_reason("waiting out a store");
    rival.server.wait_for_reason("is held by");
    holder.load.flows();
    assert_eq!(rival.load.drawn(), 0);
    assert_no_duplicate([holder, rival]);
}

fn a_store_that_is_restarted_is_leased_from_again<S: Store>() {
    let mut store = S::start();
    let members = [(); 2].map(|()| Member::start_with(&store, |config| config.pool(2)));
    members.iter().for_each(|member| member.load.flows());

    store.stop();
    members.iter().for_each(|member| member.server.shows_lease_error("store unreachable"));
    store.launch();
    members.iter().for_each(|member| member.load.flows());
    assert_no_duplicate(members);
}

fn a_paused_store_causes_no_duplicate<S: Store>() {
    let store = S::start();
    let holder = Member::start(&store);
    holder.load.flows();
    let rival = Member::start(&store);
    rival.server.wait_for_reason("is held by");

    store.pause();
    holder.server.shows_lease_error("store unreachable");
    // The store finds the holder's old requests when it wakes, but no new ones.
    holder.proxy.cut();
    store.resume();
    rival.load.flows();
    assert_hand_over(holder, rival);
}

fn a_lost_reply_wastes_no_number<S: Store>() {
    let store = S::start();
    let patient = |port| Config::leased(&store.url_at(port)).set("snowflake_id.lease_ttl", "6s");
    let first = patient(store.port()).start_accepting();
    assert_eq!(first.leased_worker(), 0);

    let proxy = Proxy::to(store.port());
    proxy.lose_reply_to(S::is_lease_write);
    let second = patient(proxy.port()).start();
    assert_eq!(second.leased_worker(), 1);
    assert_eq!(proxy.replies_lost(), 1);

    let loads = [&first, &second].map(|server| Load::trickle(&server.conninfo()));
    proxy.lose_reply_to(S::is_lease_write);
    let connections = proxy.connections();
    eventually("a renewal is lost and tried again", || proxy.connections() > connections);
    loads.iter().for_each(Load::flows);
    assert_eq!((second.leased_worker(), proxy.replies_lost()), (1, 2));
    assert_unique(loads);
}
