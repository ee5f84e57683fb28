//! A holder stops before its successor starts, and resumes by itself.

use harness::{
    Config, Member, Signal, Store, assert_hand_over, assert_no_duplicate, eventually, signal,
};

on_every_store!(
    a_holder_that_is_cut_off_stops_before_its_successor_starts,
    a_holder_whose_worker_is_frozen_stops_before_its_successor_starts,
    generating_outlasts_a_short_outage_and_resumes_after_a_long_one,
    a_clock_far_from_the_stores_gets_no_lease,
);

/// The successor's clock is right, and then 30 s behind. Each time has a namespace of its own.
fn hand_over_after<S: Store, Fault>(fault: impl Fn(&Member) -> Fault + Sync) {
    let store = S::start();
    let hand_over = |clock: &str| {
        let apart = |config: Config| config.set("snowflake_id.lease_namespace", clock);
        let holder = Member::start_with(&store, apart);
        holder.load.flows();
        let successor = Member::start_with(&store, |config| apart(config).clock(clock));
        successor.server.shows_lease_error("is held by");
        let now = "SELECT extract(epoch FROM clock_timestamp())::float8";
        let behind =
            holder.server.connect().one::<f64>(now) - successor.server.connect().one::<f64>(now);
        assert_eq!(behind > 15.0, clock == "-30");

        let lasting = fault(&holder);
        successor.load.flows();
        holder.server.connect().refuses("SELECT snowflake_nextval()", "55000", "no lease");

        drop(lasting);
        holder.proxy.heal();
        holder.server.wait_for_reason("is held by");
        assert_hand_over(holder, successor);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| hand_over("+0"));
        hand_over("-30");
    });
}

fn a_holder_that_is_cut_off_stops_before_its_successor_starts<S: Store>() {
    hand_over_after::<S, _>(|holder| holder.proxy.cut());
}

fn a_holder_whose_worker_is_frozen_stops_before_its_successor_starts<S: Store>() {
    struct Frozen(i32);
    impl Drop for Frozen {
        fn drop(&mut self) {
            signal(self.0, Signal::SIGCONT);
        }
    }
    hand_over_after::<S, _>(|holder| {
        let pid = holder.server.lease_worker_pid();
        signal(pid, Signal::SIGSTOP);
        Frozen(pid)
    });
}

fn generating_outlasts_a_short_outage_and_resumes_after_a_long_one<S: Store>() {
    let store = S::start();
    let member = Member::start_with(&store, |config| config.set("snowflake_id.lease_ttl", "9s"));
    member.load.flows();

    member.proxy.cut();
    eventually("the outage is noticed", || member.server.log().contains("store unreachable"));
    member.server.connect().next_id();

    member.server.shows_lease_error("store unreachable");
    member.proxy.heal();
    member.load.flows();
    assert_no_duplicate([member]);
}

fn a_clock_far_from_the_stores_gets_no_lease<S: Store>() {
    let store = S::start();
    let url = store.url();
    let config = Config::leased(&url).pool(1);
    // Within the life of the store's certificate, whose expiry would be the first complaint.
    let ahead = config.clone().unset("snowflake_id.lease_url").clock("+10d").start();
    // Up to PostgreSQL 15, the first worker is forked in a signal handler, where libfaketime is off.
    eventually("the worker has the moved clock", || {
        ahead.replace_lease_worker();
        let late = "SELECT count(*) = 1 FROM pg_stat_activity \
                    WHERE backend_type LIKE '%lease worker' AND backend_start > now() - interval '1d'";
        ahead.connect().one(late)
    });
    // If that worker read the clock first, the moved one looks like a leap.
    ahead.connect().run("SELECT snowflake_accept_clock()");
    ahead.set("snowflake_id.lease_url", &url);
    ahead.shows_lease_error("apart");

    let successor = config.start();
    successor.leased_worker();
    let is_well_dated = "SELECT snowflake_time(snowflake_nextval()) < now() + interval '1 hour'";
    assert!(successor.connect().one::<bool>(is_well_dated));
}
