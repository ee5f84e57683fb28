//! A new store, and the password for it.

use harness::{Config, Stop, Store, scratch_dir, write_file};

on_every_store!(
    accepting_a_new_store_ends_the_wait_once,
    a_wrong_password_is_named_and_its_file_is_read_again,
);

fn accepting_a_new_store_ends_the_wait_once<S: Store>() {
    let mut store = S::start();
    let config = Config::leased(&store.url()).set("snowflake_id.lease_ttl", "1h");
    let [first, mut second] = [(); 2].map(|()| config.clone().start());
    second.wait_for_reason("waiting out a store");
    first.wait_for_reason("waiting out a store");
    let mut conn = first.connect();
    conn.refuses("SELECT snowflake_nextval()", "55000", "snowflake_accept_store()");

    conn.run("SELECT snowflake_accept_store()");
    conn.next_id();
    assert_ne!(second.leased_worker(), first.leased_worker());

    second.stop(Stop::Fast);
    store.lose_everything();
    second.launch();
    second.wait_for_reason("waiting out a store");
}

fn a_wrong_password_is_named_and_its_file_is_read_again<S: Store>() {
    let (store, dir) = (S::start(), scratch_dir());
    let file = dir.path().join("secret");
    let (url, password) = store.require_password(&file);
    write_file(&file, &format!("{password}\n"));
    let config = Config::leased(&url).set("log_statement", "all");
    let mut server = config.start_accepting();
    server.leased_worker();

    server.stop(Stop::Fast);
    write_file(&file, "wr0ng\n");
    server.launch();
    server.shows_lease_error("wrong password");
    server.connect().refuses("SELECT snowflake_accept_store()", "55000", "wrong password");
    std::fs::remove_file(&file).unwrap();
    server.shows_lease_error("cannot read its");

    write_file(&file, &password);
    server.leased_worker();
    let seen = server.log() + &server.connect().text("TABLE pg_settings");
    assert!(!seen.contains(&password) && !seen.contains("wr0ng"));
}
