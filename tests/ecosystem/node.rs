//! What docs/frameworks.md says of node-postgres and Drizzle.

use harness::project::{FRAMEWORKS_PAGE as PAGE, Project};

#[test]
fn node_postgres_keeps_ids_exact() {
    let project = Project::copy_of("node");
    project.connect().run(
        "CREATE TABLE orders AS SELECT snowflake_id() AS id FROM generate_series(1, 1000);
         CREATE TABLE events AS SELECT snowflake_id('js53') AS id FROM generate_series(1, 1000)",
    );
    project.shell("node exact-ids.test.js");
    project.assert_snowflake_keys("orders", "twitter", 1000);
    project.assert_snowflake_keys("events", "js53", 1000);
}

#[test]
fn drizzle_keeps_ids_exact_in_nested_rows() {
    let project = Project::copy_of("node");
    let schema = project.read("schema.js");
    project.write("schema.js", "");
    let pushed = project.shell("npx drizzle-kit push 2>&1 || true");
    assert!(pushed.contains("snowflake_"), "the page says that push fails in public: {pushed}");
    project.write("schema.js", &schema);

    let project = project.install_in_own_schema();
    project.follow(PAGE, "drizzle_keeps_ids_exact_in_nested_rows");
    project.shell("npx drizzle-kit generate && npx drizzle-kit migrate");
    assert!(project.shell("npx drizzle-kit push").contains("No changes detected"));

    let mut conn = project.connect();
    let mut app_prints_the_stored_keys = || {
        let printed = project.shell("node app.js");
        let keys = "SELECT id, order_id FROM lines ORDER BY id DESC LIMIT 2";
        let keys = conn.text(keys);
        keys.split(['|', '\n']).all(|key| printed.contains(&format!("\"{key}\"")))
    };
    assert!(app_prints_the_stored_keys());
    project.assert_snowflake_keys("orders", "twitter", 1);
    project.assert_snowflake_keys("lines", "twitter", 2);
    project.shell("node exact-json.test.js");

    // Neighbours, because an ID that is first in its millisecond may happen to be a whole double.
    project.connect().run(
        "CREATE SEQUENCE neighbours START 4611686018427387905;
         ALTER TABLE lines ALTER id SET DEFAULT nextval('neighbours')",
    );
    assert!(app_prints_the_stored_keys());
    project.write("exact-json.js", "");
    assert!(!app_prints_the_stored_keys(), "the page says that the parser is needed");
}
