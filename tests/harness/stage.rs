//! The private copy of PostgreSQL that `scripts/stage.sh` made.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use crate::process::{output, scratch_dir, unprivileged};

#[derive(Clone, Debug)]
pub struct Stage {
    root: PathBuf,
    bin: &'static str,
}

impl Stage {
    /// The PostgreSQL under test.
    pub fn current() -> Self {
        Self::named_by("SNOWFLAKE_STAGE")
    }

    pub fn named_by(variable: &str) -> Self {
        let root = std::env::var_os(variable);
        let root = root.unwrap_or_else(|| panic!("{variable} is unset: run this through make"));
        Self::at(root.into())
    }

    /// The same PostgreSQL with an earlier release, which the tier `update` puts there. Tests
    /// share it, so none may change its files.
    pub fn released(version: &str) -> Self {
        let root = Self::current().root.join(version);
        assert!(root.exists(), "{version} is not staged: only the tier update stages releases");
        Self::at(root)
    }

    /// The portable edition of a stage from [`Stage::released`].
    pub fn portable(&self) -> String {
        std::fs::read_to_string(self.root.join("portable.sql")).unwrap()
    }

    /// A stage that a test has made for itself.
    pub fn at(root: PathBuf) -> Self {
        Self { root, bin: "bin" }
    }

    /// The same PostgreSQL with none of the extension's files.
    pub fn without_extension(self) -> Self {
        Self { bin: "bare-bin", ..self }
    }

    pub fn bindir(&self) -> PathBuf {
        self.root.join(self.bin).canonicalize().unwrap()
    }

    /// The folder of the server's headers, which stay with the PostgreSQL that was copied.
    pub(crate) fn headers(&self) -> String {
        let folder =
            output(Command::new(self.bindir().join("pg_config")).arg("--includedir-server"));
        let copy = self.root.canonicalize().unwrap().join("with");
        folder.trim().trim_start_matches(copy.to_str().unwrap()).into()
    }

    /// Puts a new cluster at `data`. Unpacking one is ten times quicker than `initdb`.
    pub(crate) fn create_cluster(&self, data: &Path) {
        static CREATING: Mutex<()> = Mutex::new(());
        let archive = self.root.join("cluster.tar");
        let creating = CREATING.lock().unwrap();
        if !archive.exists() {
            let dir = scratch_dir();
            let mut initdb = unprivileged(self.bindir().join("initdb"));
            initdb.args([
                "-U",
                "postgres",
                "-A",
                "trust",
                "-E",
                "UTF8",
                "--no-locale",
                "--no-sync",
            ]);
            output(initdb.arg("--data-checksums").arg(dir.path().join("data")));
            let partial = tempfile::NamedTempFile::new_in(&self.root).unwrap();
            let mut tar = unprivileged("tar");
            tar.args(["--sparse", "-cf", "-", "-C"]).arg(dir.path().join("data")).arg(".");
            output(tar.stdout(partial.reopen().unwrap()));
            partial.persist(&archive).unwrap();
        }
        drop(creating);
        output(unprivileged("mkdir").arg("-m700").arg(data));
        let archive = std::fs::File::open(archive).unwrap();
        output(unprivileged("tar").args(["-xf", "-", "-C"]).arg(data).stdin(archive));
    }
}

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
