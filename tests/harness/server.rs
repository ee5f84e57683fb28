//! One throwaway PostgreSQL server: starting, stopping, configuring and copying it.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::Write as _;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use postgres::NoTls;
use tempfile::TempDir;

use crate::conn::Conn;
use crate::process::{Signal, eventually, free_port, output, scratch_dir, signal, unprivileged};
use crate::stage::Stage;

/// How to start a server. By default: worker ID 1, nothing preloaded, only a private socket.
#[derive(Clone)]
pub struct Config {
    stage: Stage,
    settings: Vec<(String, String)>,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    clock: Option<String>,
    create_extension: bool,
    is_disk_watched: bool,
}

impl Default for Config {
    fn default() -> Self {
        let (settings, arguments, variables) = Default::default();
        Self {
            stage: Stage::current(),
            settings,
            arguments,
            variables,
            clock: None,
            create_extension: true,
            is_disk_watched: false,
        }
        .set("listen_addresses", "")
        .set("timezone", "UTC")
        .set("shared_buffers", "32MB")
        .set("autovacuum", "off")
        // Killing a process loses what it had not written, with or without fsync.
        .set("fsync", "off")
        .set("snowflake_id.worker_id", "1")
    }
}

impl Config {
    pub fn set(self, name: &str, value: &str) -> Self {
        let mut config = self.unset(name);
        config.settings.push((name.into(), value.into()));
        config
    }

    pub fn unset(mut self, name: &str) -> Self {
        self.settings.retain(|(other, _)| other != name);
        self
    }

    /// Adds to the postmaster's command line.
    pub fn argument(mut self, argument: &str) -> Self {
        self.arguments.push(argument.into());
        self
    }

    /// Adds to the postmaster's environment.
    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn preload(self) -> Self {
        self.set("shared_preload_libraries", "snowflake_id")
    }

    /// Also listens on 127.0.0.1.
    pub fn tcp(self) -> Self {
        self.set("listen_addresses", "127.0.0.1")
    }

    /// Runs under libfaketime. See [`Server::move_clock`] for `clock`.
    pub fn clock(self, clock: &str) -> Self {
        Self { clock: Some(clock.into()), ..self }
    }

    /// Runs with `disk.c` in place of the disk. It cannot be combined with [`Config::clock`].
    pub fn watched_disk(self) -> Self {
        Self { is_disk_watched: true, ..self }
    }

    pub fn stage(self, stage: Stage) -> Self {
        Self { stage, ..self }
    }

    /// Does not run `CREATE EXTENSION`.
    pub fn empty(self) -> Self {
        Self { create_extension: false, ..self }
    }

    /// A new cluster that is not running.
    pub fn create(self) -> Server {
        let server = Server::unborn(self);
        server.config.stage.create_cluster(&server.data_dir());
        server.write_settings();
        server
    }

    /// A new, running cluster with the extension in its `postgres` database.
    pub fn start(self) -> Server {
        let mut server = self.create();
        server.launch();
        if server.config.create_extension {
            server.connect().run("CREATE EXTENSION snowflake_id");
        }
        server
    }

    /// A running copy of `source`, as a primary of its own.
    pub fn start_clone_of(self, source: &Server) -> Server {
        self.start_from_backup(source, &[])
    }

    /// A standby that streams from `primary`.
    pub fn start_standby_of(self, primary: &Server) -> Server {
        self.start_from_backup(primary, &["--write-recovery-conf"])
    }

