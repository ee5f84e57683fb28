//! The files that describe the extension to cargo, PostgreSQL and PGXN agree with each other.

use std::fs;

use harness::{Server, repository};

fn read(file: &str) -> String {
    fs::read_to_string(repository().join(file)).unwrap()
}

#[test]
fn every_manifest_names_the_installed_version() {
    let server = Server::start();
    let mut conn = server.connect();
    let version = conn.text("SELECT extversion FROM pg_extension WHERE extname = 'snowflake_id'");

    let cargo = read("Cargo.toml");
    let in_cargo = cargo.lines().find_map(|line| line.strip_prefix("version = "));
    assert_eq!(in_cargo.unwrap().trim_matches('"'), version);

    let in_meta = conn.text(&format!(
        "SELECT meta ->> 'version', meta #>> '{{provides,snowflake_id,version}}'
         FROM CAST($json${}$json$ AS json) meta",
        read("META.json")
    ));
    assert_eq!(in_meta, format!("{version}|{version}"));
}
