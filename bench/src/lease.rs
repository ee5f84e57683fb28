//! What a lease costs: per call, in a connection's first insert, at a promotion, and at a shutdown
//! while the store hangs.

use harness::{Config, Etcd, Kubernetes, PostgresStore, Redis, Stop, Store, ZooKeeper};

use crate::lone::first_insert_costs;
use crate::measure::{call_costs, seconds};
use crate::report::{Report, Target};

pub fn run(report: &mut Report) {
    on_store::<PostgresStore>(report, "PostgreSQL");
    on_store::<Etcd>(report, "etcd");
    on_store::<Kubernetes>(report, "Kubernetes");
    on_store::<Redis>(report, "Redis");
    on_store::<ZooKeeper>(report, "ZooKeeper");
}

fn on_store<S: Store>(report: &mut Report, name: &str) {
    let store = S::start();
    let config = Config::leased(&store.url())
        .unset("snowflake_id.max_lead")
        .set("snowflake_id.lease_ttl", "15s");
    let (fixed, mut leased) =
        (Config::default().preload().start(), config.clone().start_accepting());
    leased.leased_worker();

    let mut admin = leased.connect();
    let accepting = 1000.0 * seconds(|| admin.run("SELECT snowflake_accept_store()"));
    report.figure(&format!("snowflake_accept_store on {name}"), accepting, "ms");

    let call = "snowflake_nextval()";
    let costs = call_costs(&mut [fixed.connect(), leased.connect()], &[(0, call), (1, call)]);
    report.figure("a call with a fixed number", costs[0], "ns");
    report.figure(&format!("a call under a lease from {name}"), costs[1], "ns");
    report.check(&format!("{name}: leased / fixed"), costs[1] / costs[0], Target::AtMost(1.1));

    let tables = [&fixed, &leased].map(|server| {
        server.connect().run(&format!("CREATE TABLE t (id bigint PRIMARY KEY DEFAULT {call})"));
        (server, "t".to_owned())
    });
    let costs = first_insert_costs(&tables);
    report.figure("a connection's first insert with a fixed number", costs[0], "ms");
    report.figure(&format!("a connection's first insert under {name}"), costs[1], "ms");

    let standby = config.start_standby_of(&leased);
    let promotion = seconds(|| {
        standby.promote();
        standby.connect().next_id();
    });
    report.check(&format!("{name}: promotion to first ID, s"), promotion, Target::AtMost(2.0));
    drop(standby);

    store.pause();
    let shutdown = seconds(|| leased.stop(Stop::Fast));
    report.check(
        &format!("{name}: fast shutdown while it hangs, s"),
        shutdown,
        Target::AtMost(2.0),
    );
}
