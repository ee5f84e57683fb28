//! A store whose name has several addresses.

use std::net::TcpListener;

use harness::{Config, STORE_NAME, Store, scratch_dir, write_file};

on_every_store!(an_address_that_hangs_does_not_hide_the_next);

fn an_address_that_hangs_does_not_hide_the_next<S: Store>() {
    let (store, dir) = (S::start(), scratch_dir());
    // The kernel takes its connections, and nothing ever answers them.
    let silent = TcpListener::bind(("127.0.0.2", store.port())).unwrap();
    let hosts = dir.path().join("hosts");
    write_file(&hosts, &format!("127.0.0.2 {STORE_NAME}\n127.0.0.1 {STORE_NAME}\n"));
    let server = Config::leased(&store.url().replace("127.0.0.1", STORE_NAME))
        .set("snowflake_id.lease_ttl", "6s")
        .variable("LD_PRELOAD", "libnss_wrapper.so")
        .variable("NSS_WRAPPER_HOSTS", &hosts.display().to_string())
        .start_accepting();

    silent.set_nonblocking(true).unwrap();
    // ZooKeeper's client takes the addresses in a random order.
    assert!(silent.accept().is_ok() || store.url().starts_with("zookeeper"), "it was not tried");
    assert_eq!(server.leased_worker(), 0);
}
