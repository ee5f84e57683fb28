//! One server with a database for each edition, and with the peers that are installed in the PostgreSQL.

use harness::{Conn, Server, Stop};

use crate::measure::production;

/// The default, a preset with another unit and order of fields, and fields that no preset has. Each has the
/// text that follows a call's other arguments.
pub const LAYOUTS: [(&str, &str); 3] = [
    ("no layout", ""),
    ("a preset", ", 'sonyflake'"),
    ("written out", ", 'time=40 worker=7 sequence=16 unit=2ms epoch=2019-03-07'"),
];

/// Another extension for such IDs.
pub struct Peer {
    pub name: &'static str,
    /// A call of its generator.
    pub draw: &'static str,
    /// The same call, as the arguments of `time_call`.
    pub timed: &'static str,
    /// How it reads the time of `id`.
    pub decoder: &'static str,
}

const PEERS: [Peer; 2] = [
    Peer {
        name: "snowflake",
        draw: "snowflake.nextval('peer')",
        timed: "'snowflake.nextval(regclass)', 'peer'::regclass",
        decoder: "snowflake.get_epoch(id)",
    },
    Peer {
        name: "pg_snowid",
        draw: "snowid_generate(1)",
        timed: "'snowid_generate(oid)', 1",
        decoder: "snowid_get_timestamp(id)",
    },
];

/// A server whose first database has the extension, the sequence `plain`, and the peers.
pub fn start_with_peers() -> (Server, Vec<&'static Peer>) {
    let mut server = production().set("snowflake.node", "1").start();
    let available: Vec<String> =
        server.connect().column("SELECT name::text FROM pg_available_extensions");
    let peers: Vec<_> = PEERS.iter().filter(|p| available.iter().any(|a| a == p.name)).collect();
    if peers.iter().any(|peer| peer.name == "pg_snowid") {
        // It works only when it is preloaded.
        server.set("shared_preload_libraries", "pg_snowid");
        server.restart(Stop::Fast);
    }
    let mut conn = server.connect();
    conn.run("CREATE SEQUENCE plain; CREATE SEQUENCE peer");
    peers.iter().for_each(|peer| conn.run(&format!("CREATE EXTENSION {}", peer.name)));
    (server, peers)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Edition {
    Extension,
    Portable,
}

impl Edition {
    pub const BOTH: [Self; 2] = [Self::Extension, Self::Portable];

    pub fn name(self) -> &'static str {
        if self == Self::Extension { "extension" } else { "portable" }
    }

    /// Connects to the edition's database on a server of [`start_with_peers`]. Call it once for each.
    pub fn open(self, server: &Server) -> Conn {
        if self == Self::Extension {
            return server.connect();
        }
        let mut conn = server.create_portable_database("shop");
        conn.run("CREATE SEQUENCE plain");
        conn
    }

    /// Whether the edition has every function that `sql` calls.
    pub fn can_run(self, sql: &str) -> bool {
        let absent = ["crypt(", "snowflake_daily_nextval("];
        self == Self::Extension || !absent.iter().any(|name| sql.contains(name))
    }
}
