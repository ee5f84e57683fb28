//! A map of old and new keys shows no row that its table hides.

use harness::{Server, output};

use super::start;

const OPEN_BY_DEFAULT: &str = "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app, stranger;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO app, stranger";

/// Two letters, of which `app` may see one.
fn letters(key: &str, values: [&str; 2]) -> String {
    let [first, second] = values;
    format!(
        "CREATE TABLE letters (id {key} PRIMARY KEY, at timestamptz DEFAULT '2024-01-01Z', reader name);
         INSERT INTO letters (id, reader) VALUES ({first}, 'app'), ({second}, 'nobody')"
    )
}
const POLICY: &str = "ALTER TABLE letters ENABLE ROW LEVEL SECURITY;
    CREATE POLICY mine ON letters USING (reader = current_user)";

fn dump_as_reader_of_all(server: &Server) {
    server.connect().run("CREATE ROLE backup LOGIN IN ROLE pg_read_all_data");
    output(server.tool("pg_dump").args(["-U", "backup"]));
}

#[test]
fn the_map_of_a_rekeying_follows_the_tables_row_security() {
    let (server, mut owner) = start();
    owner.run(&format!("{OPEN_BY_DEFAULT}; {}; {POLICY}", letters("serial", ["1", "2"])));
    owner.run("CALL snowflake_adopt('letters'); CALL snowflake_rekey('letters', 'at')");
    let (mut app, pairs) =
        (server.connect_with("user=app"), "SELECT old_id FROM letters_rekey_map");
    assert_eq!(app.text("SELECT count(*) FROM letters"), "1");
    assert_eq!(app.fails(pairs).code().code(), "42501");
    owner.run("GRANT SELECT ON ALL TABLES IN SCHEMA public TO app");
    assert_eq!(app.text(pairs), "1");
    assert_eq!(owner.text(&format!("{pairs} ORDER BY 1")), "1\n2");
}

#[test]
fn the_map_of_an_online_migration_is_closed_to_other_roles() {
    let (server, mut owner) = start();
    let uuid = "gen_random_uuid()";
    owner.run(&format!("{OPEN_BY_DEFAULT}; {}; {POLICY}", letters("uuid", [uuid; 2])));
    let plan = "snowflake_online_plan('letters', time_column => 'at')";
    owner.run_plan(&format!("{plan} WHERE phase IN ('prepare', 'backfill')"));
    let map = owner.text(
        "SELECT attrelid::regclass FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE attname = 'old_id' AND relkind = 'r'",
    );
    let (mut app, pairs) = (server.connect_with("user=app"), format!("SELECT count(*) FROM {map}"));
    assert_eq!(owner.text(&pairs), "2");
    assert_eq!(app.fails(&pairs).code().code(), "42501");
    owner.run(&format!("GRANT SELECT ON {map} TO app"));
    assert_eq!(app.text(&pairs), "0");
    let may_copy = "SELECT bool_or(has_function_privilege(tgfoid, 'EXECUTE')) FROM pg_trigger
        WHERE tgrelid = 'letters'::regclass";
    assert!(!app.one::<bool>(may_copy));

    app.run(&format!("INSERT INTO letters (id, reader) VALUES ({uuid}, 'app')"));
    owner.run_plan(plan);
    assert_eq!(owner.text("SELECT count(DISTINCT id) FROM letters"), "3");
}

#[test]
fn no_map_stops_a_dump_that_its_table_allows() {
    let (server, mut owner) = start();
    owner.run(&letters("uuid", ["gen_random_uuid()"; 2]));
    owner.run_plan("snowflake_online_plan('letters', time_column => 'at') WHERE phase = 'prepare'");
    owner.run(
        "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_id(), at date);
         INSERT INTO t VALUES (1, '2020-01-01'); CALL snowflake_rekey('t', 'at')",
    );
    dump_as_reader_of_all(&server);
}
