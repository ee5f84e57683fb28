//! The SQL surface changes only on purpose.

use std::collections::BTreeMap;
use std::fs;

use harness::{Conn, Server, repository};

const OBJECTS: &str = include_str!("catalog.sql");

/// The lines that describe each object, by its name.
type Catalog = BTreeMap<String, String>;

fn catalog(conn: &mut Conn) -> Catalog {
    let rows = conn.client.query(OBJECTS, &[]).unwrap();
    let describe = |row: &postgres::Row| {
        let comment = row.get::<_, Option<&str>>("comment").map(|text| format!("-- {text}"));
        let lines = comment.into_iter().chain(row.get::<_, Vec<String>>("facts"));
        lines.map(|line| format!("    {line}\n")).collect()
    };
    rows.iter().map(|row| (row.get("name"), describe(row))).collect()
}

#[test]
fn every_object_has_a_comment() {
    let server = Server::start();
    let mut conn = server.connect();
    let uncommented = format!("SELECT name FROM ({OBJECTS}) objects WHERE comment IS NULL");
    assert_eq!(conn.text(&uncommented), "");

    conn.run("COMMENT ON TYPE snowflake_layout IS NULL");
    assert_eq!(conn.text(&uncommented), "type snowflake_layout");
}

#[test]
fn the_catalog_matches_its_snapshot() {
    let server = Server::start();
    let objects = catalog(&mut server.connect());
    let installed: String =
        objects.iter().map(|(name, lines)| format!("{name}\n{lines}")).collect();

    let snapshot = repository().join("sql/catalog.txt");
    if std::env::var_os("SNOWFLAKE_REWRITE_CATALOG").is_some() {
        fs::write(&snapshot, &installed).unwrap();
    }
    let file = server.dir().join("catalog.txt");
    fs::write(&file, installed).unwrap();
    let diff =
        std::process::Command::new("diff").arg("-u").args([snapshot, file]).output().unwrap();
    assert!(
        diff.status.success(),
        "the SQL has changed; if that is meant, run `make catalog` (see docs/developing.md)\n{}",
        String::from_utf8_lossy(&diff.stdout)
    );
}
