//! ZooKeeper's sessions, nodes and digest authentication.

use harness::{Config, Member, Store, ZooKeeper, assert_hand_over, forgotten_holder_is_waited_out};

#[test]
fn a_lease_lasts_only_as_long_as_the_session_that_zookeeper_grants() {
    let store = ZooKeeper::start_with("maxSessionTimeout=2000");
    let hopeful = |config: Config| config.set("snowflake_id.lease_ttl", "8s");
    let holder = Member::start_with(&store, hopeful);
    holder.load.flows();
    let is_short = "SELECT lease_expires_in <= '2s' FROM snowflake_status";
    assert!(holder.server.connect().one::<bool>(is_short));

    // Or a successor's IDs would have to start that far ahead of its clock.
    let record = store.command(&["get", "/ids/default/0/0"]);
    let ceiling = record.split("ceiling=").nth(1).unwrap().split_whitespace().next().unwrap();
    let is_near = format!("SELECT to_timestamp({ceiling} / 1000.0) < now() + '3s'");
    assert!(holder.server.connect().one::<bool>(&is_near), "{record}");

    let successor = Member::start_with(&store, hopeful);
    holder.proxy.cut();
    successor.server.leased_worker();
    holder.server.connect().refuses("SELECT snowflake_nextval()", "55000", "no lease");
    successor.load.flows();
    assert_hand_over(holder, successor);
}

#[test]
fn a_number_deleted_by_hand_is_waited_out() {
    let mut store = ZooKeeper::start();
    forgotten_holder_is_waited_out(&mut store, |store| {
        store.command(&["deleteall", "/ids/default/0/0"]);
    });
}

#[test]
fn digest_authentication_keeps_others_out_and_the_password_secret() {
    let store = ZooKeeper::start();
    let url = |login: &str| format!("zookeeper://{login}localhost:{}", store.port());
    let owner = Config::leased(&url("app:s3cret/right@")).start();
    assert_eq!(owner.leased_worker(), 0);

    let anonymous = Config::leased(&url("")).start();
    let other = Config::leased(&url("app:s3cret-wrong@")).start();
    for server in [&anonymous, &other] {
        server.shows_lease_error("wrong password");
    }
    assert!(!(owner.log() + &other.log()).contains("s3cret"));

    other.set("snowflake_id.lease_url", &url("app:s3cret%2Fright@"));
    assert_eq!(other.leased_worker(), 1);
}

#[test]
fn a_record_of_a_later_version_is_left_alone() {
    let store = ZooKeeper::start();
    let server = Config::leased(&store.url()).start();
    server.leased_worker();
    store.command(&["set", "/ids/default/0", "version=2"]);
    server.shows_lease_error("not of version 1");
    assert!(store.command(&["get", "/ids/default/0"]).contains("version=2"));
}
