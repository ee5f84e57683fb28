//! An application that inserts all the time, and keeps every ID that it was given.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use harness::{Server, eventually};
use postgres::NoTls;

/// The tables that [`INSERT`] writes to, in the order of its columns.
pub const TABLES: [&str; 3] = ["orders", "events", "tickets"];

pub const INSERT: &str = "
    WITH o AS (INSERT INTO orders DEFAULT VALUES RETURNING id),
         e AS (INSERT INTO events DEFAULT VALUES RETURNING id),
         t AS (INSERT INTO tickets DEFAULT VALUES RETURNING id)
    SELECT o.id, e.id, t.id, pg_backend_pid() FROM o, e, t";

pub type Keys = [i64; 3];

#[derive(Default)]
struct Control {
    inserts: AtomicU64,
    pid: AtomicI32,
    in_outage: AtomicBool,
    stop: AtomicBool,
}

pub struct Inserter {
    control: Arc<Control>,
    thread: Option<JoinHandle<Vec<Keys>>>,
}

impl Inserter {
    /// Keeps one connection, and so the library that it first loaded.
    pub fn staying(server: &Server) -> Self {
        Self::start(server, u64::MAX)
    }

    /// Connects anew every few inserts, and so loads the library also while it is being replaced.
    pub fn reconnecting(server: &Server) -> Self {
        Self::start(server, 3)
    }

    fn start(server: &Server, inserts_per_connection: u64) -> Self {
        let control = Arc::new(Control::default());
        let (conninfo, shared) = (format!("{} user=app", server.conninfo()), control.clone());
        let thread = thread::spawn(move || insert(&conninfo, inserts_per_connection, &shared));
        let inserter = Self { control, thread: Some(thread) };
        inserter.goes_on();
        inserter
    }

    /// The server process of the latest insert.
    pub fn pid(&self) -> i32 {
        self.control.pid.load(SeqCst)
    }

    /// Waits for some more inserts, counted from now.
    #[track_caller]
    pub fn goes_on(&self) {
        let before = self.control.inserts.load(SeqCst);
        eventually("the client inserts", || {
            assert!(!self.thread.as_ref().unwrap().is_finished(), "an insert failed");
            self.control.inserts.load(SeqCst) > before + 30
        });
    }

    pub fn finish(mut self) -> Vec<Keys> {
        self.control.stop.store(true, SeqCst);
        self.thread.take().unwrap().join().expect("an insert failed")
    }
}

impl Drop for Inserter {
    fn drop(&mut self) {
        self.control.stop.store(true, SeqCst);
    }
}

/// Runs `outage`, during which the server may be away, and waits until all insert again.
#[track_caller]
pub fn through_outage(inserters: &[Inserter], outage: impl FnOnce()) {
    inserters.iter().for_each(|inserter| inserter.control.in_outage.store(true, SeqCst));
    outage();
    for inserter in inserters {
        inserter.goes_on();
        inserter.control.in_outage.store(false, SeqCst);
    }
}

fn insert(conninfo: &str, inserts_per_connection: u64, control: &Control) -> Vec<Keys> {
    let mut keys: Vec<Keys> = Vec::new();
    let mut use_one_connection = || -> Result<(), postgres::Error> {
        let mut client = postgres::Client::connect(conninfo, NoTls)?;
        let statement = client.prepare(INSERT)?;
        for _ in (0..inserts_per_connection).take_while(|_| !control.stop.load(SeqCst)) {
            let row = client.query_one(&statement, &[])?;
            let new: Keys = [0, 1, 2].map(|column| row.get(column));
            if let Some(last) = keys.last() {
                assert!((0..3).all(|table| new[table] > last[table]), "{new:?} after {last:?}");
            }
            keys.push(new);
            control.pid.store(row.get(3), SeqCst);
            control.inserts.fetch_add(1, SeqCst);
            thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    };
    while !control.stop.load(SeqCst) {
        if let Err(error) = use_one_connection() {
            // Class 57 is a server that stops or starts, and 55000 one that has no lease yet.
            let code = error.code().map(|code| code.code());
            let is_away = code.is_none_or(|code| code.starts_with("57P") || code == "55000");
            assert!(is_away && control.in_outage.load(SeqCst), "an insert failed: {error:#?}");
            thread::sleep(Duration::from_millis(20));
        }
    }
    keys
}

/// Ends the clients, and asserts that no key was given twice and that `servers` have every one.
#[track_caller]
pub fn assert_unique_and_stored(
    inserters: impl IntoIterator<Item = Inserter>,
    servers: &[&Server],
) {
    let keys: Vec<Keys> = inserters.into_iter().flat_map(Inserter::finish).collect();
    assert!(!keys.is_empty());
    for (column, table) in TABLES.iter().enumerate() {
        let given: BTreeSet<i64> = keys.iter().map(|keys| keys[column]).collect();
        assert_eq!(given.len(), keys.len(), "a key of {table} was given twice");
        let query = format!("SELECT id FROM {table}");
        let stored = servers.iter().flat_map(|server| server.connect().column(&query)).collect();
        assert!(given.is_subset(&stored), "{table} has lost a row");
    }
}
