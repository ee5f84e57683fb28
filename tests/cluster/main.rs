//! Many servers and a real lease store, under faults. These tests mostly wait for leases to run out.
//! Kubernetes has a tier of its own, because Debian has no package of its server.

macro_rules! on_every_store {
    ($($test:tt)*) => {
        harness::on_stores!([on_redis Redis, on_zookeeper ZooKeeper, on_postgresql PostgresStore,
            on_etcd Etcd]: $($test)*);
    };
}

mod conformance;
mod stores;
