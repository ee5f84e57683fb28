//! Every PL/pgSQL routine of both editions passes `plpgsql_check`. `make lint` runs this.

use harness::{Config, PORTABLE};

/// A trigger function is checked against each table that it is on.
const COMPLAINTS: &str = "
    SELECT format('%s, line %s: %s', functionid, lineno, message)
    FROM pg_proc p LEFT JOIN pg_trigger ON tgfoid = p.oid,
        checker.plpgsql_check_function_tb(p.oid, coalesce(tgrelid, 0), fatal_errors => false)
    WHERE prolang = (SELECT oid FROM pg_language WHERE lanname = 'plpgsql')
        AND pronamespace IN ('public'::regnamespace, '_snowflake'::regnamespace)";

/// The tables that a routine reads only once it has made them, or has found another extension.
const STAND_INS: &str = "
    CREATE TEMPORARY TABLE snowflake_id_at_runs OF _snowflake.free_run;
    CREATE SCHEMA timescaledb_information;
    CREATE TABLE timescaledb_information.hypertables (hypertable_schema name, hypertable_name name);
    CREATE TABLE timescaledb_information.chunks (LIKE timescaledb_information.hypertables, is_compressed bool);
    CREATE TABLE pg_dist_partition (logicalrelid regclass);
    SET allow_system_table_mods = on; ALTER TABLE pg_dist_partition SET SCHEMA pg_catalog";

#[test]
fn plpgsql_check_has_no_complaint() {
    let server = Config::default().empty().start();
    for (name, install) in [("extension", "CREATE EXTENSION snowflake_id"), ("portable", &PORTABLE)]
    {
        server.create_owned_database(name).try_load(install).unwrap();
        let mut conn = server.connect_with(&format!("dbname={name}"));
        conn.run("CREATE SCHEMA checker; CREATE EXTENSION plpgsql_check SCHEMA checker");
        conn.run(STAND_INS);
        let complaints = conn.text(COMPLAINTS);
        assert!(complaints.is_empty(), "{name}:\n{complaints}");

        conn.run(
            "CREATE FUNCTION wrong() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN nothing; END'",
        );
        assert!(conn.text(COMPLAINTS).contains("\"nothing\" does not exist"));
    }
}
