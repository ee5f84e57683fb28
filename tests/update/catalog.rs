//! An updated catalog equals a new one, and an update that cannot be sure changes nothing.

use harness::{Config, Conn, Server, output};

use crate::installation::Installation;
use crate::shop;

const UPDATE: &str = "ALTER EXTENSION snowflake_id UPDATE";

/// Asserts that two lists have the same lines, and shows only those that differ.
#[track_caller]
pub fn assert_same_lines(updated: &[String], new: &[String]) {
    let only_in = |one: &[String], other: &[String]| -> Vec<String> {
        one.iter().filter(|line| !other.contains(line)).cloned().collect()
    };
    assert_eq!((only_in(updated, new), only_in(new, updated)), (vec![], vec![]));
    assert_eq!(updated.len(), new.len());
}

/// What `pg_dump` writes of a database's schema.
pub fn schema_dump(server: &Server, database: &str) -> Vec<String> {
    let dump = output(server.tool("pg_dump").args(["--schema-only", database]));
    // Each dump has a random key of its own.
    let is_key = |line: &&str| line.starts_with("\\restrict") || line.starts_with("\\unrestrict");
    dump.lines().filter(|line| !is_key(line)).map(String::from).collect()
}

#[test]
fn the_updated_catalog_equals_a_new_one_and_a_dump_keeps_the_users_grants() {
    for version in crate::RELEASES {
        let installation = Installation::of_release(version);
        let server = Config::default().stage(installation.stage()).start();
        shop::create_roles(&server);
        shop::fill(&mut server.connect());
        let dumped = schema_dump(&server, "postgres");
        installation.install_current();
        let mut fresh = server.create_database("fresh");
        shop::fill(&mut fresh);
        let fresh = shop::catalog(&mut fresh);

        let mut conn = server.connect();
        assert_ne!(shop::catalog(&mut conn), fresh);
        assert_eq!(conn.text(&format!("{UPDATE}; SHOW search_path")), "\"$user\", public");
        assert_same_lines(&shop::catalog(&mut conn), &fresh);
        assert!(dumped.iter().any(|line| line.contains("snowflake_accept_clock")));
        assert_same_lines(&schema_dump(&server, "postgres"), &dumped);
    }
}

#[test]
fn an_owner_cannot_go_back_to_an_old_script_once_the_new_files_are_installed() {
    for version in crate::RELEASES {
        let installation = Installation::of_release(version);
        let server = Config::default().stage(installation.stage()).empty().start();
        let mut owner = server.create_owned_database("shop");
        let create = format!("CREATE EXTENSION snowflake_id VERSION '{version}'");
        server.connect().run(&format!("{create}; DROP EXTENSION snowflake_id"));
        // `cargo pgrx install` replaces the control file, and leaves the old scripts in place.
        installation.copy_current_control_file();
        assert!(
            owner.fails(&create).message().contains("earlier snowflake_id releases are refused")
        );
        installation.install_current();
        assert!(owner.fails(&create).message().contains("no installation script"));
    }
}

#[test]
fn a_users_object_that_depends_on_a_helper_stops_the_update_and_stays() {
    let installation = Installation::of_release("1.1.0");
    let server = Config::default().stage(installation.stage()).start();
    server.connect().run(
        "CREATE VIEW mine AS SELECT _snowflake.generators();
         CREATE FUNCTION _snowflake.also_mine() RETURNS int RETURN 7",
    );
    installation.install_current();
    let mut conn = server.connect();
    assert!(conn.fails(UPDATE).detail().unwrap().contains("view public.mine"));
    assert_eq!(shop::version(&mut conn), "1.1.0");
    conn.run(&format!("DROP VIEW mine; {UPDATE}"));
    assert_eq!(conn.text("SELECT _snowflake.also_mine()"), "7");
}

