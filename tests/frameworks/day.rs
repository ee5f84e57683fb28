//! A user's day with a framework, on an application that has the tables `orders` and `lines`.

use std::fs;
use std::os::unix::fs::symlink;

use harness::project::{FRAMEWORKS_PAGE, Project, clients, recommended_install};

/// Keys just above 2^53, which JavaScript rounds to their neighbours.
const ORDER: &str = "9007199254740993";
const LINE: &str = "9007199254740995";

/// The framework's shell commands for each job.
pub struct Day {
    /// Names the folder in `tests/clients/projects`, and the manual's blocks.
    pub framework: &'static str,
    /// The function that the recipe makes the keys' default.
    pub generator: &'static str,
    /// Installs the extension with `install.sql`, and creates the tables.
    pub migrate: &'static str,
    /// Adds an order with a line.
    pub seed: &'static str,
    /// Adds an order with two lines and prints the three keys, and then adds 500 orders at once.
    pub insert: &'static str,
    /// Prints the order with the key `$ID`, and its lines, as JSON.
    pub show: &'static str,
    /// Fails if the database differs from what the application declares.
    pub diff: &'static str,
    pub dump: &'static str,
    /// Loads the dump into a new database.
    pub load: &'static str,
    /// Leaves empty tables.
    pub reset: &'static str,
}

impl Day {
    /// The application with the manual's recipe in it. The extension is still in `public`.
    pub fn project(&self) -> Project {
        let project = Project::copy_of(self.framework);
        let modules = project.dir().join("node_modules");
        fs::remove_file(&modules).unwrap();
        symlink(clients().join("orms/node_modules"), modules).unwrap();
        project.write("install.sql", &recommended_install());
        project.follow(FRAMEWORKS_PAGE, &format!("{}_goes_through_a_day", self.framework));
        project
    }

    /// Does every job as the database's owner, who starts with an empty database.
    pub fn go_through(&self, project: &Project) {
        project.uninstall();
        recreate_database(project);
        project.shell(self.migrate);
        self.assert_empty_tables(project);
        project.shell(self.seed);
        assert_eq!(rows(project), "1|1");
        self.assert_inserts(project);
        assert!(self.json_is_exact(project));
        project.shell(self.diff);

        project.shell(self.dump);
        recreate_database(project);
        project.shell(self.load);
        self.assert_empty_tables(project);
        project.shell(self.diff);
        project.shell(self.seed);

        project.shell(self.reset);
        self.assert_empty_tables(project);
        self.assert_inserts(project);
    }

    /// Whether keys above 2^53 survive the way from the database to a JavaScript client.
    pub fn json_is_exact(&self, project: &Project) -> bool {
        project.connect().run(&format!(
            "INSERT INTO orders (id, customer) VALUES ({ORDER}, 'large') ON CONFLICT DO NOTHING;
             INSERT INTO lines (id, order_id) VALUES ({LINE}, {ORDER}) ON CONFLICT DO NOTHING"
        ));
        let received = project.shell(&format!(
            "export ID={ORDER}
             {} > order.json
             node --print 'JSON.stringify(require(\"./order.json\"))'",
            self.show
        ));
        let has = |key: &str| received.contains(key);
        let (exact, rounded) =
            (has(ORDER) && has(LINE), has("9007199254740992") || has("9007199254740996"));
        assert_ne!(exact, rounded, "{received}");
        exact
    }

    fn assert_inserts(&self, project: &Project) {
        project.connect().run("TRUNCATE orders, lines");
        let keys = project.shell(self.insert);
        let stored = "SELECT order_id || ' ' || string_agg(id::text, ' ' ORDER BY id)
                      FROM lines GROUP BY order_id";
        assert_eq!(keys.trim(), project.connect().text(stored));
        project.assert_snowflake_keys("orders", "twitter", 501);
        project.assert_snowflake_keys("lines", "twitter", 2);
    }

    fn assert_empty_tables(&self, project: &Project) {
        assert_eq!(rows(project), "0|0");
        let defaults = "SELECT DISTINCT data_type, column_default FROM information_schema.columns
                        WHERE table_name IN ('orders', 'lines') AND column_name = 'id'";
        assert_eq!(project.connect().text(defaults), format!("bigint|ids.{}()", self.generator));
    }
}

fn rows(project: &Project) -> String {
    project.connect().text("SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM lines)")
}

fn recreate_database(project: &Project) {
    let mut conn = project.server.connect();
    conn.run("DROP DATABASE shop (FORCE)");
    conn.run("CREATE DATABASE shop OWNER app");
}

/// Runs a command that must fail, and must print `words`.
#[track_caller]
pub fn assert_fails(project: &Project, command: &str, words: &str) {
    let printed = project.shell(&format!("! ({command}) 2>&1"));
    assert!(printed.contains(words), "{command} did not print {words}:\n{printed}");
}
