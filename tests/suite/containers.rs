//! What the examples in packaging/container ask of PostgreSQL, on a server that is in no container.

use harness::{Config, repository};

fn read(file: &str) -> String {
    std::fs::read_to_string(repository().join("packaging/container").join(file)).unwrap()
}

/// The rest of the line that starts with `start`.
fn after<'a>(text: &'a str, start: &str) -> &'a str {
    text.lines().find_map(|line| line.trim().strip_prefix(start)).unwrap()
}

const WORKER: &str = "SELECT (snowflake_decode(snowflake_nextval())).worker_id";

#[test]
fn the_command_and_the_init_script_of_the_compose_file_give_ids() {
    let compose = read("compose.yaml");
    let arguments = after(&compose, "command: [postgres, ").trim_end_matches(']').split(", ");
    let server = arguments
        .fold(Config::default().unset("snowflake_id.worker_id"), Config::argument)
        .empty()
        .start();
    server.connect().run(&read("init.sql"));
    assert_eq!(server.connect().text(WORKER), "1");
}

#[test]
fn the_parameter_and_the_sql_of_the_cloudnative_pg_cluster_give_its_application_ids() {
    let cluster = read("cloudnative-pg.yaml");
    let worker = after(&cluster, "snowflake_id.worker_id: ").trim_matches('"');
    let server = Config::default().set("snowflake_id.worker_id", worker).empty().start();
    let mut application = server.create_owned_database("app");
    server.connect_with("dbname=app").run(after(&cluster, "- "));
    assert_eq!(application.text(WORKER), worker);
}
