//! A throwaway application that follows a page of the manual, as its reader would.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Config, Conn, Server, blocks_of, blocks_run_by, output, repository, scratch_dir};
use tempfile::TempDir;

/// A folder, and a database `shop` that belongs to the ordinary role `app`.
pub struct Project {
    pub server: Server,
    dir: TempDir,
}

pub const FRAMEWORKS_PAGE: &str = "docs/frameworks.md";
/// Marks the line of a project's file that an excerpt from the manual replaces.
const GAP: &str = "The manual's lines go here.";

/// The statements with which the manual installs the extension in the schema `ids`.
pub fn recommended_install() -> String {
    blocks_run_by(FRAMEWORKS_PAGE, "install_in_own_schema").concat()
}

/// The file that a line names, if the line is a comment of one word.
fn file_named_by(line: &str) -> Option<&str> {
    let file = ["# ", "// ", "; "].iter().find_map(|comment| line.strip_prefix(comment))?;
    (!file.contains(' ')).then_some(file)
}

pub fn clients() -> PathBuf {
    repository().join("tests/clients")
}

impl Project {
    pub fn empty() -> Self {
        let server = Config::default().tcp().set("log_statement", "mod").start();
        server.connect_with("dbname=template1").run("CREATE EXTENSION snowflake_id");
        server.connect().run("CREATE ROLE app LOGIN CREATEDB");
        server.connect_with("user=app").run("CREATE DATABASE shop");

        let project = Self { server, dir: scratch_dir() };
        symlink(clients().join("node_modules"), project.dir().join("node_modules")).unwrap();
        project.write("package.json", r#"{ "type": "module" }"#);
        project
    }

    /// Starts from a folder of `tests/clients/projects`: what a reader has before the recipe.
    pub fn copy_of(name: &str) -> Self {
        let project = Self::empty();
        let files = clients().join("projects").join(name).join(".");
        output(Command::new("cp").arg("-R").arg(files).arg(project.dir()));
        project
    }

    /// Takes the extension out of `shop`, and out of the databases that are created later.
    pub fn uninstall(&self) {
        for database in ["dbname=template1", "dbname=shop"] {
            self.server.connect_with(database).run("DROP EXTENSION IF EXISTS snowflake_id CASCADE");
        }
    }

    /// Moves the extension from `public` to where the manual recommends.
    pub fn install_in_own_schema(self) -> Self {
        self.uninstall();
        for database in ["dbname=template1", "dbname=shop"] {
            self.server.connect_with(database).run(&recommended_install());
        }
        self
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn connect(&self) -> Conn {
        self.server.connect_with("user=app dbname=shop")
    }

    pub fn admin(&self) -> Conn {
        self.server.connect_with("dbname=shop")
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.dir().join(file)).unwrap()
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.dir().join(file);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o644)).unwrap();
    }

    /// Replaces text that a file must have.
    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "{file} lacks {old}");
        self.write(file, &text.replace(old, new));
    }

    /// Saves a block, each part of which starts with a comment that names its file.
    pub fn save(&self, code: &str) {
        let mut parts: Vec<(&str, Vec<&str>)> = Vec::new();
        for line in code.lines() {
            match file_named_by(line) {
                Some(file) => parts.push((file, Vec::new())),
                None => parts.last_mut().expect("a file's name").1.push(line),
            }
        }
        parts.iter().for_each(|(file, lines)| self.fill(file, lines));
    }

    /// Puts the lines into the file's gaps, or makes them the whole file if it has none.
    fn fill(&self, file: &str, lines: &[&str]) {
        let old = fs::read_to_string(self.dir().join(file)).ok().filter(|old| old.contains(GAP));
        let mut text = String::new();
        for line in old.as_deref().unwrap_or(GAP).lines() {
            if line.contains(GAP) {
                let indent = &line[..line.len() - line.trim_start().len()];
                text.extend(lines.iter().flat_map(|line| [indent, line, "\n"]));
            } else {
                text.extend([line, "\n"]);
            }
        }
        self.write(file, &text);
    }

    /// Runs commands that must succeed, with the pinned clients, and returns what they printed.
    #[track_caller]
    pub fn shell(&self, commands: &str) -> String {
        let (venv, port) = (clients().join(".venv/bin"), self.server.port());
        let mut bash = Command::new("bash");
        bash.args(["-euc", commands]).current_dir(self.dir()).env_clear();
        bash.env("PATH", format!("{}:{}", venv.display(), std::env::var("PATH").unwrap()));
        bash.env("HOME", self.dir()).env("PYTHONDONTWRITEBYTECODE", "1");
        bash.env("npm_config_offline", "true").env("npm_config_update_notifier", "false");
        bash.env("PGHOST", "127.0.0.1").env("PGPORT", port.to_string()).env("PGUSER", "app");
        output(bash.env("DATABASE_URL", format!("postgresql://app@127.0.0.1:{port}/shop")))
    }

    /// Goes through the blocks marked `<!-- run by: TEST -->` in order. It runs `sql` and `sh`,
    /// compares `text` with what the last commands printed, and saves the rest as files.
    pub fn follow(&self, page: &str, test: &str) {
        let mut blocks = blocks_of(page);
        blocks.retain(|block| block.note == format!("run by: {test}"));
        assert!(!blocks.is_empty(), "{page} has no block for {test}");
        let mut printed = String::new();
        for block in blocks {
            match block.language.as_str() {
                "sql" if block.code.contains("CREATE EXTENSION") => self.admin().run(&block.code),
                "sql" => self.connect().run(&block.code),
                "sh" => printed = self.shell(&block.code),
                "text" => assert_eq!(printed, block.code),
                _ => self.save(&block.code),
            }
        }
    }

    /// How many statements that start with `start` the server has run.
    pub fn statements(&self, start: &str) -> usize {
        self.server.log().matches(&format!(": {start}")).count()
    }

    /// Asserts that `table` has `rows` keys, which this server drew in `layout` just now.
    #[track_caller]
    pub fn assert_snowflake_keys(&self, table: &str, layout: &str, rows: i64) {
        let mut conn = self.connect();
        conn.run("SET search_path = public, ids");
        let drawn: i64 = conn.one(&format!(
            "SELECT count(*) FROM {table}, snowflake_decode(id, '{layout}') AS parts
             WHERE worker_id = 1 AND parts.created_at
                 BETWEEN pg_postmaster_start_time() AND now() + interval '1 s'"
        ));
        assert_eq!(drawn, rows, "keys of {table}");
    }
}
