//! A private PostgreSQL that starts with an earlier release, and gets today's files while it runs.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use harness::{Stage, output, repository, scratch_dir};
use tempfile::TempDir;

#[derive(Debug, PartialEq, Eq)]
pub enum Library {
    Released,
    Current,
}

pub struct Installation {
    dir: TempDir,
    released_inode: u64,
}

fn pg_config() -> String {
    std::env::var("PG_CONFIG").expect("PG_CONFIG is unset: run this through make")
}

impl Installation {
    pub fn of_release(version: &str) -> Self {
        let mut installation = Self { dir: scratch_dir(), released_inode: 0 };
        let script = repository().join("scripts/stage-released.sh");
        output(Command::new(script).arg(version).arg(pg_config()).arg(installation.root()));
        // The link keeps the file's number from being given to the new library.
        let kept = installation.dir.path().join("released.so");
        fs::hard_link(installation.library_file(), &kept).unwrap();
        installation.released_inode = fs::metadata(kept).unwrap().ino();
        installation
    }

    fn root(&self) -> PathBuf {
        self.dir.path().join("stage")
    }

    pub fn stage(&self) -> Stage {
        Stage::at(self.root())
    }

    fn library_file(&self) -> PathBuf {
        let pg_config = self.stage().bindir().join("pg_config");
        PathBuf::from(output(Command::new(pg_config).arg("--pkglibdir")).trim())
            .join("snowflake_id.so")
    }

    /// Runs `make install`, as the manual says to.
    pub fn install_current(&self) {
        let mut make = Command::new("make");
        make.current_dir(repository()).arg("install").arg(format!("PG_CONFIG={}", pg_config()));
        output(make.arg(format!("DESTDIR={}", self.root().join("with").display())));
    }

    pub fn copy_current_control_file(&self) {
        let pg_config = self.stage().bindir().join("pg_config");
        let share = PathBuf::from(output(Command::new(pg_config).arg("--sharedir")).trim());
        let name = "snowflake_id.control";
        fs::copy(repository().join(name), share.join("extension").join(name)).unwrap();
    }

    /// Which library the kernel says that a process has loaded.
    #[track_caller]
    pub fn library_of(&self, pid: i32) -> Library {
        let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
        let mut inodes: Vec<u64> = (maps.lines().filter(|line| line.contains("/snowflake_id.so")))
            .map(|line| line.split_whitespace().nth(4).unwrap().parse().unwrap())
            .collect();
        inodes.dedup();
        match inodes[..] {
            [inode] if inode == self.released_inode => Library::Released,
            [inode] if inode == fs::metadata(self.library_file()).unwrap().ino() => {
                Library::Current
            }
            _ => panic!("process {pid} has not loaded exactly one of the libraries: {inodes:?}"),
        }
    }
}
