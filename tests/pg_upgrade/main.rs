//! `pg_upgrade` between two major versions, which `make test-upgrade` stages side by side.

use std::fmt::Write as _;

use harness::{Config, Conn, Stage, Stop, output};

const CUSTOM: &str = "time=41 datacenter=7 worker=5 sequence=10 unit=1ms epoch=2020-01-01";

/// All that users keep: rows, their decoded keys, stored layouts, defaults and index expressions.
fn contents(conn: &mut Conn) -> String {
    let mut text = String::new();
    for query in [
        "SELECT id, snowflake_decode(id) FROM orders ORDER BY id",
        &format!("SELECT id, snowflake_decode(id, '{CUSTOM}') FROM events ORDER BY id"),
        "SELECT name, layout, (snowflake_layout_info(layout)).* FROM layouts ORDER BY name",
        "SELECT adrelid::regclass::text, pg_get_expr(adbin, adrelid) FROM pg_attrdef ORDER BY 1",
        "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY indexname",
    ] {
        writeln!(text, "{}", conn.text(query)).unwrap();
    }
    text
}

fn reservation(conn: &mut Conn) -> i64 {
    conn.one("SELECT last_value FROM snowflake_reservation")
}

#[test]
fn pg_upgrade_keeps_tables_layouts_and_the_reservation() {
    let old_stage = Stage::named_by("SNOWFLAKE_OLD_STAGE");
    let mut old = Config::default().stage(old_stage.clone()).start();
    let mut conn = old.connect();
    conn.run(&format!(
        "CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_nextval(), n int);
         CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_nextval('{CUSTOM}'), n int);
         CREATE INDEX events_by_time ON events (snowflake_time(id, '{CUSTOM}'));
         CREATE TABLE layouts (name text, layout snowflake_layout);
         CREATE INDEX ON layouts USING hash (layout);
         INSERT INTO layouts VALUES ('custom', '{CUSTOM}'), ('preset', 'sonyflake');
         INSERT INTO orders (n) SELECT generate_series(1, 5000);
         INSERT INTO events (n) SELECT generate_series(1, 5000);"
    ));
    // These are in no table, so only the reservation remembers them.
    let last_order = conn.next_id();
    let last_event: i64 = conn.one(&format!("SELECT snowflake_nextval('{CUSTOM}')"));
    let (old_major, before, reserved) =
        (conn.major_version(), contents(&mut conn), reservation(&mut conn));
    // PostgreSQL 15.20 gives every column an option, pg_attver, which the earlier release 18.6
    // refuses. That stops pg_upgrade for any table, with or without this extension.
    conn.run("UPDATE pg_attribute SET attoptions = NULL WHERE attoptions IS NOT NULL");
    drop(conn);
    old.stop(Stop::Fast);

    let mut new = Config::default().clock("-1h").create();
    let mut pg_upgrade = new.tool("pg_upgrade");
    pg_upgrade.arg("--old-bindir").arg(old_stage.bindir()).arg("--old-datadir").arg(old.data_dir());
    pg_upgrade.arg("--new-datadir").arg(new.data_dir()).arg("--no-sync");
    output(&mut pg_upgrade);
    new.launch();

    let mut conn = new.connect();
    assert!(conn.major_version() > old_major);
    let behind = format!("SELECT snowflake_time({last_order}) - clock_timestamp() > '30 min'");
    assert!(conn.one::<bool>(&behind), "the new server's clock is not behind");

    assert_eq!(contents(&mut conn), before);
    assert_eq!(reservation(&mut conn), reserved);
    assert!(conn.one::<i64>("INSERT INTO orders DEFAULT VALUES RETURNING id") > last_order);
    assert!(conn.one::<i64>("INSERT INTO events DEFAULT VALUES RETURNING id") > last_event);

    // The hash index came over as files, so it finds a layout only if both versions hash alike.
    conn.run("SET enable_seqscan = off");
    let lookup = "SELECT name FROM layouts WHERE layout = 'sonyflake'";
    assert!(conn.text(&format!("EXPLAIN {lookup}")).contains("layouts_layout_idx"));
    assert_eq!(conn.text(lookup), "preset");
}
