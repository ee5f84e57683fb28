//! Patroni moves the primary between two servers that have one configuration.

use std::fs;
use std::path::PathBuf;

use harness::{
    Conn, Daemon, Etcd, Load, Stage, Store, assert_unique, blocks_run_by, eventually, free_port,
    output, scratch_dir, unprivileged,
};
use postgres::{Client, NoTls};
use tempfile::TempDir;

struct Node {
    patroni: Option<Daemon>,
    dir: TempDir,
    name: &'static str,
    port: u16,
}

impl Node {
    /// Patroni and the leases share one etcd.
    fn start(name: &'static str, etcd: &Etcd) -> Self {
        let mut node = Self { patroni: None, dir: scratch_dir(), name, port: free_port() };
        let (dir, port, api) = (node.dir.path().display(), node.port, free_port());
        let (bindir, store) = (Stage::current().bindir(), format!("127.0.0.1:{}", etcd.port()));
        let documented =
            &blocks_run_by("docs/clusters.md", "a_patroni_switchover_keeps_ids_unique")[0];
        let parameters = documented.replace("etcd1:2379,etcd2:2379,etcd3:2379", &store);
        let config = format!(
            "scope: shop
name: {name}
restapi: {{listen: '127.0.0.1:{api}', connect_address: '127.0.0.1:{api}'}}
etcd3: {{hosts: ['{store}']}}
watchdog: {{mode: 'off'}}
bootstrap:
  dcs: {{ttl: 30, loop_wait: 1, retry_timeout: 10}}
  initdb: [no-sync, no-locale, auth: trust]
{parameters}    snowflake_id.lease_ttl: 4s
    unix_socket_directories: {dir}
    fsync: 'off'
  listen: 127.0.0.1:{port}
  connect_address: 127.0.0.1:{port}
  data_dir: {dir}/data
  pgpass: {dir}/pgpass
  bin_dir: {}
  basebackup: [checkpoint: fast, no-sync]
  authentication:
    superuser: {{username: postgres}}
    replication: {{username: postgres}}
",
            bindir.display()
        );
        fs::write(node.config(), config).unwrap();
        let log = node.dir.path().join("log");
        let mut patroni = Daemon::spawn(unprivileged("patroni").arg(node.config()), &log);
        patroni.wait_until("Patroni starts PostgreSQL", &log, || node.connect().is_some());
        node.patroni = Some(patroni);
        node
    }

    fn config(&self) -> PathBuf {
        self.dir.path().join("patroni.yml")
    }

    fn conninfo(&self) -> String {
        format!("host=127.0.0.1 port={} user=postgres dbname=postgres", self.port)
    }

    fn connect(&self) -> Option<Conn> {
        Client::connect(&self.conninfo(), NoTls).ok().map(|client| Conn { client })
    }

    fn answers(&self, question: &str) -> bool {
        let row = self.connect().and_then(|mut conn| conn.client.query_one(question, &[]).ok());
        row.is_some_and(|row| row.get(0))
    }

    fn hand_over_to(&self, next: &Self) {
        // Patroni would also promote a standby that has yet to connect, and so lose rows.
        eventually("the standby streams", || {
            self.answers(
                "SELECT EXISTS (SELECT FROM pg_stat_replication WHERE state = 'streaming')",
            )
        });
        eventually("Patroni hands over", || {
            // It declines until it has seen that the standby is healthy.
            let mut patronictl = unprivileged("patronictl");
            patronictl.arg("-c").arg(self.config()).args(["switchover", "--force"]);
            patronictl.args(["--leader", self.name, "--candidate", next.name]).output().unwrap();
            next.answers("SELECT NOT pg_is_in_recovery()")
        });
        eventually("the old primary follows", || self.answers("SELECT pg_is_in_recovery()"));
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // First, or it would start the server again.
        self.patroni = None;
        let data = self.dir.path().join("data");
        if data.join("postmaster.pid").exists() {
            let mut pg_ctl = unprivileged(Stage::current().bindir().join("pg_ctl"));
            output(pg_ctl.args(["stop", "--mode=immediate", "-D"]).arg(data));
        }
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.dir.path().join("log")).unwrap_or_default());
        }
    }
}

#[test]
fn a_patroni_switchover_keeps_ids_unique() {
    let etcd = Etcd::start();
    let a = Node::start("a", &etcd);
    a.connect().unwrap().run(
        "CREATE EXTENSION snowflake_id;
         CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_nextval(), n serial)",
    );
    let b = Node::start("b", &etcd);
    let loads = [&a, &b].map(|node| Load::trickle(&node.conninfo()));
    let insert = |node: &Node, load: &Load| {
        load.flows();
        node.connect().unwrap().run("INSERT INTO orders SELECT FROM generate_series(1, 10000)");
    };

    insert(&a, &loads[0]);
    assert_eq!(loads[1].drawn(), 0);
    a.hand_over_to(&b);
    insert(&b, &loads[1]);
    b.hand_over_to(&a);
    insert(&a, &loads[0]);

    assert_eq!(a.connect().unwrap().one::<i64>("SELECT count(*) FROM orders"), 30_000);
    let all_in_order = "SELECT bool_and(id > previous) \
                        FROM (SELECT id, lag(id) OVER (ORDER BY n) AS previous FROM orders) o";
    assert!(a.answers(all_in_order));
    let keys = etcd.command("get --prefix --keys-only /");
    assert!(keys.contains("/service/shop/leader") && keys.contains("/snowflake_id/default/0/pool"));
    assert_unique(loads);
}