    fn start_from_backup(self, source: &Server, options: &[&str]) -> Server {
        let mut server = Server::unborn(self);
        let mut backup = source.tool("pg_basebackup");
        output(backup.args(["-c", "fast", "--no-sync", "-D"]).arg(server.data_dir()).args(options));
        server.write_settings();
        server.launch();
        server
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Stop {
    Fast,
    Immediate,
    /// `kill -9` of the postmaster.
    Kill,
}

pub struct Server {
    config: Config,
    dir: TempDir,
    port: u16,
    postmaster: Option<Child>,
}

impl Server {
    pub fn start() -> Self {
        Config::default().start()
    }

    fn unborn(config: Config) -> Self {
        let server = Self { config, dir: scratch_dir(), port: free_port(), postmaster: None };
        if let Some(clock) = &server.config.clock {
            server.move_clock(clock);
        }
        server
    }

    fn write_settings(&self) {
        let mut text = format!("port = {}\n", self.port);
        writeln!(text, "unix_socket_directories = '{}'", self.dir().display()).unwrap();
        for (name, value) in &self.config.settings {
            writeln!(text, "{name} = '{}'", value.replace('\'', "''")).unwrap();
        }
        let mut file = File::create(self.data_dir().join("postgresql.conf")).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    /// Holds the socket, the log and the data directory. Tests may add files.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir().join("data")
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn pid(&self) -> i32 {
        self.postmaster.as_ref().expect("a running server").id() as i32
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir().join("log")).unwrap_or_default()).into_owned()
    }

    /// Starts the stopped server and waits until it takes connections.
    pub fn launch(&mut self) {
        // After a kill, the old backends hold the shared memory for a moment, and a start fails.
        eventually("the server starts", || {
            self.postmaster = Some(self.postmaster_command().spawn().unwrap());
            let mut exited = false;
            eventually("the server answers or exits", || {
                exited = self.postmaster.as_mut().unwrap().try_wait().unwrap().is_some();
                exited || self.try_connect("").is_ok()
            });
            if exited {
                self.postmaster = None;
                assert!(self.log().contains("is still in use"), "the server did not start");
            }
            !exited
        });
    }

    fn postmaster_command(&self) -> Command {
        let log = File::options().create(true).append(true).open(self.dir().join("log")).unwrap();
        let mut postgres = unprivileged(self.config.stage.bindir().join("postgres"));
        postgres.arg("-D").arg(self.data_dir()).args(&self.config.arguments);
        postgres.stdout(log.try_clone().unwrap()).stderr(log).env("TZ", "UTC").env("LC_ALL", "C");
        postgres.env_remove("RUST_BACKTRACE").envs(self.config.variables.clone());
        if self.config.is_disk_watched {
            postgres.env("LD_PRELOAD", self.compile("tests/harness/disk.c", &[]));
        }
        if self.config.clock.is_some() {
            remove_stale_faketime_files(&self.data_dir());
            // The loader expands $LIB to the architecture's library folder.
            postgres.env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketime.so.1");
            postgres.env("FAKETIME_TIMESTAMP_FILE", self.dir().join("clock"));
            for flag in ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"] {
                postgres.env(flag, "1");
            }
        }
        postgres
    }

    /// Makes a shared library that this server can load, from a C file in the repository.
    fn compile(&self, source: &str, options: &[&str]) -> PathBuf {
        let source = crate::stage::repository().join(source);
        let library = self.dir().join(source.file_name().unwrap()).with_extension("so");
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-shared", "-fPIC", "-Wall", "-Werror"]).args(options);
        output(cc.arg("-o").arg(&library).arg(source));
        library
    }

    /// The same for a C file that is written against PostgreSQL's headers.
    pub fn compile_extension(&self, source: &str) -> PathBuf {
        let headers = self.config.stage.headers();
        let fallback = crate::stage::repository().join("scripts/include");
        self.compile(source, &["-isystem", &headers, "-idirafter", fallback.to_str().unwrap()])
    }

    pub fn stop(&mut self, how: Stop) {
        let how = match how {
            Stop::Fast => Signal::SIGINT,
            Stop::Immediate => Signal::SIGQUIT,
            Stop::Kill => Signal::SIGKILL,
        };
        signal(self.pid(), how);
        let postmaster = self.postmaster.as_mut().unwrap();
        eventually("the server stops", || postmaster.try_wait().unwrap().is_some());
        self.postmaster = None;
    }

    pub fn restart(&mut self, how: Stop) {
        self.stop(how);
        self.launch();
    }

    /// Runs `crash`, which must bring down one of the server's processes, and waits for recovery.
    pub fn recover_from(&self, crash: impl FnOnce()) {
        let restarts = || self.log().matches("reinitializing").count();
        let before = restarts();
        crash();
        eventually("the server recovers", || restarts() > before && self.try_connect("").is_ok());
    }

