//! Another PostgreSQL as the store: its failovers, its table, and libpq's URIs.

use harness::{
    Certificates, Config, Load, PostgresStore, Server, Stop, Store, assert_unique, eventually,
    forgotten_holder_is_waited_out, free_port, write_file,
};

const URL: &str = "snowflake_id.lease_url";

/// A new server with this TTL would wait for two hours after any sign of lost data.
fn patient(url: &str) -> Config {
    Config::leased(url).set("snowflake_id.lease_ttl", "1h")
}

#[test]
fn a_failover_that_loses_commits_is_waited_out_by_a_server_that_saw_none_of_them() {
    let mut store = PostgresStore::start();
    let slow = |url: &str| Config::leased(url).pool(1).set("snowflake_id.lease_ttl", "5s");
    let mut holder = slow(&store.url()).start_accepting();
    holder.stop(Stop::Fast);
    let mut standby = PostgresStore::config().start_standby_of(&store.server);
    standby.catch_up_with(&store.server);
    standby.stop(Stop::Fast);
    holder.launch();
    let old = Load::trickle(&holder.conninfo());
    old.flows();

    store.stop();
    standby.launch();
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", store.port(), standby.port());
    let rival = slow(&store.url_for(&hosts)).start();
    rival.shows_lease_error("store unreachable");
    let held = "SELECT count(*) FROM snowflake_id_leases WHERE (record->>'expires')::bigint > 0";
    assert_eq!(standby.connect_with("dbname=leases").one::<i64>(held), 0);

    standby.promote();
    rival.wait_for_reason("waiting out a store");
    let new = Load::trickle(&rival.conninfo());
    new.flows();
    assert_unique([old, new]);
}

#[test]
fn a_deleted_row_is_waited_out_by_a_server_that_never_saw_it() {
    let store = PostgresStore::start();
    let _holder = patient(&store.url()).start_accepting();
    store.connect().run("DELETE FROM snowflake_id_leases WHERE worker = 0");
    patient(&store.url()).start().wait_for_reason("waiting out a store");
}

#[test]
fn old_rows_that_come_back_are_waited_out_by_a_server_that_saw_newer_ones() {
    forgotten_holder_is_waited_out(&mut PostgresStore::start(), |store| {
        store.connect().run(
            r#"UPDATE snowflake_id_leases SET record = record || '{"writes": 0, "expires": 0}'
               WHERE worker = 0"#,
        );
    });
}

#[test]
fn a_crash_of_a_store_that_commits_asynchronously_loses_no_lease() {
    let lazy =
        PostgresStore::config().set("synchronous_commit", "off").set("wal_writer_delay", "10s");
    let store =
        PostgresStore::start_with(lazy.set("default_transaction_isolation", "serializable"));
    store.connect().run("CHECKPOINT");
    let holder = patient(&store.url()).start_accepting();
    assert_eq!(holder.leased_worker(), 0);

    let mut victim = store.connect();
    store.server.recover_from(|| harness::signal(victim.pid(), harness::Signal::SIGKILL));
    assert_eq!(patient(&store.url()).start().leased_worker(), 1);
}

#[test]
fn a_locked_table_gathers_no_connections() {
    let store = PostgresStore::start();
    let server = Config::leased(&store.url()).start_accepting();
    let mut locker = store.connect();
    locker.run("BEGIN; LOCK TABLE snowflake_id_leases");
    server.shows_lease_error("store unreachable");
    eventually("three tries end", || store.server.log().matches("statement timeout").count() >= 3);
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'snowflake_id'";
    assert!(store.connect().one::<i64>(waiting) <= 2);
    locker.run("COMMIT");
    server.leased_worker();
}

#[test]
fn a_role_that_cannot_see_the_table_makes_no_second_one() {
    let store = PostgresStore::start();
    store.connect().run(
        "CREATE ROLE other LOGIN PASSWORD 'PASSWORD'; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
         CREATE SCHEMA snowflake AUTHORIZATION snowflake",
    );
    let other = patient(&store.url().replace("snowflake@", "other@")).start();
    other.shows_lease_error("permission denied for schema public");

    patient(&store.url()).start_accepting().leased_worker();
    store.connect().run("CREATE SCHEMA other AUTHORIZATION other");
    other.wait_for_reason("outside the role's search_path");
}

#[test]
fn uris_are_taken_as_libpq_spells_them() {
    let files = Certificates::issue();
    let config =
        PostgresStore::config().set("ssl", "on").set("ssl_ca_file", &files.path("authority"));
    let config = config.set("ssl_cert_file", &files.path("server"));
    let store = PostgresStore::start_with(config.set("ssl_key_file", &files.path("server.key")));
    files.make("stranger", "/CN=stranger", &[]);
    let [authority, stranger, cert, key] =
        ["authority", "stranger", "client", "client.key"].map(|name| files.path(name));
    let (port, folder) = (store.port(), store.server.dir().display().to_string());
    let passfile = store.server.dir().join("pgpass");
    write_file(&passfile, "# two lines\n*:1:*:*:wrong\n127.0.0.1:*:leases:snowflake:PASS\\WORD\n");

    // The server's own variables must not count.
    let server = patient(&store.url()).variable("PGSSLMODE", "disable").start_accepting();
    let mut turn = 0;
    let mut connects = |url: String, expected: &str| {
        turn += 1;
        server.set(URL, &format!("{url}&application_name=turn{turn}"));
        let how = format!(
            "SELECT concat_ws(' ', ssl, client_dn) FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) \
             WHERE application_name = 'turn{turn}'"
        );
        eventually(&format!("{url} gives {expected}"), || store.connect().text(&how) == expected);
        server.leased_worker();
    };
    let at = |host: &str, options: &str| {
        format!("{}&{options}", store.url_for(&format!("{host}:{port}")))
    };
    connects(store.url(), "t");
    connects(at("127.0.0.1", "sslmode=disable"), "f");
    connects(at("127.0.0.1", "sslmode=require&channel_binding=require"), "t");
    connects(at("localhost", &format!("sslmode=verify-ca&sslrootcert={authority}")), "t");
    let full = format!("sslmode=verify-full&sslrootcert={authority}");
    connects(at("127.0.0.1", &format!("{full}&sslcert={cert}&sslkey={key}")), "t /O=client");
    connects(store.url_for(&format!("127.0.0.1:{},127.0.0.1:{port}", free_port())), "t");
    connects(format!("postgres:///leases?host={folder}&port={port}&user=snowflake"), "f");
    let passfile = passfile.display();
    connects(format!("postgresql://snowflake@127.0.0.1:{port}/leases?passfile={passfile}"), "t");

    let refuses = |url: String, words: &str| -> Server {
        let server = patient(&url).variable("PGPASSWORD", "PASSWORD").start();
        server.shows_lease_error(words);
        server
    };
    refuses(at("localhost", &full), "not valid for name");
    refuses(at("127.0.0.1", &format!("sslmode=require&sslrootcert={stranger}")), "UnknownIssuer");
    refuses(format!("postgresql://snowflake@127.0.0.1:{port}/leases"), "wants a password");
}

#[test]
fn tls_that_is_required_is_not_done_without() {
    let store = PostgresStore::start();
    patient(&format!("{}&sslmode=require", store.url())).start().shows_lease_error("TLS");
}
