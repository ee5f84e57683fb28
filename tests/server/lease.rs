//! Leasing from Redis, and what an operator sees when that fails. tests/cluster has the slow faults.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use harness::{
    Certificates, Config, Proxy, Redis, Server, Stage, Stop, eventually, free_port, output,
    scratch_dir, unprivileged,
};

const URL: &str = "snowflake_id.lease_url";
const ACCEPT: &str = "SELECT snowflake_accept_store()";

fn worker_of_next_id(server: &Server) -> i32 {
    server.connect().one("SELECT (snowflake_decode(snowflake_nextval())).worker_id")
}

#[test]
fn two_servers_with_one_configuration_get_two_numbers() {
    let redis = Redis::start();
    let config = Config::leased(&redis.url()).pool(2);
    let first = config.clone().start();
    first.leased_worker();
    assert!(first.log().contains("waiting out a store"));
    let second = config.clone().start();
    second.leased_worker();
    assert_eq!([&first, &second].map(worker_of_next_id), [0, 1]);
    let status =
        "SELECT worker_source, lease_expires_in BETWEEN '0s' AND '2s' FROM snowflake_status";
    assert_eq!(first.connect().text(status), "lease|t");

    config.start().shows_lease_error("pool used up");
}

#[test]
fn the_url_can_come_and_go_by_reload() {
    let redis = Redis::start();
    let server = Config::leased(&redis.url()).unset(URL).start();
    server.wait_for_reason("worker_id is not set");

    server.set(URL, &redis.url());
    assert_eq!(server.leased_worker(), 0);
    let leased = server.connect().next_id();

    server.reset(URL);
    server.wait_for_reason("worker_id is not set");
    let expires = ["HGET", "snowflake_id:lease:{default}:0", "0:expires"];
    eventually("the number is given back", || redis.command(&expires) == "0");
    server.set("snowflake_id.worker_id", "5");
    assert_eq!(worker_of_next_id(&server), 5);
    assert!(server.connect().next_id() > leased);
}

#[test]
fn a_terminated_worker_comes_back_and_holds_up_nothing() {
    let redis = Redis::start();
    let mut server = Config::leased(&redis.url()).pool(1).start_accepting();
    server.leased_worker();
    let (mut conn, pid) = (server.connect(), server.lease_worker_pid());
    let before = conn.next_id();
    conn.run(&format!("SELECT pg_cancel_backend({pid}), pg_terminate_backend({pid})"));
    eventually("a new worker leases", || server.log().matches("leased worker ID").count() > 1);
    assert!(conn.next_id() > before);
    assert!(!server.log().contains("is held by"), "the number was not given back");
    assert_ne!(server.lease_worker_pid(), pid);

    // These wait for every process of the server.
    conn.run("CREATE DATABASE doomed");
    conn.run("DROP DATABASE doomed");
    redis.pause();
    server.stop(Stop::Fast);
}

#[test]
fn each_error_is_named_and_none_shows_the_password() {
    let redis = Redis::start_with(&["--requirepass", "s3cret-right"]);
    let replica = Redis::start_with(&["--replicaof", "127.0.0.1", &redis.port().to_string()]);
    let at = |port: u16, password: &str| format!("redis://:{password}@127.0.0.1:{port}");
    redis.command(&["HSET", "snowflake_id:lease:{default}:0", "version", "2"]);

    let config = Config::leased("redis://:s3cret@127.0.0.1:port");
    let server = config.set("log_statement", "ddl").set("log_min_duration_statement", "0").start();
    server.connect().run("CREATE ROLE app LOGIN");
    let mut app = server.connect_with("user=app");
    for (url, words) in [
        ("redis://:s3cret/127.0.0.1".into(), "bad URL"),
        (at(free_port(), "s3cret"), "store unreachable"),
        (at(redis.port(), "s3cret-wrong"), "refused the user or password"),
        (redis.url(), "wants a password"),
        (at(redis.port(), "s3cret-right"), "not of version 1"),
        (replica.url(), "read only replica"),
        (format!("etcd://app:s3cret@127.0.0.1:{}", free_port()), "Connection refused"),
        (format!("postgresql://app:s3cret@127.0.0.1:{}/x", free_port()), "error connecting"),
        ("postgresql://app:s3cret/@127.0.0.1/x".into(), "%2F"),
        (format!("zookeeper://app:s3cret@127.0.0.1:{}", free_port()), "no ZooKeeper server"),
        (format!("zookeeper://app:s3cret@localhost:{}", redis.port()), "store unreachable"),
    ] {
        server.set(URL, &url);
        server.shows_lease_error(words);
        let error = app.fails("SELECT snowflake_nextval()");
        let seen = format!("{error:?} {}", app.text("TABLE snowflake_status; TABLE pg_settings"));
        assert!(!seen.contains("s3cret"), "{url}");
    }
    assert_eq!(app.fails(&format!("SHOW {URL}")).code().code(), "42501");
    server.set("snowflake_id.counter_url", &at(redis.port(), "s3cret-right"));
    let typed =
        "\n alter  System set \"snowflake_id\".LEASE_URL to 'redis://:s3cret@127.0.0.1:port'";
    app.fails(typed);
    app.fails(&typed.replace(" to ", " "));
    app.fails(typed.trim_end_matches('\''));
    server.connect().client.execute(typed, &[]).unwrap();
    app.run("SELECT 'ALTER SYSTEM SET snowflake_id.lease_url', 'no way to hide'");
    let log = server.log();
    assert!(log.contains("lease_url = <hidden>") && log.contains("no way to hide"));
    assert!(log.contains("lease_url\" changed") && log.contains("counter_url\" changed"));
    assert_eq!(log.lines().find(|line| line.contains("s3cret")), None);
}

