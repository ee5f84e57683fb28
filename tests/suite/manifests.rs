//! The files that describe the extension to cargo, PostgreSQL and PGXN agree with each other.

use std::fs;
use std::process::Command;

use harness::{Server, output, repository};

fn read(file: &str) -> String {
    fs::read_to_string(repository().join(file)).unwrap()
}

/// Users' databases were made by these very bytes, and each update script is worked out from them.
#[test]
fn no_released_script_has_changed() {
    let mut sums = Command::new("sh");
    sums.args(["-c", "sha256sum *"]).current_dir(repository().join("sql/released"));
    assert_eq!(
        output(&mut sums),
        "fdfb05d2bbbcf1206f776ff702af940a9273f1fd53b2e85e65fe40d292b7bf94  snowflake_id--1.0.0.sql\n\
         10d936ebb3624d78dccc7c1bcca336d54a06b679f51381f946f99462aa30a3ac  snowflake_id--1.1.0.sql\n"
    );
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
