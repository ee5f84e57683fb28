//! Many servers and a real lease store, under faults. These tests mostly wait for leases to run out.

/// Makes a test for each store out of each generic function.
macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {
        $(mod $test {
            on_every_store!(@each $test: on_redis Redis, on_zookeeper ZooKeeper,
                on_postgresql PostgresStore, on_etcd Etcd, on_kubernetes Kubernetes);
        })*
    };
    (@each $test:ident: $($name:ident $store:ident),*) => {
        $(#[test]
        fn $name() {
            super::$test::<harness::$store>();
        })*
    };
}

mod conformance;
mod member;
mod mixed;
mod soak;
mod stores;
