//! The recipe of docs/frameworks.md for SQLAlchemy and Alembic.

use harness::project::{FRAMEWORKS_PAGE as PAGE, Project};

const MIGRATE: &str = "alembic revision --autogenerate && alembic upgrade head && alembic check";

/// A project that has its models and no tables.
fn with_the_models() -> Project {
    let project = Project::copy_of("sqlalchemy").install_in_own_schema();
    project.connect().run("CREATE SCHEMA store");
    project.shell("alembic init migrations && mv env.py migrations");
    project.follow(PAGE, "sqlalchemy_batches_inserts_and_alembic_finds_no_drift");
    project
}

#[test]
fn sqlalchemy_batches_inserts_and_alembic_finds_no_drift() {
    let project = with_the_models();
    project.shell(MIGRATE);

    let objects = project.shell("python insert.py");
    assert_eq!(project.statements("INSERT INTO orders"), 1);
    project.assert_snowflake_keys("orders", "twitter", 500);
    let mut conn = project.connect();
    assert_eq!(objects.trim(), conn.text("SELECT id || ' ' || item FROM orders ORDER BY id"));
    conn.run("INSERT INTO store.events DEFAULT VALUES");
    project.assert_snowflake_keys("store.events", "js53", 1);

    project.edit("models.py", "monotonic=True", "");
    project.shell("python insert.py");
    assert_eq!(project.statements("INSERT INTO orders"), 1 + 500, "as the page warns");

    project.edit("events.py", "::ids.snowflake_layout", "");
    assert!(project.shell("! alembic check 2>&1").contains("modify_default"), "as the page warns");

    conn.run("ALTER TABLE store.events ALTER id SET DEFAULT ids.snowflake_nextval('js53')");
    assert!(project.shell("! alembic check 2>&1").contains("unknown layout"), "as the page warns");
}

#[test]
fn alembic_adopts_a_serial_key() {
    let project = with_the_models();
    project.connect().run(
        "CREATE TABLE store.events (id bigint PRIMARY KEY DEFAULT ids.snowflake_id('js53'));
         CREATE TABLE orders (id serial PRIMARY KEY, item varchar NOT NULL);
         INSERT INTO orders (item) VALUES ('old')",
    );
    project.shell(
        "mv adopt.py migrations/versions
         alembic upgrade head && alembic check && python insert.py",
    );
    project.assert_snowflake_keys("orders", "twitter", 500);
    assert_eq!(project.connect().text("SELECT id FROM orders WHERE item = 'old'"), "1");
}