#[test]
fn a_url_without_preloading_is_refused() {
    let redis = Redis::start();
    let server = Config::leased(&redis.url()).unset("shared_preload_libraries").start();
    server.connect().refuses("SELECT snowflake_nextval()", "55000", "shared_preload_libraries");
    server.wait_for_reason("preloaded");
    server.connect().refuses(ACCEPT, "55000", "shared_preload_libraries");
}

#[test]
fn retries_back_off_and_are_logged_once() {
    let nowhere = Proxy::to(free_port());
    let url = format!("redis://127.0.0.1:{}", nowhere.port());
    let start = Instant::now();
    let server = Config::leased(&url).set("snowflake_id.lease_ttl", "30s").start();
    eventually("the sixth try", || nowhere.connections() >= 6);
    // 100 + 200 + 400 + 800 + 1600 ms. A slow machine only makes it longer.
    assert!(start.elapsed().as_millis() >= 3100);
    assert_eq!(server.log().matches("store unreachable").count(), 1);
}

#[test]
fn the_documented_acl_user_can_lease() {
    let redis = Redis::start_with(&["--requirepass", "admin"]);
    let rule = &harness::blocks_run_by("docs/clusters.md", "the_documented_acl_user_can_lease")[0];
    let of_release_1_0_0 = "+evalsha +script|load +select +time +info +hgetall +hset";
    assert!(rule.trim_end().ends_with(&format!("lease:* {of_release_1_0_0}")));
    assert_eq!(redis.command(&rule.split_whitespace().collect::<Vec<_>>()), "OK");
    let url = format!("redis://snowflake:PASSWORD@localhost:{}/2", redis.port());
    let server = Config::leased(&url).start_accepting();
    assert_eq!(server.leased_worker(), 0);
    assert!(redis.command(&["INFO", "keyspace"]).contains("db2:keys=1"));

    redis.command(&["ACL", "SETUSER", "snowflake", "-info"]);
    server.shows_lease_error("missing permission");
}

#[test]
fn tls_checks_both_ends() {
    let (files, port) = (Certificates::issue(), free_port().to_string());
    let [cert, key, authority] = ["server", "server.key", "authority"].map(|name| files.path(name));
    let tls = ["--tls-cert-file", &cert, "--tls-key-file", &key, "--tls-ca-cert-file", &authority];
    let _redis = Redis::start_with(&[&tls[..], &["--tls-port", &port]].concat());
    let url = |cacert: &str| format!("rediss://127.0.0.1:{port}?{}", files.url_options(cacert));

    let server = Config::leased(&url("client")).start();
    server.shows_lease_error("invalid peer certificate");
    server.set(URL, &url("missing"));
    server.shows_lease_error("cannot read its cacert file");
    server.set(URL, &url("authority"));
    server.accept_store();
    assert_eq!(server.leased_worker(), 0);
}

