//! Throwaway etcd servers, on their own or as a cluster.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::certificates::{Certificates, write_file};
use crate::daemon::Daemon;
use crate::page::blocks_run_by;
use crate::process::{Signal, free_port, output, scratch_dir, unprivileged};
use crate::store::Store;

pub struct Etcd {
    process: Option<Daemon>,
    dir: TempDir,
    port: u16,
    /// The flags that say which member of which cluster this is.
    membership: Vec<String>,
    /// The flags for TLS, of the server and of `etcdctl`.
    tls: Option<[Vec<String>; 2]>,
}

impl Etcd {
    /// Takes only TLS, and only from clients with a certificate.
    pub fn start_with_tls(files: &Certificates) -> Self {
        let flag = |flag: &str, file: &str| format!("--{flag}={}", files.path(file));
        let server = vec![
            flag("cert-file", "server"),
            flag("key-file", "server.key"),
            flag("trusted-ca-file", "authority"),
            "--client-cert-auth".into(),
        ];
        let client =
            vec![flag("cacert", "authority"), flag("cert", "client"), flag("key", "client.key")];
        let [mut etcd] = Self::create();
        etcd.tls = Some([server, client]);
        etcd.launch();
        etcd
    }

    pub fn start_cluster() -> [Self; 3] {
        let mut cluster = Self::create();
        cluster.iter_mut().for_each(Self::spawn);
        cluster.iter_mut().for_each(Self::wait_until_serving);
        cluster
    }

    fn create<const N: usize>() -> [Self; N] {
        let peers = [(); N].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let members: Vec<_> = (0..N).map(|n| format!("m{n}={}", peers[n])).collect();
        std::array::from_fn(|n| {
            let membership = vec![
                format!("--name=m{n}"),
                format!("--initial-cluster={}", members.join(",")),
                format!("--initial-advertise-peer-urls={}", peers[n]),
            ];
            Self { process: None, dir: scratch_dir(), port: free_port(), membership, tls: None }
        })
    }

    pub fn endpoint(&self) -> String {
        format!("{}://127.0.0.1:{}", if self.tls.is_some() { "https" } else { "http" }, self.port)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn spawn(&mut self) {
        let mut server = unprivileged("etcd");
        server.args(&self.membership).arg("--data-dir").arg(self.file("data"));
        server.arg(self.membership[2].replace("initial-advertise", "listen"));
        server.args(["--listen-client-urls", &self.endpoint()]);
        server.args(["--advertise-client-urls", &self.endpoint()]);
        // A login would otherwise take a tenth of a second, and a start a whole one.
        server.args(["--bcrypt-cost=4", "--heartbeat-interval=50", "--election-timeout=500"]);
        server.args(self.tls.iter().flat_map(|[server, _]| server));
        self.process = Some(Daemon::spawn(&mut server, &self.file("log")));
    }

    fn wait_until_serving(&mut self) {
        let mut process = self.process.take().unwrap();
        process.wait_until("etcd serves", &self.file("log"), || {
            self.etcdctl().args(["endpoint", "health"]).output().unwrap().status.success()
        });
        self.process = Some(process);
    }

    fn etcdctl(&self) -> Command {
        let mut etcdctl = unprivileged("etcdctl");
        etcdctl.env("ETCDCTL_API", "3").args(["--endpoints", &self.endpoint()]);
        etcdctl.args(self.tls.iter().flat_map(|[_, client]| client));
        etcdctl
    }

    /// Runs `etcdctl` with the words of `line`, which must succeed.
    #[track_caller]
    pub fn command(&self, line: &str) -> String {
        output(self.etcdctl().args(line.split_whitespace()))
    }

    /// As the user root, whom [`Store::require_password`] has made.
    pub fn change_password(&self, user: &str, password: &str) {
        write_file(&self.file("input"), &format!("{password}\n"));
        let mut change = self.etcdctl();
        change.args(["--user=root:root", "user", "passwd", "--interactive=false", user]);
        output(change.stdin(fs::File::open(self.file("input")).unwrap()));
    }

    pub fn is_leader(&self) -> bool {
        self.command("endpoint status").split(", ").nth(4) == Some("true")
    }

    /// Copies the stopped server's files, for [`Self::restart_from_files`].
    pub fn copy_files(&self) {
        output(unprivileged("cp").arg("-r").arg(self.file("data")).arg(self.file("copy")));
    }

    pub fn restart_from_files(&mut self) {
        self.wipe();
        fs::rename(self.file("copy"), self.file("data")).unwrap();
        self.launch();
    }

    fn wipe(&mut self) {
        self.stop();
        fs::remove_dir_all(self.file("data")).unwrap();
    }
}

impl Store for Etcd {
    fn start() -> Self {
        let [mut etcd] = Self::create();
        etcd.launch();
        etcd
    }

    fn port(&self) -> u16 {
        self.port
    }

    fn url_at(&self, port: u16) -> String {
        format!("etcd://127.0.0.1:{port}")
    }

    fn require_password(&self, file: &Path) -> (String, String) {
        for line in blocks_run_by("docs/clusters.md", "require_password")[0].lines() {
            self.command(line.strip_prefix("etcdctl").unwrap());
        }
        for line in ["user add root:root", "user grant-role root root", "auth enable"] {
            self.command(line);
        }
        let url =
            format!("etcd://snowflake@127.0.0.1:{}?password_file={}", self.port, file.display());
        (url, "PASSWORD".into())
    }

    fn is_lease_write(request: &[u8]) -> bool {
        String::from_utf8_lossy(request).contains("request_put")
    }

    fn stop(&mut self) {
        self.process = None;
    }

    fn launch(&mut self) {
        self.spawn();
        self.wait_until_serving();
    }

    fn pause(&self) {
        self.process.as_ref().unwrap().signal(Signal::SIGSTOP);
    }

    fn resume(&self) {
        self.process.as_ref().unwrap().signal(Signal::SIGCONT);
    }

    fn take_snapshot(&self) {
        self.command(&format!("snapshot save {}", self.file("snapshot").display()));
    }

    /// The restored cluster has the ID of the old one, which is the harder case to notice.
    fn restart_from_snapshot(&mut self) {
        self.wipe();
        // From etcd 3.6 on, only this other program restores.
        let has_etcdutl = unprivileged("etcdutl").arg("version").output().is_ok();
        let mut restore = if has_etcdutl { unprivileged("etcdutl") } else { self.etcdctl() };
        restore.args(["snapshot", "restore"]).arg(self.file("snapshot")).args(&self.membership);
        output(restore.arg("--data-dir").arg(self.file("data")));
        self.launch();
    }

    fn restart_empty(&mut self) {
        self.wipe();
        self.launch();
    }
}
