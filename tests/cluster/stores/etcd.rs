//! etcd's elections, restores, TLS and users.

use std::fs;

use harness::{
    Certificates, Config, Etcd, EtcdFront, Load, Stop, Store, assert_unique, eventually, free_port,
    scratch_dir, write_file,
};

/// A new server with this TTL would wait for two hours after any sign of lost data.
fn patient(url: &str) -> Config {
    Config::leased(url).set("snowflake_id.lease_ttl", "1h")
}

fn url_of(ports: &[u16]) -> String {
    let hosts: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
    format!("etcd://{}/deep/prefix", hosts.join(","))
}

fn cluster_with_its_leader_first() -> [Etcd; 3] {
    let mut cluster = Etcd::start_cluster();
    cluster.sort_by_cached_key(|member| !member.is_leader());
    cluster
}

fn replace_leader(cluster: &mut [Etcd; 3]) {
    cluster[0].stop();
    eventually("another leader is elected", || cluster[1..].iter().any(Etcd::is_leader));
}

#[test]
fn a_learner_leads_to_another_endpoint() {
    let etcd = Etcd::start();
    let learner = EtcdFront::as_learner(&etcd);
    let server = patient(&url_of(&[learner.port(), etcd.port()])).start();
    eventually("the learner refuses", || learner.refusals() > 0);
    server.connect().run("SELECT snowflake_accept_store()");
    assert_eq!(server.leased_worker(), 0);
}

#[test]
fn an_election_makes_nobody_wait() {
    let cluster = cluster_with_its_leader_first();
    let url = url_of(&cluster.each_ref().map(Etcd::port));
    nobody_waits_after_an_election(cluster, &url);
}

#[test]
fn an_election_makes_nobody_wait_where_only_root_sees_the_members() {
    let cluster = cluster_with_its_leader_first();
    let fronts = cluster.each_ref().map(EtcdFront::hiding_members);
    nobody_waits_after_an_election(cluster, &url_of(&fronts.each_ref().map(EtcdFront::port)));
}

#[test]
fn a_lease_outlasts_an_election_where_one_endpoint_hides_the_members() {
    let mut cluster = cluster_with_its_leader_first();
    let front = EtcdFront::hiding_members(&cluster[1]);
    let holder = Config::leased(&url_of(&[front.port()])).set("snowflake_id.lease_ttl", "20s");
    let holder = holder.start_accepting();
    holder.leased_worker();

    let (before, mut conn) = (front.refusals(), holder.connect());
    replace_leader(&mut cluster);
    eventually("the member list is refused", || front.refusals() > before);
    let refused_at = conn.text("SELECT clock_timestamp()");
    let is_renewed = format!(
        "SELECT clock_timestamp() + lease_expires_in > '{refused_at}'::timestamptz + '19s'
         FROM snowflake_status"
    );
    eventually("the lease is renewed", || {
        conn.next_id();
        conn.text(&is_renewed) == "t"
    });
}

fn nobody_waits_after_an_election(mut cluster: [Etcd; 3], url: &str) {
    let _long_wait = patient(url).start_accepting();
    let holder = Config::leased(url).set("snowflake_id.lease_ttl", "8s").start();
    assert_eq!(holder.leased_worker(), 1);

    replace_leader(&mut cluster);
    let newcomer = patient(url).start();
    assert_eq!(newcomer.leased_worker(), 2);
    let loads = [&holder, &newcomer].map(|server| Load::trickle(&server.conninfo()));
    loads.iter().for_each(Load::flows);
    assert_unique(loads);
}

/// The number is free in the old data, and the newcomer has seen nothing newer.
fn a_newcomer_waits_after(
    mut etcd: Etcd,
    url: &str,
    save: impl Fn(&mut Etcd),
    restore: impl Fn(&mut Etcd),
) {
    let mut holder = patient(url).start_accepting();
    holder.stop(Stop::Fast);
    save(&mut etcd);
    holder.launch();
    holder.accept_store();
    holder.leased_worker();
    // Otherwise the holder would notice the loss on the newcomer's behalf.
    holder.stop(Stop::Immediate);
    restore(&mut etcd);
    patient(url).start().wait_for_reason("waiting out a store");
}

#[test]
fn a_restored_snapshot_is_waited_out_by_a_server_that_saw_nothing_newer() {
    let etcd = Etcd::start();
    let url = etcd.url();
    a_newcomer_waits_after(etcd, &url, |etcd| etcd.take_snapshot(), Etcd::restart_from_snapshot);
}

fn copy_files(etcd: &mut Etcd) {
    etcd.stop();
    etcd.copy_files();
    etcd.launch();
}

#[test]
fn restored_files_are_waited_out_by_a_server_that_saw_nothing_newer() {
    let etcd = Etcd::start();
    let url = etcd.url();
    a_newcomer_waits_after(etcd, &url, copy_files, Etcd::restart_from_files);
}

/// Two endpoints that lead to one member make no cluster.
#[test]
fn restored_files_are_waited_out_where_only_root_sees_the_members() {
    let etcd = Etcd::start();
    let fronts = [(); 2].map(|()| EtcdFront::hiding_members(&etcd));
    let url = url_of(&fronts.each_ref().map(EtcdFront::port));
    // A second start leads to a later term than the holder noted, as an election would.
    let restore = |etcd: &mut Etcd| {
        etcd.restart_from_files();
        etcd.stop();
        etcd.launch();
    };
    a_newcomer_waits_after(etcd, &url, copy_files, restore);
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
fn a_self_signed_certificate_given_as_cacert_is_trusted() {
    let files = Certificates::issue();
    files.make("server", "/O=server", &["-addext", "subjectAltName=IP:127.0.0.1"]);
    // etcdctl and etcd's own gateway must trust the new certificate too.
    let trusted = ["authority", "server"].map(|name| fs::read_to_string(files.path(name)).unwrap());
    write_file(files.path("authority").as_ref(), &trusted.concat());
    let etcd = Etcd::start_with_tls(&files);
    let url = format!("etcds://127.0.0.1:{}?{}", etcd.port(), files.url_options("server"));
    assert_eq!(Config::leased(&url).start_accepting().leased_worker(), 0);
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
