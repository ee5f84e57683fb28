//! The feed of docs/frameworks.md, beside the polling by ID that it replaces.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use harness::{Config, Conn, Server, blocks_run_by};

const PAGE: &str = "docs/frameworks.md";
const RECIPE: &str = "the_feed_delivers_every_row_once_where_polling_by_id_loses_some";
const WRITERS: usize = 8;
const INSERT: &str = "INSERT INTO outbox (payload) SELECT '{}' FROM generate_series";

struct Reader {
    conn: Conn,
    last_xid: String,
    delivered: Vec<i64>,
}

impl Reader {
    /// `sql` must prepare `next_batch`.
    fn new(server: &Server, sql: &str) -> Self {
        let mut conn = server.connect();
        conn.run(sql);
        Self { conn, last_xid: "0".into(), delivered: Vec::new() }
    }

    /// Fetches one batch, and says whether it had rows.
    fn poll(&mut self) -> bool {
        let last_id = self.delivered.last().unwrap_or(&0);
        let batch = self.conn.text(&format!("EXECUTE next_batch('{}', {last_id})", self.last_xid));
        for row in batch.lines() {
            let mut cells = row.split('|');
            self.last_xid = cells.next().unwrap().into();
            self.delivered.push(cells.next().unwrap().parse().unwrap());
        }
        !batch.is_empty()
    }

    /// The IDs of all deliveries, sorted, once nothing more comes.
    fn drain(mut self) -> Vec<i64> {
        while self.poll() {}
        self.delivered.sort();
        self.delivered
    }
}

/// A server with the page's table, a reader that follows the page, and the page's text.
fn outbox() -> (Server, Reader, String) {
    let server = Config::default().empty().start();
    server.connect().run(&blocks_run_by(PAGE, "install_in_own_schema").concat());
    let recipe = blocks_run_by(PAGE, RECIPE).concat();
    let reader = Reader::new(&server, &recipe);
    (server, reader, recipe)
}

fn committed(server: &Server) -> Vec<i64> {
    server.connect().column("SELECT id FROM outbox ORDER BY id")
}

#[test]
fn the_feed_delivers_every_row_once_where_polling_by_id_loses_some() {
    let (server, feed, recipe) = outbox();
    let by_id = "PREPARE next_batch(xid8, bigint) AS
                 SELECT xid, id FROM outbox WHERE id > $2 ORDER BY id LIMIT 100";
    let without_the_horizon = recipe[recipe.find("PREPARE").unwrap()..]
        .replace("xid < pg_snapshot_xmin(pg_current_snapshot())", "true");
    let mut readers =
        [feed, Reader::new(&server, by_id), Reader::new(&server, &without_the_horizon)];

    // One thread moves the writers in a seeded order, so that every run has the same overlaps.
    let mut random = fastrand::Rng::with_seed(13);
    let mut writers: Vec<_> = (0..WRITERS).map(|_| server.connect()).collect();
    writers.iter_mut().for_each(|writer| writer.run("BEGIN"));
    for _ in 0..1500 {
        let writer = &mut writers[random.usize(..WRITERS)];
        match random.u8(..20) {
            0..8 => writer.run(&format!("{INSERT}(1, {})", random.u8(1..20))),
            8 => writer.run(&format!("SAVEPOINT s; {INSERT}(1, 2); RELEASE s")),
            9 => writer.run(&format!("SAVEPOINT s; {INSERT}(1, 2); ROLLBACK TO s")),
            10 => writer.run("ROLLBACK AND CHAIN"),
            11..16 => writer.run("COMMIT AND CHAIN"),
            _ => readers.iter_mut().for_each(|reader| _ = reader.poll()),
        }
    }
    let delivered_early = readers[0].delivered.len();
    writers.iter_mut().for_each(|writer| writer.run("COMMIT"));

    let rows = committed(&server);
    let [feed, by_id, without_the_horizon] = readers.map(Reader::drain);
    println!("Polling by ID lost {} of {} rows.", rows.len() - by_id.len(), rows.len());
    assert!(by_id.len() < rows.len() && without_the_horizon.len() < rows.len());
    assert_eq!(feed, rows);
    assert!(delivered_early > rows.len() / 2, "the feed keeps up with the writers");
}

#[test]
fn the_feed_delivers_every_row_once_while_commits_race_with_its_queries() {
    let (server, mut feed, _) = outbox();
    let finished = AtomicUsize::new(0);
    thread::scope(|scope| {
        for seed in 0..WRITERS as u64 {
            let (mut writer, finished) = (server.connect(), &finished);
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed);
                let outcome = (0..100).try_for_each(|_| {
                    let pause = format!("SELECT pg_sleep(0.00{})", random.u8(..5));
                    writer.client.batch_execute(&format!("{INSERT}(1, 3); {pause}; {INSERT}(1, 2)"))
                });
                finished.fetch_add(1, Ordering::Relaxed);
                outcome.unwrap();
            });
        }
        while finished.load(Ordering::Relaxed) < WRITERS {
            feed.poll();
        }
    });
    let rows = committed(&server);
    assert_eq!(rows.len(), WRITERS * 500);
    assert_eq!(feed.drain(), rows);
}
