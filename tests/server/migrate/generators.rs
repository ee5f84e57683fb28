//! Which generator a key gets, and that `lastval()` keeps its meaning.

use harness::{Config, Conn, Server};

use super::start;

/// Each table's name says where its keys came from.
const TABLES: &str = "
    CREATE SEQUENCE shared;
    CREATE TABLE by_serial (id serial PRIMARY KEY);
    CREATE TABLE by_identity (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
    CREATE TABLE by_shared_sequence (id int PRIMARY KEY DEFAULT nextval('shared'));
    CREATE TABLE by_application (id int PRIMARY KEY);
    CREATE TABLE by_generator (id bigint PRIMARY KEY DEFAULT snowflake_nextval());
    CREATE TABLE other (id serial)";
const GENERATORS: [(&str, &str); 5] = [
    ("by_serial", "snowflake_serial()"),
    ("by_identity", "snowflake_serial()"),
    ("by_shared_sequence", "snowflake_serial()"),
    ("by_application", "snowflake_id()"),
    ("by_generator", "snowflake_nextval()"),
];

fn default_of(conn: &mut Conn, table: &str) -> String {
    conn.text(&format!(
        "SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = '{table}'::regclass"
    ))
}

fn adopt(conn: &mut Conn, table: &str) {
    conn.run(&format!("CALL snowflake_adopt('{table}')"));
}

fn migrate(conn: &mut Conn, table: &str) {
    conn.run_plan(&format!("snowflake_online_plan('{table}')"));
}

fn assert_lastval_is_kept(server: &Server, database: fn(&Server, &str) -> Conn) {
    for (name, change) in [("offline", adopt as fn(&mut Conn, &str)), ("online", migrate)] {
        let mut conn = database(server, name);
        conn.run(TABLES);
        for (table, generator) in GENERATORS {
            change(&mut conn, table);
            assert_eq!(default_of(&mut conn, table), generator, "{name}: {table}");
            conn.run("INSERT INTO other DEFAULT VALUES");
            let key: i64 = conn.one(&format!("INSERT INTO {table} DEFAULT VALUES RETURNING id"));
            let is_told = conn.one::<i64>("SELECT lastval()") == key;
            assert_eq!(is_told, generator == "snowflake_serial()", "{name}: {table}");
        }
    }
}

#[test]
fn lastval_gives_the_new_key_wherever_it_did_before() {
    assert_lastval_is_kept(&Server::start(), |server, name| server.create_database(name));
}

#[test]
fn so_it_does_in_the_portable_edition() {
    assert_lastval_is_kept(&Config::bare().start(), |server, name| {
        server.create_portable_database(name)
    });
}

#[test]
fn a_generator_that_is_asked_for_is_taken() {
    let (_server, mut owner) = start();
    owner.run(TABLES);
    owner.run_plan("snowflake_online_plan('by_serial', generator => 'snowflake_id')");
    assert_eq!(default_of(&mut owner, "by_serial"), "snowflake_id()");
    adopt(&mut owner, "by_serial");
    assert_eq!(default_of(&mut owner, "by_serial"), "snowflake_id()");
}

#[test]
fn stored_code_that_would_read_null_for_a_new_key_is_a_blocker() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE u (id serial PRIMARY KEY);
         CREATE FUNCTION add() RETURNS bigint LANGUAGE sql AS $$
             INSERT INTO t DEFAULT VALUES; SELECT currval(pg_get_serial_sequence('t', 'id')) $$",
    );
    assert_eq!(owner.text("SELECT add()"), "1");
    owner.refuses("CALL snowflake_adopt('t')", "55000", "function public.add() reads new keys");
    adopt(&mut owner, "u");
    owner.run(
        "CREATE OR REPLACE FUNCTION add() RETURNS bigint LANGUAGE sql
             AS 'INSERT INTO t DEFAULT VALUES; SELECT lastval()'",
    );
    adopt(&mut owner, "t");
    assert_eq!(owner.text("SELECT add()"), owner.text("SELECT max(id) FROM t"));
}
