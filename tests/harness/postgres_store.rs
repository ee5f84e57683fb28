//! A throwaway PostgreSQL as a lease store. It has none of the extension's files, and its role is
//! the ordinary one that the manual makes.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::certificates::write_file;
use crate::conn::Conn;
use crate::page::blocks_run_by;
use crate::process::{Signal, output, unprivileged};
use crate::server::{Config, Server, Stop};
use crate::stage::Stage;
use crate::store::Store;

const ACCESS: &str = "local all all trust\nlocal replication all trust\n\
    host all all 127.0.0.1/32 scram-sha-256\n";

pub struct PostgresStore {
    pub server: Server,
    is_running: bool,
}

impl PostgresStore {
    pub fn config() -> Config {
        let bare = Config::default().stage(Stage::current().without_extension());
        bare.unset("snowflake_id.worker_id").empty().tcp()
    }

    pub fn start_with(config: Config) -> Self {
        let mut server = config.create();
        fs::write(server.data_dir().join("pg_hba.conf"), ACCESS).unwrap();
        write_file(&server.dir().join("password"), "PASSWORD\n");
        server.launch();
        let store = Self { server, is_running: true };
        store.create_role_and_database();
        store
    }

    fn create_role_and_database(&self) {
        let documented = blocks_run_by("docs/clusters.md", "create_role_and_database");
        documented[0].lines().for_each(|statement| self.server.connect().run(statement));
    }

    /// As the superuser, to the database with the leases.
    pub fn connect(&self) -> Conn {
        self.server.connect_with("dbname=leases")
    }

    /// `hosts` is the part of a URI before the path.
    pub fn url_for(&self, hosts: &str) -> String {
        let password = self.server.dir().join("password");
        format!("postgresql://snowflake@{hosts}/leases?password_file={}", password.display())
    }

    /// The postmaster comes first, so that it starts no process in between.
    fn signal_every_process(&self, signal: Signal) {
        crate::process::signal(self.server.pid(), signal);
        let children = output(Command::new("pgrep").args(["-P", &self.server.pid().to_string()]));
        for child in children.lines() {
            // A backend may have just ended.
            let _ =
                nix::sys::signal::kill(nix::unistd::Pid::from_raw(child.parse().unwrap()), signal);
        }
    }

    fn shell(&self, script: &str) {
        output(unprivileged("sh").args(["-c", script]).current_dir(self.server.dir()));
    }
}

impl Drop for PostgresStore {
    fn drop(&mut self) {
        // A paused server would not hear the signal to stop.
        if self.is_running {
            self.resume();
        }
    }
}

impl Store for PostgresStore {
    fn start() -> Self {
        Self::start_with(Self::config())
    }

    fn port(&self) -> u16 {
        self.server.port()
    }

    fn url_at(&self, port: u16) -> String {
        self.url_for(&format!("127.0.0.1:{port}"))
    }

    fn require_password(&self, file: &Path) -> (String, String) {
        let url = format!("postgresql://snowflake@127.0.0.1:{}/leases", self.port());
        (format!("{url}?password_file={}", file.display()), "PASSWORD".into())
    }

    fn is_lease_write(request: &[u8]) -> bool {
        String::from_utf8_lossy(request).contains("\"owner\"")
    }

    fn stop(&mut self) {
        self.is_running = false;
        self.server.stop(Stop::Immediate);
    }

    fn launch(&mut self) {
        self.server.launch();
        self.is_running = true;
    }

    fn pause(&self) {
        self.signal_every_process(Signal::SIGSTOP);
    }

    fn resume(&self) {
        self.signal_every_process(Signal::SIGCONT);
    }

    fn take_snapshot(&self) {
        self.shell("rm -rf snapshot");
        output(self.server.tool("pg_basebackup").args([
            "-c",
            "fast",
            "--no-sync",
            "-D",
            "snapshot",
        ]));
    }

    fn restart_from_snapshot(&mut self) {
        self.stop();
        self.shell("rm -r data && cp -a snapshot data");
        self.launch();
    }

    fn restart_empty(&mut self) {
        self.stop();
        self.launch();
        self.lose_everything();
    }

    fn lose_everything(&mut self) {
        self.connect().run("DROP TABLE IF EXISTS snowflake_id_leases");
    }
}
