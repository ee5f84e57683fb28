//! A server under load, which reaches its store through a proxy of its own.

use crate::{Config, Load, Proxy, Server, Store, assert_unique};

pub struct Member {
    pub load: Load,
    pub server: Server,
    pub proxy: Proxy,
}

impl Member {
    /// Competes for the only number, 0.
    pub fn start<S: Store>(store: &S) -> Self {
        Self::start_with(store, |config| config)
    }

    pub fn start_with<S: Store>(store: &S, configure: impl FnOnce(Config) -> Config) -> Self {
        let proxy = Proxy::to(store.port());
        let server =
            configure(Config::leased(&store.url_at(proxy.port())).pool(1)).start_accepting();
        Self { load: Load::trickle(&server.conninfo()), server, proxy }
    }
}

/// Lets a rival take the number after `lose_data` has made the store forget its holder. The holder
/// is cut off, so it generates to the end of its lease and cannot claim its number again.
pub fn forgotten_holder_is_waited_out<S: Store>(store: &mut S, lose_data: impl FnOnce(&mut S)) {
    // Long enough for the holder to outlast a restart of the store.
    let slow = |config: Config| config.set("snowflake_id.lease_ttl", "5s");
    let holder = Member::start_with(store, slow);
    holder.load.flows();
    let rival = Member::start_with(store, slow);
    rival.server.wait_for_reason("is held by");

    let earlier = rival.server.log().len();
    holder.proxy.cut();
    lose_data(store);
    rival.load.flows();
    holder.server.wait_for_reason("no lease");
    let log = rival.server.log().split_off(earlier);
    assert_hand_over(holder, rival);
    assert!(log.contains("waiting out a store"), "{log}");
}

#[track_caller]
pub fn assert_hand_over(predecessor: Member, successor: Member) {
    let (last, first) = (predecessor.load.finish().greatest(), successor.load.finish().least());
    assert!(last < first, "the successor began at {first}, and its predecessor reached {last}");
}

#[track_caller]
pub fn assert_no_duplicate<const N: usize>(members: [Member; N]) {
    let (loads, _running): (Vec<_>, Vec<_>) =
        members.into_iter().map(|member| (member.load, (member.server, member.proxy))).unzip();
    assert_unique(loads);
}
