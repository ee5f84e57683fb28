//! A throwaway Kubernetes API server, with an etcd, certificates and tokens of its own.
//!
//! Its namespace `shop` has the service account of `packaging/kubernetes-rbac.yaml`, and no more.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::certificates::{Certificates, write_file};
use crate::daemon::Daemon;
use crate::etcd::Etcd;
use crate::process::{Signal, eventually, free_port, output, scratch_dir, unprivileged};
use crate::stage::repository;
use crate::store::Store;

const ADMIN_TOKEN: &str = "throwaway-admin";

pub struct Kubernetes {
    process: Option<Daemon>,
    etcd: Etcd,
    certificates: Certificates,
    programs: PathBuf,
    dir: TempDir,
    port: u16,
}

impl Kubernetes {
    fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The options of a URL that name this server's authority and the service account's token.
    pub fn url_options(&self) -> String {
        self.options_with(&self.file("token"))
    }

    fn options_with(&self, token: &Path) -> String {
        format!("token_file={}&cacert={}", token.display(), self.certificates.path("authority"))
    }

    fn admin(&self) -> Command {
        let mut kubectl = unprivileged(self.programs.join("kubectl"));
        kubectl.args(["--kubeconfig=/dev/null", "--namespace=shop", "--token", ADMIN_TOKEN]);
        kubectl.arg(format!("--server=https://127.0.0.1:{}", self.port));
        kubectl.args(["--certificate-authority", &self.certificates.path("authority")]);
        kubectl.arg("--cache-dir").arg(self.file("cache"));
        kubectl
    }

    /// Runs `kubectl` as an administrator, with the words of `line`. It must succeed.
    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        output(self.admin().args(line.split_whitespace()))
    }

    /// Runs `kubectl VERB -f` on a manifest.
    #[track_caller]
    pub fn submit(&self, verb: &str, manifest: &str) {
        write_file(&self.file("manifest"), manifest);
        let manifest = File::open(self.file("manifest")).unwrap();
        output(self.admin().args([verb, "--validate=false", "-f", "-"]).stdin(manifest));
    }

    pub fn shipped_rbac() -> String {
        fs::read_to_string(repository().join("packaging/kubernetes-rbac.yaml")).unwrap()
    }

    /// Puts a new token in the place of the old one, as the kubelet does.
    pub fn renew_token(&self) {
        self.use_account("snowflake-id");
    }

    /// Makes the token one of this service account's.
    pub fn use_account(&self, name: &str) {
        write_file(
            &self.file("token"),
            &self.kubectl(&format!("create token {name} --duration=24h")),
        );
    }

    fn furnish(&self) {
        self.kubectl("create namespace shop");
        self.submit("create", &Self::shipped_rbac());
        self.renew_token();
        eventually("the role is in force", || {
            let ask = "auth can-i update leases --as=system:serviceaccount:shop:snowflake-id";
            self.admin().args(ask.split(' ')).output().unwrap().status.success()
        });
    }
}

impl Store for Kubernetes {
    fn start() -> Self {
        let programs = output(&mut Command::new(repository().join("scripts/kubernetes.sh")));
        let mut server = Self {
            process: None,
            etcd: Etcd::start(),
            certificates: Certificates::issue(),
            programs: programs.trim().into(),
            dir: scratch_dir(),
            port: free_port(),
        };
        write_file(&server.file("users"), &format!("{ADMIN_TOKEN},admin,admin,system:masters\n"));
        server.launch();
        server.furnish();
        server
    }

    fn port(&self) -> u16 {
        self.port
    }

    fn url_at(&self, port: u16) -> String {
        format!("kubernetes://127.0.0.1:{port}/shop?{}", self.url_options())
    }

    fn require_password(&self, file: &Path) -> (String, String) {
        let url = format!("kubernetes://127.0.0.1:{}/shop?{}", self.port, self.options_with(file));
        (url, fs::read_to_string(self.file("token")).unwrap().trim().into())
    }

    /// It is encrypted, but a write is longer than any read.
    fn is_lease_write(request: &[u8]) -> bool {
        request.len() > 1150
    }

    fn stop(&mut self) {
        self.process = None;
    }

    fn launch(&mut self) {
        let file = |flag: &str, name| format!("--{flag}={}", self.certificates.path(name));
        let mut server = unprivileged(self.programs.join("kube-apiserver"));
        server.args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"]);
        server.arg(format!("--secure-port={}", self.port));
        server.arg(format!("--etcd-servers={}", self.etcd.endpoint()));
        server.args([file("tls-cert-file", "server"), file("tls-private-key-file", "server.key")]);
        server.arg(file("service-account-key-file", "client"));
        server.arg(file("service-account-signing-key-file", "client.key"));
        server.args(["--service-account-issuer=tests", "--authorization-mode=RBAC"]);
        server.args(["--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"]);
        server.arg("--token-auth-file").arg(self.file("users"));
        // It starts in less time if it collects garbage less often.
        server.env("GOGC", "400");
        let mut process = Daemon::spawn(&mut server, &self.file("log"));
        process.wait_until("Kubernetes serves", &self.file("log"), || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            self.admin().args(["get", "--raw=/readyz"]).output().unwrap().status.success()
        });
        self.process = Some(process);
    }

    fn pause(&self) {
        self.process.as_ref().unwrap().signal(Signal::SIGSTOP);
    }

    fn resume(&self) {
        self.process.as_ref().unwrap().signal(Signal::SIGCONT);
    }

    fn take_snapshot(&self) {
        self.etcd.take_snapshot();
        fs::copy(self.file("token"), self.file("token-of-snapshot")).unwrap();
    }

    fn restart_from_snapshot(&mut self) {
        self.stop();
        self.etcd.restart_from_snapshot();
        write_file(
            &self.file("token"),
            &fs::read_to_string(self.file("token-of-snapshot")).unwrap(),
        );
        self.launch();
    }

    fn restart_empty(&mut self) {
        self.stop();
        self.etcd.restart_empty();
        self.launch();
        self.furnish();
    }

    fn lose_everything(&mut self) {
        self.kubectl("delete --raw=/apis/coordination.k8s.io/v1/namespaces/shop/leases");
    }
}
