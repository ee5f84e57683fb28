//! Moving existing tables over: adoption, re-keying and the online path.

mod all_or_nothing;
mod carried_over;
mod findings;
mod generated_columns;
mod generators;
mod kept_elsewhere;
mod locks;
mod maps;
mod online;
mod overloads;
mod plan;
mod random;
mod rekey;
mod rekey_actions;
mod rekey_plan;
mod rekey_replication;
mod rights;
mod shop;

use harness::{Conn, Server, output};

/// A server with the ordinary roles `owner`, `app` and `stranger`, and a connection as `owner`.
fn start() -> (Server, Conn) {
    let server = Server::start();
    let owner = add_roles(&server);
    (server, owner)
}

fn add_roles(server: &Server) -> Conn {
    server.connect().run(
        "CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN; CREATE ROLE stranger LOGIN;
         GRANT CREATE ON DATABASE postgres TO owner; GRANT CREATE ON SCHEMA public TO owner",
    );
    server.connect_with("user=owner")
}

/// What `pg_dump` prints, less the lines that differ from one run to the next.
fn dump(server: &Server, options: &[&str]) -> String {
    let text = output(server.tool("pg_dump").args(options));
    let is_stable = |line: &&str| !line.contains("restrict ") && !line.contains("_reservation");
    text.lines().filter(is_stable).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_same_dump(found: &str, expected: &str) {
    let difference = found.lines().zip(expected.lines()).find(|(left, right)| left != right);
    assert_eq!(difference, None);
    assert_eq!(found.len(), expected.len());
}

/// The notices and warnings of one statement, run as `owner`.
fn messages(server: &Server, sql: &str) -> String {
    let psql = server.tool("psql").args(["-X", "-U", "owner", "-c", sql]).output().unwrap();
    let messages = String::from_utf8(psql.stderr).unwrap();
    assert!(psql.status.success(), "{sql}\n{messages}");
    messages
}

fn accept_hazards(conn: &mut Conn, plan: &str) {
    let codes = "string_agg(substr(note, 8, 6), ',') FILTER (WHERE note ^@ 'hazard')";
    conn.run(&format!(
        "SELECT set_config('snowflake_migration.accept', {codes}, false) FROM {plan}"
    ));
}

fn type_of(conn: &mut Conn, table: &str, column: &str) -> String {
    conn.text(&format!("SELECT pg_typeof((SELECT {column} FROM {table} LIMIT 0))"))
}

/// A schema with the first or the second of each `{before|after}`.
fn before_or_after(schema: &str, adopted: bool) -> String {
    let pieces = schema.split(['{', '}']).enumerate();
    pieces
        .map(|(place, piece)| match piece.split_once('|') {
            Some((_, after)) if place % 2 == 1 && adopted => after,
            Some((before, _)) if place % 2 == 1 => before,
            _ => piece,
        })
        .collect()
}