#[test]
fn a_store_can_be_accepted_right_after_the_reload_and_only_by_a_superuser() {
    let redis = Redis::start();
    let server =
        Config::leased(&redis.url()).unset(URL).set("snowflake_id.lease_ttl", "1h").start();
    let mut conn = server.connect();
    conn.refuses(ACCEPT, "55000", "lease_url is not set");
    conn.run("CREATE ROLE app LOGIN");
    assert_eq!(server.connect_with("user=app").fails(ACCEPT).code().code(), "42501");

    conn.run(&format!("ALTER SYSTEM SET {URL} = '{}'", redis.url()));
    conn.run(&format!("SELECT pg_reload_conf(); {ACCEPT}"));
    conn.next_id();
}

#[test]
fn a_call_that_did_not_reach_the_store_vouches_for_nothing() {
    let mut redis = Redis::start();
    redis.stop();
    let server = Config::leased(&redis.url()).set("snowflake_id.lease_ttl", "1h").start();
    server.connect().refuses(ACCEPT, "55000", "store unreachable");
    redis.launch();
    server.wait_for_reason("waiting out a store");
}

#[test]
fn the_library_runs_its_own_program_from_the_installed_file_or_else_from_memory() {
    // The worker looks beside the library as it was loaded, which here is a link in this folder.
    let (redis, folder) = (Redis::start(), scratch_dir());
    let pg_config = Stage::current().bindir().join("pg_config");
    let installed = PathBuf::from(output(Command::new(pg_config).arg("--pkglibdir")).trim());
    let link = |name| symlink(installed.join(name), folder.path().join(name)).unwrap();
    link("snowflake_id.so");
    let path = format!("{}:$libdir", folder.path().display());
    let config = Config::leased(&redis.url()).set("snowflake_id.counter_url", &redis.url());
    let server = config.set("dynamic_library_path", &path).start_accepting();
    let running_program = || {
        server.leased_worker();
        let worker = server.lease_worker_pid().to_string();
        let mut pid = String::new();
        eventually("the worker has started the program", || {
            let found =
                Command::new("pgrep").args(["-P", &worker, "-f", "^snowflake_id_stores"]).output();
            pid = String::from_utf8(found.unwrap().stdout).unwrap();
            !pid.is_empty()
        });
        // Only the process's owner may read this link.
        output(unprivileged("readlink").arg(format!("/proc/{}/exe", pid.trim())))
    };
    assert!(running_program().contains("memfd:snowflake_id_stores"));
    assert!(server.connect().one::<i64>("SELECT snowflake_daily_nextval('a')") > 0);

    let unusable = folder.path().join("snowflake_id_stores");
    fs::write(&unusable, "#!/bin/sh\necho 1\n").unwrap();
    fs::set_permissions(&unusable, PermissionsExt::from_mode(0o755)).unwrap();
    server.replace_lease_worker();
    assert!(running_program().contains("memfd:snowflake_id_stores"));

    fs::copy(installed.join("snowflake_id_stores"), &unusable).unwrap();
    fs::set_permissions(&unusable, PermissionsExt::from_mode(0o644)).unwrap();
    server.replace_lease_worker();
    assert!(running_program().contains("memfd:snowflake_id_stores"));

    fs::remove_file(unusable).unwrap();
    link("snowflake_id_stores");
    server.replace_lease_worker();
    assert_eq!(PathBuf::from(running_program().trim()), installed.join("snowflake_id_stores"));
}

#[test]
fn a_program_that_is_killed_is_started_again_and_none_outlives_the_server() {
    let redis = Redis::start();
    let mut server = Config::leased(&redis.url()).start_accepting();
    let worker = server.lease_worker_pid().to_string();
    let program = || {
        let found = Command::new("pgrep").args(["-P", &worker]).output().unwrap();
        String::from_utf8(found.stdout).unwrap().trim().parse::<i32>().ok()
    };
    let first = program().unwrap();
    harness::signal(first, harness::Signal::SIGKILL);
    eventually("another program runs", || program().is_some_and(|pid| pid != first));
    assert_eq!(server.leased_worker(), 0);
    assert_eq!(server.lease_worker_pid().to_string(), worker);

    let program = PathBuf::from(format!("/proc/{}/exe", program().unwrap()));
    assert!(program.exists());
    server.stop(Stop::Immediate);
    eventually("the program ends", || !program.exists());
}