    /// Sets the wall clock of a server started with [`Config::clock`]: `+0`, `-0.005` (seconds),
    /// `-1h`, `+10y`, or a frozen `2027-01-01 00:00:00`.
    pub fn move_clock(&self, clock: &str) {
        assert!(self.config.clock.is_some(), "the server was started on the real clock");
        // By rename, as a half-written file would silently give the real time.
        let next = self.dir().join("clock.next");
        fs::write(&next, clock).unwrap();
        fs::set_permissions(&next, std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();
        fs::rename(next, self.dir().join("clock")).unwrap();
    }

    /// Shows that the server's clock is where a test has put it.
    #[track_caller]
    pub fn assert_clock_off_by(&self, offset_ms: i64) {
        let real_ms = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        let mut conn = self.connect();
        let (before, clock, after) = (real_ms(), conn.clock_ms(), real_ms());
        assert!(
            (before - 1..=after + 1).contains(&(clock - offset_ms)),
            "off by {}",
            clock - after
        );
    }

    /// `ALTER SYSTEM SET`, and a reload that every connection sees at its next statement.
    pub fn set(&self, name: &str, value: &str) {
        self.alter_system(&format!("SET {name} = '{}'", value.replace('\'', "''")));
    }

    pub fn reset(&self, name: &str) {
        self.alter_system(&format!("RESET {name}"));
    }

    fn alter_system(&self, change: &str) {
        let mut conn = self.connect();
        conn.run("LOAD 'snowflake_id'");
        conn.run(&format!("ALTER SYSTEM {change}"));
        self.reload();
    }

    pub fn reload(&self) {
        let reloads = || self.log().matches("received SIGHUP").count();
        let before = reloads();
        signal(self.pid(), Signal::SIGHUP);
        eventually("the server reloads", || reloads() > before);
        // The postmaster takes a connection only after it has signalled every child.
        self.connect();
    }

    /// Waits until this standby has replayed all that `primary` has flushed.
    pub fn catch_up_with(&self, primary: &Server) {
        let lsn = primary.connect().text("SELECT pg_current_wal_flush_lsn()");
        let mut conn = self.connect();
        let replayed = format!("SELECT pg_last_wal_replay_lsn() >= '{lsn}'");
        eventually("the standby catches up", || conn.one(&replayed));
    }

    pub fn promote(&self) {
        let mut conn = self.connect();
        conn.run("SELECT pg_promote(wait => false)");
        eventually("the standby is promoted", || conn.one("SELECT NOT pg_is_in_recovery()"));
    }

    /// A libpq connection string for the superuser and the `postgres` database.
    pub fn conninfo(&self) -> String {
        format!("host={} port={} user=postgres dbname=postgres", self.dir().display(), self.port)
    }

    /// `overrides` is part of a connection string, such as `user=app dbname=shop`.
    pub fn try_connect(&self, overrides: &str) -> Result<Conn, postgres::Error> {
        let client = postgres::Client::connect(&format!("{} {overrides}", self.conninfo()), NoTls)?;
        Ok(Conn { client })
    }

    #[track_caller]
    pub fn connect_with(&self, overrides: &str) -> Conn {
        self.try_connect(overrides).unwrap()
    }

    #[track_caller]
    pub fn connect(&self) -> Conn {
        self.connect_with("")
    }

    /// Creates a database with the extension in it, and connects to it.
    pub fn create_database(&self, name: &str) -> Conn {
        self.connect().run(&format!("CREATE DATABASE {name}"));
        let mut conn = self.connect_with(&format!("dbname={name}"));
        conn.run("CREATE EXTENSION snowflake_id");
        conn
    }

    /// One of PostgreSQL's programs, aimed at this server.
    pub fn tool(&self, name: &str) -> Command {
        let mut tool = unprivileged(self.config.stage.bindir().join(name));
        tool.current_dir(self.dir()).env("PGHOST", self.dir()).env("PGPORT", self.port.to_string());
        tool.env("PGUSER", "postgres").env("PGDATABASE", "postgres");
        tool
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(mut postmaster) = self.postmaster.take() {
            signal(postmaster.id() as i32, Signal::SIGQUIT);
            postmaster.wait().unwrap();
        }
        let log = self.log();
        if std::thread::panicking() {
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(40)..].join("\n");
            eprintln!("--- end of the log of the server on port {} ---\n{tail}", self.port);
        } else {
            for crash in ["Segmentation fault", "TRAP:", "panicked at"] {
                assert!(!log.contains(crash), "the server's log shows a crash:\n{log}");
            }
            // PostgreSQL aborts on purpose when a test keeps it from writing its log.
            let (aborts, on_purpose) =
                (log.matches("signal 6"), log.matches("PANIC:  could not write"));
            assert!(
                aborts.count() <= on_purpose.count(),
                "the server's log shows an abort:\n{log}"
            );
        }
    }
}

/// libfaketime names two files after each program's process ID, and a killed program leaves them behind. A
/// later program that gets the same ID then fails to start. Only files of the owner of `ours` are removed.
fn remove_stale_faketime_files(ours: &Path) {
    let owner = |path: &Path| fs::metadata(path).ok().map(|about| about.uid());
    for path in fs::read_dir("/dev/shm").unwrap().flatten().map(|entry| entry.path()) {
        let Some((kind, pid)) = path.to_str().and_then(|name| name.rsplit_once('_')) else {
            continue;
        };
        let is_stale = kind.contains("faketime_") && !Path::new("/proc").join(pid).exists();
        if is_stale && owner(&path) == owner(ours) {
            // Another test may be removing it too.
            let _ = fs::remove_file(&path);
        }
    }
}
