//! packaging/monitoring: real faults, scraped by postgres_exporter, fire their alerts in promtool.

use std::fmt::Write as _;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use harness::{
    Config, Daemon, Redis, Server, eventually, free_port, output, repository, unprivileged,
};

struct Exporter<'a> {
    server: &'a Server,
    port: u16,
    _process: Daemon,
}

impl<'a> Exporter<'a> {
    /// Connects as an ordinary role.
    fn start(server: &'a Server, role: &str, database: &str) -> Self {
        let (port, queries) = (free_port(), server.dir().join("queries.yaml"));
        fs::copy(repository().join("packaging/monitoring/queries.yaml"), &queries).unwrap();
        let (host, server_port) = (server.dir().display(), server.port());
        let source =
            format!("host={host} port={server_port} user={role} dbname={database} sslmode=disable");
        let mut exporter = unprivileged("prometheus-postgres-exporter");
        exporter.env("DATA_SOURCE_NAME", source).arg("--extend.query-path").arg(queries);
        exporter.args(["--disable-default-metrics", "--disable-settings-metrics"]);
        exporter.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        let log = server.dir().join("exporter.log");
        let mut process = Daemon::spawn(&mut exporter, &log);
        process.wait_until("the exporter listens", &log, || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { server, port, _process: process }
    }

    fn scrape(&self) -> String {
        let (mut stream, mut page) =
            (TcpStream::connect(("127.0.0.1", self.port)).unwrap(), String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        let log = fs::read_to_string(self.server.dir().join("exporter.log")).unwrap();
        assert!(
            page.contains("\npg_exporter_last_scrape_error 0")
                && page.contains("\nsnowflake_ready{"),
            "{log}"
        );
        page
    }

    /// Asserts which alerts fire once the present metrics have stood for two hours.
    #[track_caller]
    fn fires(&self, alerts: &[&str]) {
        let rules = repository().join("packaging/monitoring/alerts.yaml");
        let mut test =
            format!("rule_files: [{}]\ntests:\n- interval: 1m\n  input_series:\n", rules.display());
        for line in self.scrape().lines().filter(|line| line.starts_with("snowflake_")) {
            let (series, value) = line.rsplit_once(' ').unwrap();
            writeln!(test, "  - {{series: '{series}', values: '{}'}}", [value; 121].join(" "))
                .unwrap();
        }
        let samples: Vec<_> = alerts
            .iter()
            .map(|name| format!("{{labels: '{{alertname=\"{name}\"}}', value: 1}}"))
            .collect();
        write!(
            test,
            "  promql_expr_test:\n  - expr: sum by (alertname) (ALERTS{{alertstate=\"firing\"}})\n    \
             eval_time: 2h\n    exp_samples: [{}]\n",
            samples.join(", ")
        )
        .unwrap();
        let file = self.server.dir().join("alerts-test.yaml");
        fs::write(&file, test).unwrap();
        output(Command::new("promtool").args(["test", "rules"]).arg(file));
    }
}

fn watch(server: &Server) -> Exporter<'_> {
    server.connect().run("CREATE ROLE exporter LOGIN");
    Exporter::start(server, "exporter", "postgres")
}

#[test]
fn a_missing_worker_id_a_wrong_clock_and_a_short_layout_each_fire_their_alert() {
    let server = Config::default().unset("snowflake_id.worker_id").clock("+0").start();
    let (exporter, mut conn) = (watch(&server), server.connect());
    exporter.fires(&["SnowflakeNotReady"]);

    server.set("snowflake_id.worker_id", "1");
    conn.run("CREATE TABLE orders (id bigint DEFAULT snowflake_nextval(), other serial)");
    conn.next_id();
    assert!(exporter.scrape().contains("layout=\"twitter\""));
    exporter.fires(&[]);
    let standby = Config::default().start_standby_of(&server);
    Exporter::start(&standby, "exporter", "postgres").fires(&[]);

    server.move_clock("+400d");
    exporter.fires(&["SnowflakeClockDistrusted"]);
    server.move_clock("-1h");
    exporter.fires(&["SnowflakeAheadOfClock"]);
    server.move_clock("+0");

    // 34 bits of milliseconds last for 199 days.
    let today = conn.text("SELECT current_date");
    conn.run(&format!("CREATE TABLE short (id bigint DEFAULT snowflake_id('time=34 worker=5 sequence=12 epoch={today}'))"));
    exporter.fires(&["SnowflakeLayoutRunningOut"]);
}

#[test]
fn a_lease_that_is_not_renewed_fires_its_alerts_before_it_ends() {
    let mut redis = Redis::start();
    let server = Config::leased(&redis.url()).set("snowflake_id.lease_ttl", "20s").start();
    let (exporter, mut conn) = (watch(&server), server.connect());
    eventually("the new store is accepted", || {
        _ = conn.client.batch_execute("SELECT snowflake_accept_store()");
        conn.status("ready AND reason IS NULL") == "t"
    });
    exporter.fires(&[]);

    redis.stop();
    eventually("half of the lease is gone", || {
        conn.status("lease_expires_in < '10 s' AND reason IS NOT NULL") == "t"
    });
    exporter.fires(&["SnowflakeLeaseEnding", "SnowflakeWarns"]);
}

#[test]
fn the_same_queries_watch_the_portable_edition() {
    let server = Config::bare().clock("+0").start();
    let mut conn = server.create_owned_database("shop");
    conn.load_portable();
    let exporter = Exporter::start(&server, "shop", "shop");
    exporter.fires(&["SnowflakeNotReady"]);

    conn.run("SELECT snowflake_configure(1); CREATE TABLE orders (id bigint DEFAULT snowflake_id(' JS53'))");
    conn.next_id();
    assert!(exporter.scrape().contains("layout=\"js53\""));
    exporter.fires(&[]);
    server.move_clock("-1h");
    exporter.fires(&["SnowflakeAheadOfClock"]);
}
