//! Child processes, their folders and ports, and waiting for them.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

pub use nix::sys::signal::Signal;
use nix::unistd::{Pid, Uid, User};
use tempfile::TempDir;

/// PostgreSQL will not run as root, so root's servers run as `nobody`.
fn server_account() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().expect("user nobody"))
}

/// A command that runs as the account which owns the scratch folders.
pub fn unprivileged(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir("/");
    for (name, _) in std::env::vars_os() {
        // PGHOST and its kin could point a tool at somebody's real cluster.
        if ["PG", "ETCD", "KUBE"].iter().any(|kin| name.to_string_lossy().starts_with(kin)) {
            command.env_remove(name);
        }
    }
    if let Some(user) = server_account() {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw()).env("HOME", "/nonexistent");
    }
    command
}

/// A private folder that [`unprivileged`] commands may write, removed when dropped.
pub fn scratch_dir() -> TempDir {
    let mut builder = tempfile::Builder::new();
    builder.prefix("snowflake-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let dir = builder.tempdir_in("/tmp").unwrap();
    if let Some(user) = server_account() {
        nix::unistd::chown(dir.path(), Some(user.uid), Some(user.gid)).unwrap();
    }
    dir
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {}\n{stdout}\n{stderr}", output.status);
    stdout
}

#[track_caller]
pub fn signal(pid: i32, signal: Signal) {
    nix::sys::signal::kill(Pid::from_raw(pid), signal).unwrap();
}

/// A loopback port that is free now, and below those the kernel gives to outgoing connections.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next =
        || std::process::id().wrapping_mul(997) % 20_000 + TAKEN.fetch_add(1, Ordering::Relaxed);
    (0..20_000)
        .map(|_| (10_000 + next() % 20_000) as u16)
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("a free port")
}

/// Polls until `done`. The limit is generous: it catches a hang, and measures nothing.
#[track_caller]
pub fn eventually(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !done() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
