//! Throwaway ZooKeeper servers, on their own or as an ensemble.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::daemon::Daemon;
use crate::process::{Signal, free_port, output, scratch_dir, unprivileged};
use crate::store::Store;

const CLASS_PATH: &str = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar";

pub struct ZooKeeper {
    process: Option<Daemon>,
    dir: TempDir,
    port: u16,
}

impl ZooKeeper {
    /// Grants sessions of 200 ms to a minute.
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// `settings` are lines for `zoo.cfg`.
    pub fn start_with(settings: &str) -> Self {
        let mut server = Self::create(settings);
        server.launch();
        server
    }

    pub fn start_ensemble() -> [Self; 3] {
        let member = |id| format!("server.{id}=127.0.0.1:{}:{}\n", free_port(), free_port());
        let members: String = (1..=3).map(member).collect();
        let mut ensemble = [1, 2, 3].map(|id| {
            let mut server = Self::create(&members);
            server.write("data/myid", &id.to_string());
            server.spawn();
            server
        });
        ensemble.iter_mut().for_each(Self::wait_until_serving);
        ensemble
    }

    fn create(settings: &str) -> Self {
        let server = Self { process: None, dir: scratch_dir(), port: free_port() };
        output(unprivileged("mkdir").arg(server.data_dir()));
        let config = format!(
            "dataDir={}\nclientPortAddress=127.0.0.1\nclientPort={}\n\
             tickTime=100\ninitLimit=300\nsyncLimit=100\nmaxSessionTimeout=60000\n\
             maxClientCnxns=0\nadmin.enableServer=false\nforceSync=no\npreAllocSize=64\n{settings}",
            server.data_dir().display(),
            server.port,
        );
        server.write("zoo.cfg", &config);
        server
    }

    fn write(&self, name: &str, text: &str) {
        let file = self.dir.path().join(name);
        fs::write(&file, text).unwrap();
        fs::set_permissions(file, PermissionsExt::from_mode(0o644)).unwrap();
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Starts the stopped server and waits until it serves.
    pub fn launch(&mut self) {
        self.spawn();
        self.wait_until_serving();
    }

    fn spawn(&mut self) {
        let mut server = java("org.apache.zookeeper.server.quorum.QuorumPeerMain");
        server.arg(self.dir.path().join("zoo.cfg"));
        self.process = Some(Daemon::spawn(&mut server, &self.dir.path().join("log")));
    }

    fn wait_until_serving(&mut self) {
        let mut process = self.process.take().unwrap();
        process
            .wait_until("ZooKeeper serves", &self.dir.path().join("log"), || self.mode().is_some());
        self.process = Some(process);
    }

    /// `standalone`, `leader` or `follower`, while the server serves.
    pub fn mode(&self) -> Option<String> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).ok()?;
        stream.set_read_timeout(Some(Duration::from_secs(1))).ok()?;
        stream.write_all(b"srvr").ok()?;
        let mut report = String::new();
        stream.read_to_string(&mut report).ok()?;
        report.lines().find_map(|line| line.strip_prefix("Mode: ")).map(str::to_owned)
    }

    /// `kill -9`.
    pub fn stop(&mut self) {
        self.process = None;
    }

    pub fn signal(&self, which: Signal) {
        self.process.as_ref().unwrap().signal(which);
    }

    /// Runs one command of ZooKeeper's own shell, which must succeed.
    pub fn command(&self, words: &[&str]) -> String {
        let mut shell = java("org.apache.zookeeper.ZooKeeperMain");
        output(shell.args(["-server", &format!("127.0.0.1:{}", self.port)]).args(words))
    }
}

/// A JVM that is quick to start, and small.
fn java(class: &str) -> Command {
    let mut java = unprivileged("java");
    java.args(["-Xmx96m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]);
    java.args([
        "-Dzookeeper.jmx.log4j.disable=true",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    ]);
    java.args(["-cp", CLASS_PATH, class]);
    java
}

impl Store for ZooKeeper {
    fn start() -> Self {
        Self::start()
    }

    fn port(&self) -> u16 {
        self.port()
    }

    fn url_at(&self, port: u16) -> String {
        format!("zookeeper://127.0.0.1:{port}/ids")
    }

    /// ZooKeeper takes any password, and refuses another at the nodes that were made with this one.
    fn require_password(&self, file: &Path) -> (String, String) {
        let url =
            format!("zookeeper://app@127.0.0.1:{}?password_file={}", self.port, file.display());
        (url, "PASSWORD".into())
    }

    fn is_lease_write(request: &[u8]) -> bool {
        String::from_utf8_lossy(request).contains("holder")
    }

    fn stop(&mut self) {
        self.stop();
    }

    fn launch(&mut self) {
        self.launch();
    }

    fn pause(&self) {
        self.signal(Signal::SIGSTOP);
    }

    fn resume(&self) {
        self.signal(Signal::SIGCONT);
    }

    fn take_snapshot(&self) {
        Store::pause(self);
        shell(self, "rm -rf snapshot && cp -r data snapshot");
        Store::resume(self);
    }

    fn restart_from_snapshot(&mut self) {
        self.stop();
        shell(self, "rm -r data && cp -r snapshot data");
        self.launch();
    }

    fn restart_empty(&mut self) {
        self.stop();
        shell(self, "rm -r data && mkdir data");
        self.launch();
    }
}

fn shell(server: &ZooKeeper, script: &str) {
    output(
        unprivileged("sh").args(["-c", script]).current_dir(server.data_dir().parent().unwrap()),
    );
}
