//! etcd's elections, restores, TLS and users.

use harness::{
    Certificates, Config, Etcd, Load, Stop, Store, assert_unique, eventually, free_port,
    scratch_dir, write_file,
};

/// A new server with this TTL would wait for two hours after any sign of lost data.
fn patient(url: &str) -> Config {
    Config::leased(url).set("snowflake_id.lease_ttl", "1h")
}

#[test]
fn an_election_makes_nobody_wait() {
    let mut cluster = Etcd::start_cluster();
    cluster.sort_by_cached_key(|member| !member.is_leader());
    let hosts = cluster.each_ref().map(|member| format!("127.0.0.1:{}", member.port()));
    let url = format!("etcd://{}/deep/prefix", hosts.join(","));
    let _long_wait = patient(&url).start_accepting();
    let holder = Config::leased(&url).set("snowflake_id.lease_ttl", "8s").start();
    assert_eq!(holder.leased_worker(), 1);

    cluster[0].stop();
    eventually("another leader is elected", || cluster[1..].iter().any(Etcd::is_leader));
    let newcomer = patient(&url).start();
    assert_eq!(newcomer.leased_worker(), 2);
    let loads = [&holder, &newcomer].map(|server| Load::trickle(&server.conninfo()));
    loads.iter().for_each(Load::flows);
    assert_unique(loads);
}

/// The number is free in the old data, and the newcomer has seen nothing newer.
fn a_newcomer_waits_after(save: impl Fn(&mut Etcd), restore: impl Fn(&mut Etcd)) {
    let mut etcd = Etcd::start();
    let mut holder = patient(&etcd.url()).start_accepting();
    holder.stop(Stop::Fast);
    save(&mut etcd);
    holder.launch();
    holder.accept_store();
    holder.leased_worker();
    // Otherwise the holder would notice the loss on the newcomer's behalf.
    holder.stop(Stop::Immediate);
    restore(&mut etcd);
    patient(&etcd.url()).start().wait_for_reason("waiting out a store");
}

#[test]
fn a_restored_snapshot_is_waited_out_by_a_server_that_saw_nothing_newer() {
    a_newcomer_waits_after(|etcd| etcd.take_snapshot(), Etcd::restart_from_snapshot);
}

#[test]
fn restored_files_are_waited_out_by_a_server_that_saw_nothing_newer() {
    let copy = |etcd: &mut Etcd| {
        etcd.stop();
        etcd.copy_files();
        etcd.launch();
    };
    a_newcomer_waits_after(copy, Etcd::restart_from_files);
}

#[test]
fn tls_checks_both_ends_and_a_user_logs_in_again() {
    let (files, dir) = (Certificates::issue(), scratch_dir());
    files.make("stranger", "/CN=stranger", &[]);
    let etcd = Etcd::start_with_tls(&files);
    let file = dir.path().join("password");
    let url = |options: &str| {
        format!(
            "etcds://snowflake@127.0.0.1:{}?password_file={}&{options}",
            etcd.port(),
            file.display()
        )
    };
    let server = Config::leased(&url(&files.url_options("stranger"))).start();
    server.shows_lease_error("invalid peer certificate");
    server.set("snowflake_id.lease_url", &url(&format!("cacert={}", files.path("authority"))));
    server.connect().refuses("SELECT snowflake_accept_store()", "55000", "store unreachable");

    server.set("snowflake_id.lease_url", &url(&files.url_options("authority")));
    server.accept_store();
    write_file(&file, "PASSWORD");
    etcd.require_password(&file);
    // A change of password ends the user's tokens.
    for password in ["PASSWORD", "changed"] {
        server.accept_store();
        write_file(&file, password);
        etcd.change_password("snowflake", password);
    }
    server.connect().run("SELECT snowflake_accept_store()");
    server.leased_worker();
}

#[test]
fn a_proxy_in_the_environment_is_not_used() {
    let etcd = Etcd::start();
    let nowhere = format!("http://127.0.0.1:{}", free_port());
    let config = Config::leased(&etcd.url()).variable("ALL_PROXY", &nowhere);
    let config = config.variable("NO_PROXY", "").variable("no_proxy", "");
    assert_eq!(config.start_accepting().leased_worker(), 0);
}

#[test]
fn a_record_of_a_later_version_is_left_alone() {
    let etcd = Etcd::start();
    etcd.command(r#"put /snowflake_id/default/0/pool {"version":2}"#);
    Config::leased(&etcd.url()).start().shows_lease_error("not of version 1");
    assert!(etcd.command("get /snowflake_id/default/0/pool").contains(r#"{"version":2}"#));
}
