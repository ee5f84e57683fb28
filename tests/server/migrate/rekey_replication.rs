//! After re-keying, a logical subscriber has the publisher's rows, or the call was refused.

use harness::{Config, Conn, Server, Stop, eventually};

use super::{add_roles, messages};

const REKEY: &str = "CALL snowflake_rekey('t', 'at', 'twitter')";
const TABLES: &str = "
    CREATE TABLE t (id bigint PRIMARY KEY, at date, note text) PARTITION BY RANGE (id);
    CREATE TABLE old PARTITION OF t FOR VALUES FROM (0) TO (1000);
    CREATE TABLE new PARTITION OF t DEFAULT;
    CREATE TABLE c (n int PRIMARY KEY, t bigint REFERENCES t ON DELETE CASCADE)";
const ROWS: &str = "INSERT INTO t SELECT generate_series(1, 10), '2020-01-01';
    INSERT INTO c SELECT id, id FROM t";
const CONTENTS: &str = "SELECT * FROM t ORDER BY id; SELECT * FROM c ORDER BY n";

fn start() -> (Server, Conn) {
    let server = Config::default().set("wal_level", "logical").start();
    let owner = add_roles(&server);
    (server, owner)
}

/// A database beside the publisher's that subscribes to publication `p`.
fn subscribe(server: &Server) -> Conn {
    let mut subscriber = server.create_database("subscriber");
    subscriber.run(TABLES);
    // Within one server, CREATE SUBSCRIPTION would wait for its own transaction to make the slot.
    server.connect().run("SELECT pg_create_logical_replication_slot('s', 'pgoutput')");
    subscriber.run(&format!(
        "CREATE SUBSCRIPTION s CONNECTION '{}' PUBLICATION p WITH (create_slot = off, copy_data = off)",
        server.conninfo()
    ));
    subscriber
}

fn follows_rekeying(publication: &str) {
    let (mut server, mut owner) = start();
    owner.run(TABLES);
    server.connect().run(&format!("CREATE PUBLICATION p FOR {publication}"));
    let mut subscriber = subscribe(&server);
    owner.run(ROWS);
    eventually("the old keys arrive", || subscriber.one("SELECT count(*) = 10 FROM c WHERE t = n"));

    let said = messages(&server, REKEY);
    owner.run("INSERT INTO t VALUES (snowflake_nextval(), now(), 'later')");
    let expected = owner.text(CONTENTS);
    eventually("the subscriber follows", || subscriber.text(CONTENTS) == expected);
    assert_eq!(subscriber.text("SELECT count(*) FROM c JOIN new ON id = t"), "10");
    assert!(said.contains("public.t_rekey_map joins a publication"), "{said}");
    subscriber.refuses(
        "INSERT INTO t VALUES (11, '2020-01-01'); CALL snowflake_rekey('t', 'at', 'twitter')",
        "55000",
        "gets its rows from subscription s",
    );

    server.restart(Stop::Immediate);
    assert_eq!(server.connect().text("SELECT count(*) FROM t_rekey_map"), "10");
}

#[test]
fn a_subscriber_of_all_tables_gets_the_new_keys_and_the_map_survives_a_crash() {
    follows_rekeying("ALL TABLES");
}

#[test]
fn a_subscriber_of_a_schema_gets_the_new_keys() {
    // PostgreSQL 14 cannot publish a schema, so there the test goes through the root instead.
    let is_old = Server::start().connect().major_version() < 15;
    let published = if is_old { "ALL TABLES" } else { "TABLES IN SCHEMA public" };
    follows_rekeying(&format!("{published} WITH (publish_via_partition_root)"));
}

#[test]
fn a_publication_that_would_not_carry_the_change_is_a_blocker() {
    let (_server, mut owner) = start();
    owner.run(&format!("{TABLES}; {ROWS}"));
    let mut cases = vec![
        ("TABLE c WITH (publish = 'insert')", Some("Publication p does not publish updates")),
        ("TABLE t WITH (publish = 'insert, update')", Some("does not publish deletes")),
        ("TABLE old", Some("would leave or enter publication p")),
        ("TABLE c; ALTER TABLE c DROP CONSTRAINT c_pkey", Some("does not have a replica identity")),
        ("TABLE t; ALTER TABLE new REPLICA IDENTITY NOTHING", Some("cannot update table \"new\"")),
        ("TABLE c WITH (publish = 'update')", None),
        ("TABLE old, new", None),
        ("TABLE c WITH (publish = 'insert'); UPDATE c SET t = NULL", None),
    ];
    if owner.major_version() >= 15 {
        let by_root = "TABLE t WHERE (id < 5) WITH (publish_via_partition_root)";
        cases.extend([
            (by_root, Some("would leave or enter publication p")),
            ("TABLE c WHERE (t > 0)", Some("WHERE expression is not part of the replica identity")),
            ("TABLE c (t)", Some("does not cover the replica identity")),
            ("TABLE c WHERE (t > 0); ALTER TABLE c REPLICA IDENTITY FULL", None),
            ("TABLE c (n)", None),
        ]);
    }
    let blockers =
        "SELECT note FROM snowflake_rekey_plan('t', 'at', 'twitter') WHERE note ^@ 'blocker'";
    for (publication, words) in cases {
        owner.run(&format!("BEGIN; CREATE PUBLICATION p FOR {publication}; SAVEPOINT made"));
        match words {
            Some(words) => drop(owner.refuses(REKEY, "55000", words)),
            None => owner.run(REKEY),
        }
        owner.run("ROLLBACK TO made");
        let found = owner.text(blockers);
        assert!(
            words.map_or(found.is_empty(), |words| found.contains(words)),
            "{publication}\n{found}"
        );
        owner.run("ROLLBACK");
    }
}
