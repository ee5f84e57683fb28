//! Leases in a real Kubernetes API server: what every store must do, and what is peculiar to this one.

macro_rules! on_every_store {
    ($($test:tt)*) => {
        harness::on_stores!([on_kubernetes Kubernetes]: $($test)*);
    };
}

mod api;
#[path = "../cluster/conformance/mod.rs"]
mod conformance;
