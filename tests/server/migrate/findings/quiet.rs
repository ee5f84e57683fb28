//! Each thing is said once, and in words that fit the edition.

use harness::{Config, Conn};

use super::findings;
use crate::migrate::start;

const ALL: &str = "ARRAY(SELECT oid::regclass FROM pg_class WHERE relname ~ '^t[0-9]+$')";

fn create_tables(conn: &mut Conn, key: &str) {
    for n in 0..12 {
        conn.run(&format!(
            "DROP TABLE IF EXISTS t{n}; CREATE TABLE t{n} (id {key} PRIMARY KEY, at date);
             INSERT INTO t{n} (at) VALUES ('2024-01-01')"
        ));
    }
}

#[test]
fn plain_tables_get_two_lines_however_many_they_are() {
    let (_server, mut owner) = start();
    for (key, more) in [
        ("serial", ""),
        ("integer GENERATED ALWAYS AS IDENTITY", ""),
        ("serial", ", time_column => 'at', rekey => true"),
        ("uuid DEFAULT gen_random_uuid()", ", time_column => 'at'"),
    ] {
        create_tables(&mut owner, key);
        for tables in ["'{t0}'", ALL] {
            let plan = format!("snowflake_migration_plan({tables}{more})");
            let lines = owner.text(&format!("SELECT note FROM {plan} WHERE sql IS NULL"));
            assert_eq!(lines.lines().count(), 2, "{lines}");
        }
    }
}

#[test]
fn a_shared_trigger_function_and_a_polymorphic_column_get_one_line_each() {
    let (_server, mut owner) = start();
    create_tables(&mut owner, "serial");
    owner.run(
        "CREATE TABLE audit (item_type text, item_id integer);
         CREATE FUNCTION audited() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO audit VALUES (TG_TABLE_NAME, NEW.id); RETURN NULL; END'",
    );
    for n in 0..12 {
        owner.run(&format!(
            "CREATE TRIGGER audited AFTER INSERT ON t{n} FOR EACH ROW EXECUTE FUNCTION audited()"
        ));
    }
    let found = findings(&mut owner, &format!("snowflake_migration_plan({ALL})"));
    let lines: Vec<_> = found.lines().collect();
    assert!(
        matches!(lines[..], [code, column] if code.ends_with("function public.audited().") && column.contains("audit.item_id")),
        "{found}"
    );
}

#[test]
fn a_range_for_new_keys_that_only_the_default_partition_has_is_named() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE visits (id bigserial PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE TABLE visits_first PARTITION OF visits FOR VALUES FROM (0) TO (1000)",
    );
    let plan = "snowflake_adopt_plan('visits')";
    assert!(findings(&mut owner, plan).starts_with("blocker: public.visits has no partition"));
    owner.run("CREATE TABLE visits_rest PARTITION OF visits DEFAULT");
    assert!(
        findings(&mut owner, plan).starts_with("risk: Only the default partition of public.visits")
    );
}

#[test]
fn the_portable_edition_says_how_it_gets_a_worker_id() {
    let server = Config::default().empty().start();
    let mut owner = server.create_owned_database("shop");
    owner.load_portable();
    owner.run("CREATE TABLE orders (id serial PRIMARY KEY)");
    assert_eq!(
        findings(&mut owner, "snowflake_online_plan('orders')"),
        "blocker: This database has no worker ID. Give it one with snowflake_configure()."
    );
}