/// Begins two migrations, and expects `update` to be refused until one is finished and one undone.
pub fn assert_refused_during_migrations(conn: &mut Conn, update: &str) {
    conn.run(
        "CREATE TABLE carts (id uuid PRIMARY KEY, created_at timestamptz DEFAULT '2024-01-01Z');
         CREATE TABLE labels (id text PRIMARY KEY);
         INSERT INTO carts SELECT gen_random_uuid() FROM generate_series(1, 100);
         INSERT INTO labels SELECT generate_series(1, 100)",
    );
    let carts = "snowflake_online_plan('carts', time_column => 'created_at')";
    for plan in [carts, "snowflake_online_plan('labels')"] {
        conn.run_plan(&format!("{plan} WHERE phase IN ('prepare', 'backfill', 'index')"));
    }
    let refused_for = |conn: &mut Conn| {
        let error = conn.try_load(update).unwrap_err();
        assert_eq!(error.code().code(), "55000", "{error}");
        assert!(error.hint().unwrap().contains("snowflake_online_undo"));
        error.detail().unwrap().rsplit(": ").next().unwrap().to_owned()
    };
    assert_eq!(refused_for(conn), "public.carts, public.labels.");
    conn.run_plan(carts);
    assert_eq!(refused_for(conn), "public.labels.");
    conn.run_plan("snowflake_online_undo('labels')");
    conn.try_load(update).unwrap();
    assert_eq!(
        conn.text(
            "SELECT count(*) FROM carts WHERE snowflake_time(id) = created_at;
             SELECT sum(id::int), pg_typeof(min(id)) FROM labels"
        ),
        "100\n5050|text"
    );
}

#[test]
fn the_update_is_refused_until_online_migrations_are_finished_or_undone() {
    let installation = Installation::of_release("1.1.0");
    let server = Config::default().stage(installation.stage()).start();
    installation.install_current();
    assert_refused_during_migrations(&mut server.connect(), UPDATE);
}

#[test]
fn a_dump_from_the_middle_of_a_migration_of_1_1_0_restores_and_has_a_way_on() {
    let installation = Installation::of_release("1.1.0");
    let server = Config::default().stage(installation.stage()).start();
    let mut conn = server.connect();
    conn.run(
        "CREATE TABLE carts (id uuid PRIMARY KEY, created_at timestamptz DEFAULT '2024-01-01Z');
         CREATE TABLE labels (id text PRIMARY KEY); CREATE TABLE orders (id serial PRIMARY KEY);
         INSERT INTO carts SELECT gen_random_uuid() FROM generate_series(1, 100);
         INSERT INTO labels SELECT generate_series(1, 100); INSERT INTO orders SELECT generate_series(1, 100);
         CREATE TABLE lines AS SELECT c.id AS cart, l.id AS label, 1 AS sale FROM carts c, labels l WHERE l.id = '7';
         CREATE TABLE sales AS SELECT id FROM orders; CREATE TABLE tags AS SELECT id FROM labels;
         ALTER TABLE lines ADD FOREIGN KEY (cart) REFERENCES carts;
         ALTER TABLE tags ADD FOREIGN KEY (id) REFERENCES labels;
         ALTER TABLE sales ADD FOREIGN KEY (id) REFERENCES orders",
    );
    let carts = "snowflake_online_plan('carts', time_column => 'created_at')";
    let (labels, orders) = ("snowflake_online_plan('labels')", "snowflake_online_plan('orders')");
    conn.run_plan(&format!("{carts} WHERE phase IN ('prepare', 'backfill', 'index')"));
    conn.run_plan(&format!("{labels} WHERE phase IN ('prepare', 'backfill')"));
    conn.run_plan(&format!("{orders} WHERE phase <> 'finish'"));
    output(server.tool("pg_dump").args(["--format=custom", "--file=half.dump"]));

    installation.install_current();
    let new = Config::default().stage(installation.stage()).empty().start();
    let dump = server.dir().join("half.dump");
    output(new.tool("pg_restore").args(["--exit-on-error", "--dbname=postgres"]).arg(dump));
    let mut conn = new.connect();
    conn.run("INSERT INTO carts VALUES (gen_random_uuid()); INSERT INTO labels VALUES ('101')");
    conn.refuses("SELECT FROM snowflake_online_undo('orders')", "55000", "The swap is done");
    conn.run_plan(orders);
    for (plan, child) in [(carts, "lines"), (labels, "tags")] {
        let first = &conn.statements_of(plan)[0];
        conn.refuses(first, "55000", "take it back with snowflake_online_undo");
        conn.run_plan(&format!("snowflake_online_undo('{child}')"));
        conn.run_plan(plan);
    }
    let whole = "SELECT count(*) FROM carts WHERE snowflake_time(id) = created_at;
        SELECT count(*) FROM lines JOIN carts ON id = cart; SELECT sum(id) FROM labels;
        SELECT count(*) FROM sales JOIN orders USING (id);
        SELECT conname FROM pg_constraint WHERE NOT convalidated;
        SELECT attname FROM pg_attribute WHERE attname LIKE '%snowflake';
        SELECT proname FROM pg_proc WHERE proname ~ '^snowflake_online_[0-9a-f]{8}'";
    assert_eq!(conn.text(whole), "101\n100\n5151\n100");
}
