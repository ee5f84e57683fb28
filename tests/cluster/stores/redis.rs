//! The ways in which Redis loses data, and the events that only look like them.

use harness::{
    Certificates, Config, Redis, Stop, eventually, forgotten_holder_is_waited_out, free_port,
};

#[test]
fn a_flush_is_waited_out() {
    forgotten_holder_is_waited_out(&mut Redis::start(), |redis| {
        assert_eq!(redis.command(&["FLUSHALL"]), "OK");
    });
}

#[test]
fn an_eviction_is_waited_out() {
    let mut redis = Redis::start_with(&["--maxmemory-policy", "allkeys-lru"]);
    forgotten_holder_is_waited_out(&mut redis, |redis| {
        redis.command(&["CONFIG", "SET", "maxmemory", "1"]);
        eventually("the record is evicted", || redis.command(&["DBSIZE"]) == "0");
        redis.command(&["CONFIG", "SET", "maxmemory", "0"]);
    });
}

#[test]
fn a_failover_that_loses_the_holder_is_waited_out() {
    // The same process comes back as the primary, with the data of a replica that lagged.
    let lagging = Redis::start_with(&["--repl-diskless-sync-delay", "0"]);
    forgotten_holder_is_waited_out(&mut Redis::start(), |redis| {
        let key = "snowflake_id:lease:{default}:0";
        let mut copy = vec!["HSET", key];
        let record = redis.command(&["HGETALL", key]);
        let lines: Vec<_> = record.lines().collect();
        copy.extend(lines.chunks(2).filter(|field| !field[0].starts_with("0:")).flatten());
        lagging.command(&copy);

        redis.command(&["REPLICAOF", "127.0.0.1", &lagging.port().to_string()]);
        eventually("the holder is forgotten", || {
            redis.command(&["HEXISTS", key, "0:owner"]) == "0"
        });
        redis.command(&["REPLICAOF", "NO", "ONE"]);
    });
}

#[test]
fn a_new_replication_id_that_loses_nothing_makes_nobody_wait() {
    let redis = Redis::start_with(&["--repl-diskless-sync-delay", "0", "--repl-backlog-ttl", "1"]);
    let config = Config::leased(&redis.url()).set("snowflake_id.lease_ttl", "1h");
    let mut server = config.start_accepting();
    let replication_id = || {
        let info = redis.command(&["INFO", "replication"]);
        info.lines().find(|line| line.starts_with("master_replid:")).unwrap().to_owned()
    };
    let mut restarts_at_once_after = |event: &dyn Fn()| {
        let before = replication_id();
        event();
        eventually("the replication ID changes", || replication_id() != before);
        server.restart(Stop::Fast);
        server.leased_worker();
    };
    let has_no_backlog = || redis.command(&["INFO"]).contains("repl_backlog_active:0");

    let backup = redis.dir().join("backup.rdb").display().to_string();
    restarts_at_once_after(&|| drop(redis.command(&["--rdb", &backup])));
    eventually("the backlog expires", has_no_backlog);
    let replica = Redis::start();
    let port = redis.port().to_string();
    restarts_at_once_after(&|| drop(replica.command(&["REPLICAOF", "127.0.0.1", &port])));
    restarts_at_once_after(&|| drop(replica.command(&["REPLICAOF", "NO", "ONE"])));
    assert!(has_no_backlog());
}

#[test]
fn no_script_calls_info() {
    let redis = Redis::start_with(&["--slowlog-log-slower-than", "0", "--slowlog-max-len", "9999"]);
    Config::leased(&redis.url()).start_accepting().leased_worker();
    // An entry ends with its client's address and name, and a script's commands have no address.
    let log = redis.command(&["SLOWLOG", "GET", "9999"]);
    let lines: Vec<_> = log.lines().collect();
    let clients = lines.windows(2).filter(|pair| pair[0] == "INFO").map(|pair| pair[1]);
    let clients: Vec<_> = clients.collect();
    assert!(
        !clients.is_empty() && clients.iter().all(|from| from.starts_with("127.0.0.1:")),
        "{log}"
    );
}

#[test]
fn a_self_signed_certificate_given_as_cacert_is_trusted() {
    let files = Certificates::issue();
    files.make("nameless", "/CN=redis", &[]);
    files.make("named", "/CN=redis", &["-addext", "subjectAltName=IP:127.0.0.1"]);
    files.make("misnamed", "/CN=redis", &["-addext", "subjectAltName=DNS:other.example"]);
    let serve = |name: &str| {
        let (port, cert, key) = (free_port(), files.path(name), files.path(&format!("{name}.key")));
        let tls = ["--tls-cert-file", &cert, "--tls-key-file", &key, "--tls-auth-clients", "no"];
        (Redis::start_with(&[&tls[..], &["--tls-port", &port.to_string()]].concat()), port)
    };
    let url = |port: u16, cacert: &str| {
        format!("rediss://127.0.0.1:{port}?cacert={}", files.path(cacert))
    };

    for name in ["nameless", "named"] {
        let (_redis, port) = serve(name);
        let server = Config::leased(&url(port, "misnamed")).start();
        server.shows_lease_error("invalid peer certificate");
        server.set("snowflake_id.lease_url", &url(port, name));
        server.accept_store();
        assert_eq!(server.leased_worker(), 0);
    }
    let (_redis, port) = serve("misnamed");
    Config::leased(&url(port, "misnamed")).start().shows_lease_error("not valid for name");
    // A certificate lasts for 30 days. The program with the clients has the server's clock.
    let (_redis, port) = serve("nameless");
    let late = Config::leased(&url(port, "nameless")).clock("+90d").start();
    late.replace_lease_worker();
    late.shows_lease_error("certificate expired");
}
