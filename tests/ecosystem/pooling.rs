//! What docs/frameworks.md says of PgBouncer in transaction mode.

use std::collections::HashSet;
use std::process::{Child, Stdio};
use std::thread;

use harness::{Conn, blocks_run_by, eventually, free_port, unprivileged};
use postgres::{Client, NoTls};

use harness::project::{FRAMEWORKS_PAGE as PAGE, Project};

/// PgBouncer with two server connections, in front of a database with the table `orders`.
struct Pool {
    project: Project,
    pgbouncer: Child,
    url: String,
}

impl Pool {
    fn start(generator: &str) -> Self {
        let (project, port) = (Project::copy_of("pooling").install_in_own_schema(), free_port());
        let table =
            format!("CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT ids.{generator}())");
        project.connect().run(&table);
        project.edit("pgbouncer.ini", "port=5432", &format!("port={}", project.server.port()));
        project.edit("pgbouncer.ini", "port = 6432", &format!("port = {port}"));
        project.write("userlist.txt", "\"app\" \"test\"\n");
        let mut command = unprivileged("/usr/sbin/pgbouncer");
        command.arg("pgbouncer.ini").current_dir(project.dir()).stderr(Stdio::null());
        let pgbouncer = command.spawn().expect("Debian's pgbouncer");
        let url = format!("postgresql://app:test@127.0.0.1:{port}/shop");
        let pool = Self { project, pgbouncer, url };
        eventually("PgBouncer answers", || Client::connect(&pool.url, NoTls).is_ok());
        pool
    }

    /// Use `text` and `run` on it: the other methods prepare statements.
    fn connect(&self) -> Conn {
        Conn { client: Client::connect(&self.url, NoTls).unwrap() }
    }

    fn insert(&self, client: &mut Conn) -> i64 {
        client.text("INSERT INTO orders DEFAULT VALUES RETURNING id").parse().unwrap()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.pgbouncer.kill().unwrap();
        self.pgbouncer.wait().unwrap();
    }
}

#[test]
fn pgbouncer_clients_share_connections_and_get_unique_ordered_ids() {
    let pool = Pool::start("snowflake_id");
    let mut clients: Vec<_> = (0..8).map(|_| pool.connect()).collect();

    // While one client holds a connection, the other is moved off the one it had.
    let backend = |client: &mut Conn| client.text("SELECT pg_backend_pid()");
    let (first_backend, first_id) = (backend(&mut clients[0]), pool.insert(&mut clients[0]));
    clients[1].run("BEGIN");
    assert_eq!(backend(&mut clients[1]), first_backend);
    assert_ne!(backend(&mut clients[0]), first_backend);
    assert!(pool.insert(&mut clients[0]) > first_id);
    clients[1].run("COMMIT");

    let insert_many = |mut client: Conn| (0..200).map(|_| pool.insert(&mut client)).collect();
    let drawn: Vec<Vec<i64>> = thread::scope(|scope| {
        let threads: Vec<_> = clients.into_iter().map(|c| scope.spawn(|| insert_many(c))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert!(drawn.iter().all(|ids| ids.is_sorted()));
    assert_eq!(drawn.concat().into_iter().collect::<HashSet<_>>().len(), 1600);
    pool.project.assert_snowflake_keys("orders", "twitter", 1602);
}

#[test]
fn lastval_through_pgbouncer_is_right_only_within_a_transaction() {
    let pool = Pool::start("snowflake_serial");
    let (mut ours, mut theirs) = (pool.connect(), pool.connect());
    let lastval = |client: &mut Conn| {
        client.text("SELECT lastval() WHERE lastval() = ids.snowflake_lastval()").parse::<i64>()
    };

    pool.insert(&mut ours);
    let their_id = pool.insert(&mut theirs);
    assert_eq!(lastval(&mut ours), Ok(their_id));

    ours.run("BEGIN");
    let our_id = pool.insert(&mut ours);
    pool.insert(&mut theirs);
    assert_eq!(lastval(&mut ours), Ok(our_id));
    ours.run("COMMIT");

    let client = || {
        let mut client = pool.connect();
        for _ in 0..50 {
            client.run("BEGIN");
            let id = pool.insert(&mut client);
            assert_eq!(lastval(&mut client), Ok(id));
            client.run("COMMIT");
        }
    };
    thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(client)));
}

#[test]
fn ids_fetched_ahead_through_pgbouncer_load_parents_and_children() {
    let pool = Pool::start("snowflake_id");
    let project = &pool.project;
    project.connect().run(
        "CREATE TABLE carts (id bigint PRIMARY KEY DEFAULT ids.snowflake_id(), customer text);
         CREATE TABLE cart_items (
             id bigint PRIMARY KEY DEFAULT ids.snowflake_id(),
             cart_id bigint NOT NULL REFERENCES carts,
             item text)",
    );
    let test = "ids_fetched_ahead_through_pgbouncer_load_parents_and_children";
    project.write("fetch.sql", &blocks_run_by(PAGE, test).concat());
    project.shell(&format!("DATABASE_URL={} python load.py", pool.url));

    project.assert_snowflake_keys("carts", "twitter", 1000);
    project.assert_snowflake_keys("cart_items", "twitter", 2000);
    let in_their_own_cart = "SELECT count(*) FROM carts JOIN cart_items ON cart_id = carts.id
                             WHERE split_part(customer, ' ', 2) = split_part(item, ' ', 2)";
    assert_eq!(project.connect().one::<i64>(in_their_own_cart), 2000);
}
