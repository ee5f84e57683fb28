//! One throwaway Redis server. It saves nothing unless told to `SAVE`.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::daemon::Daemon;
use crate::page::blocks_run_by;
use crate::process::{Signal, free_port, output, scratch_dir, unprivileged};
use crate::store::Store;

pub struct Redis {
    process: Option<Daemon>,
    dir: TempDir,
    port: u16,
    arguments: Vec<String>,
}

impl Redis {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// `arguments` go to `redis-server`, such as `["--requirepass", "secret"]`.
    pub fn start_with(arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|&argument| argument.into()).collect();
        let mut redis = Self { process: None, dir: scratch_dir(), port: free_port(), arguments };
        redis.launch();
        redis
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Without a password.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Starts the stopped server, with the data of its last `SAVE` if there was one.
    pub fn launch(&mut self) {
        let mut server = unprivileged("redis-server");
        server.args(["--bind", "127.0.0.1", "--save", "", "--port", &self.port.to_string()]);
        server.arg("--dir").arg(self.dir()).args(&self.arguments);
        let log = self.dir().join("log");
        let mut process = Daemon::spawn(&mut server, &log);
        process.wait_until("Redis answers", &log, || {
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
                && !self.command(&["PING"]).contains("LOADING")
        });
        self.process = Some(process);
    }

    /// `kill -9`.
    pub fn stop(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.stop();
        self.launch();
    }

    /// The server still takes connections, but answers nothing until [`Self::resume`].
    pub fn pause(&self) {
        self.process.as_ref().unwrap().signal(Signal::SIGSTOP);
    }

    pub fn resume(&self) {
        self.process.as_ref().unwrap().signal(Signal::SIGCONT);
    }

    /// The reply to one command, or its error, with a line for each element.
    pub fn command(&self, words: &[&str]) -> String {
        let mut cli = Command::new("redis-cli");
        cli.args(["-h", "127.0.0.1", "-p", &self.port.to_string()]).env_remove("REDISCLI_AUTH");
        if let Some(pair) = self.arguments.windows(2).find(|pair| pair[0] == "--requirepass") {
            cli.env("REDISCLI_AUTH", &pair[1]);
        }
        output(cli.args(words)).trim_end().into()
    }
}

impl Store for Redis {
    fn start() -> Self {
        Self::start()
    }

    fn port(&self) -> u16 {
        self.port()
    }

    fn url_at(&self, port: u16) -> String {
        format!("redis://127.0.0.1:{port}")
    }

    fn require_password(&self, file: &Path) -> (String, String) {
        let rule = &blocks_run_by("docs/clusters.md", "the_documented_acl_user_can_lease")[0];
        assert_eq!(self.command(&rule.split_whitespace().collect::<Vec<_>>()), "OK");
        let url =
            format!("redis://snowflake@127.0.0.1:{}?password_file={}", self.port, file.display());
        (url, "PASSWORD".into())
    }

    fn is_lease_write(request: &[u8]) -> bool {
        String::from_utf8_lossy(request).contains(":owner")
    }

    fn stop(&mut self) {
        self.stop();
    }

    fn launch(&mut self) {
        self.launch();
    }

    fn pause(&self) {
        self.pause();
    }

    fn resume(&self) {
        self.resume();
    }

    fn take_snapshot(&self) {
        assert_eq!(self.command(&["SAVE"]), "OK");
        fs::rename(self.dir().join("dump.rdb"), self.dir().join("snapshot")).unwrap();
    }

    fn restart_from_snapshot(&mut self) {
        let dump = self.dir().join("dump.rdb");
        fs::hard_link(self.dir().join("snapshot"), &dump).unwrap();
        self.restart();
        fs::remove_file(dump).unwrap();
    }

    fn restart_empty(&mut self) {
        self.restart();
        assert!(!self.dir().join("dump.rdb").exists());
    }
}
