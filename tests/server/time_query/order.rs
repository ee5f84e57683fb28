//! Sorting by an ID's time, its least and greatest value, and keyset pages all read along the key.

use harness::{Conn, Server};

use super::shop::{plan, rows_read, shop};

/// The shop, with an index by tenant, and a view for each way in which a table may be laid out.
fn dated_shop() -> Server {
    let server = shop();
    server.connect().run(
        "CREATE INDEX ON orders (tenant, id);
         CREATE INDEX ON events (tenant, id);
         CREATE VIEW dated AS SELECT *, snowflake_time(id) AS created_at FROM orders;
         CREATE VIEW decoded AS SELECT *, (snowflake_decode(id)).created_at FROM orders;
         CREATE VIEW parted AS SELECT *, snowflake_time(id) AS created_at FROM events;
         CREATE VIEW in_seconds AS SELECT *, snowflake_time(id, 'daily') AS created_at FROM orders",
    );
    server
}

#[track_caller]
fn assert_reads_in_order(conn: &mut Conn, query: &str, rows: i64) {
    let plan = plan(conn, query);
    assert!(!plan.contains("Sort"), "{query}\n{plan}");
    let read = rows_read(conn, query);
    assert!((1..=rows).contains(&read), "{read} rows read by {query}\n{plan}");
}

#[test]
fn the_newest_and_the_oldest_rows_need_no_sort() {
    let server = dated_shop();
    for view in ["dated", "decoded", "parted", "in_seconds"] {
        // This is the connection's first query, so it is what loads the library.
        let mut conn = server.connect();
        for filter in ["true", "tenant = 7"] {
            for order in ["created_at DESC", "created_at", "created_at, id", "4 DESC, id DESC"] {
                let query =
                    format!("SELECT * FROM {view} WHERE {filter} ORDER BY {order} LIMIT 20");
                assert_reads_in_order(&mut conn, &query, 20);
            }
            let ends =
                format!("SELECT min(created_at), max(created_at) FROM {view} WHERE {filter}");
            assert_reads_in_order(&mut conn, &ends, 2);
        }
    }
}

#[test]
fn a_keyset_page_reads_only_its_own_rows_even_among_equal_times() {
    let server = dated_shop();
    let mut conn = server.connect();
    let start: i64 = conn.one("SELECT snowflake_encode('2024-01-02 10:07Z', 0, 2, 0)");
    for table in ["orders", "events"] {
        conn.run(&format!("INSERT INTO {table} SELECT {start} + generate_series(0, 999), 1, 7"));
    }
    let middle = start + 500;
    for mode in ["force_custom_plan", "force_generic_plan"] {
        conn.run(&format!("SET plan_cache_mode = {mode}"));
        for view in ["dated", "parted"] {
            for filter in ["true", "tenant = $3"] {
                for (test, way, first) in
                    [("<", "DESC", -1), ("<=", "DESC", 0), (">", "ASC", 1), (">=", "ASC", 0)]
                {
                    conn.run(&format!(
                        "DEALLOCATE ALL; PREPARE page (timestamptz, bigint, int) AS
                         SELECT id FROM {view} WHERE {filter} AND (created_at, id) {test} ($1, $2)
                         ORDER BY created_at {way}, id {way} LIMIT 20"
                    ));
                    let page = format!("EXECUTE page('2024-01-02 10:07Z', {middle}, 7)");
                    assert_reads_in_order(&mut conn, &page, 20);
                    assert!(conn.text(&page).starts_with(&(middle + first).to_string()));
                }
            }
        }
    }
}

#[test]
fn joins_groups_and_windows_use_the_order_too() {
    let server = dated_shop();
    let mut conn = server.connect();
    for (query, rows) in [
        ("SELECT FROM parted p JOIN orders USING (id) ORDER BY p.created_at DESC LIMIT 5", 10),
        ("SELECT created_at, count(*) FROM dated GROUP BY 1 ORDER BY 1 DESC LIMIT 5", 6),
        ("SELECT DISTINCT created_at FROM dated ORDER BY 1 LIMIT 5", 5),
        ("SELECT rank() OVER (ORDER BY created_at DESC) FROM dated LIMIT 5", 6),
        ("SELECT DISTINCT ON (tenant) * FROM dated ORDER BY tenant, created_at LIMIT 1", 1),
        ("SELECT * FROM parted ORDER BY created_at DESC LIMIT 5 FOR UPDATE", 5),
        (
            "SELECT * FROM generate_series(1, 3) t, LATERAL
                 (SELECT * FROM parted WHERE tenant = t ORDER BY created_at DESC LIMIT 2) newest",
            6,
        ),
    ] {
        assert_reads_in_order(&mut conn, query, rows);
    }

    // A merge starts each branch. After the time, only the key's own order is known.
    let united = "SELECT created_at FROM dated UNION ALL SELECT created_at FROM parted";
    assert!(rows_read(&mut conn, &format!("{united} ORDER BY 1 DESC LIMIT 20")) <= 25);
    for order in ["created_at DESC, id", "created_at, amount"] {
        let query = format!("SELECT * FROM dated ORDER BY {order} LIMIT 20");
        assert!(plan(&mut conn, &query).contains("Incremental Sort"));
    }
}

#[test]
fn partitions_of_partitions_are_read_one_after_another() {
    let server = shop();
    let mut conn = server.connect();
    conn.run(
        "CREATE TABLE log (LIKE orders) PARTITION BY LIST (amount);
         CREATE TABLE log_0 PARTITION OF log FOR VALUES IN (0);
         ALTER TABLE log ATTACH PARTITION events FOR VALUES IN (1)",
    );
    let newest = "SELECT * FROM log WHERE amount = 1 ORDER BY snowflake_time(id) DESC LIMIT 20";
    assert_reads_in_order(&mut conn, newest, 20);

    // A default partition may hold any key, so it has to be merged with the others.
    conn.run(
        "CREATE TABLE later PARTITION OF events DEFAULT;
         INSERT INTO events VALUES (0, 1), (snowflake_min_id('2025-01-01Z'), 1)",
    );
    assert!(rows_read(&mut conn, newest) <= 25);
    assert_eq!(
        conn.text("SELECT min(snowflake_time(id)), max(snowflake_time(id)) FROM events"),
        "2010-11-04 01:42:54.657+00|2025-01-01 00:00:00+00"
    );
}

#[test]
fn a_sample_is_not_swapped_for_a_scan_of_the_whole_key() {
    let server = shop();
    let none = "SELECT id FROM orders TABLESAMPLE SYSTEM (0) ORDER BY snowflake_time(id) LIMIT 1";
    let mut conn = server.connect();
    conn.run("SET enable_sort = off");
    assert_eq!(conn.text(none), "");
}

#[test]
fn rows_of_equal_time_are_still_sorted_by_the_next_column() {
    let server = shop();
    let mut conn = server.connect();
    conn.run(
        "CREATE INDEX ON orders (id, amount);
         INSERT INTO orders VALUES (0, 2), (1, 3), (2, 1);
         SET enable_sort = off",
    );
    for (order, amounts) in [("amount", "1\n2\n3"), ("id DESC", "1\n3\n2"), ("id", "2\n3\n1")] {
        let query =
            format!("SELECT amount FROM orders ORDER BY snowflake_time(id), {order} LIMIT 3");
        assert!(plan(&mut conn, &query).contains("Index"));
        assert_eq!(conn.text(&query), amounts);
    }
}

#[test]
fn a_layout_that_differs_between_rows_without_reading_them_is_sorted() {
    let server = shop();
    let mut conn = server.connect();
    conn.run("SET enable_sort = off");
    let either =
        |test| format!("CASE WHEN {test} THEN 'js53' ELSE 'twitter'::snowflake_layout END");
    let keys = "(VALUES (1), (2), (2), (3)) keys (id)";
    conn.run(&format!("INSERT INTO orders SELECT DISTINCT id FROM {keys}"));
    for (layout, rest) in [
        ("unnest('{js53, twitter}'::snowflake_layout[])".into(), "WHERE id < 4".into()),
        (either("row_number() OVER () = 2"), "WHERE id < 4".into()),
        (either("count(*) = 2"), format!("JOIN {keys} USING (id) GROUP BY id")),
    ] {
        let query = format!("SELECT snowflake_time(id, {layout})::text FROM orders {rest}");
        let times: Vec<String> =
            conn.column(&format!("{query} ORDER BY snowflake_time(id, {layout})"));
        assert!(times.is_sorted() && times.first() != times.last(), "{query}\n{times:?}");
    }
}

#[test]
fn a_list_of_values_for_a_later_column_does_not_upset_the_order() {
    let server = shop();
    let mut conn = server.connect();
    conn.run(
        "ALTER TABLE orders DROP CONSTRAINT orders_pkey;
         CREATE INDEX ON orders (id, tenant);
         SET enable_sort = off",
    );
    let query = "SELECT tenant FROM orders WHERE tenant IN (1, 2) AND id > 0
        ORDER BY snowflake_time(id) OFFSET 5 LIMIT 2";
    assert!(!plan(&mut conn, query).contains("Sort"));
    assert_eq!(conn.text(query), "1\n2");
}

#[test]
fn numbers_that_are_no_ids_get_no_place_in_time() {
    let server = dated_shop();
    let mut conn = server.connect();
    conn.run("INSERT INTO orders VALUES (-1)");
    conn.refuses("SELECT id FROM dated ORDER BY created_at LIMIT 1", "22003", "negative");
    assert_eq!(conn.text("SELECT min(created_at) FROM dated"), "2024-01-01 00:00:00+00");
    let before = "SELECT count(*) FROM dated WHERE (created_at, id) < ('2024-01-01 00:01Z', 0)";
    assert_eq!(conn.text(before), "6");
}

#[test]
fn row_security_keeps_the_order_and_hides_its_rows() {
    let server = dated_shop();
    let mut conn = server.connect();
    conn.run(
        "CREATE ROLE app;
         GRANT SELECT ON orders TO app;
         ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
         CREATE POLICY own ON orders USING (tenant = 7);
         -- Decoding this key would raise an error that quotes it.
         INSERT INTO orders VALUES (-7, 1, 8);
         SET ROLE app",
    );
    let time = "snowflake_time(id)";
    for (query, first) in [
        (format!("SELECT {time} FROM orders ORDER BY 1 LIMIT 1"), "2024-01-01 00:07:00+00"),
        (format!("SELECT min({time}) FROM orders"), "2024-01-01 00:07:00+00"),
        (
            format!(
                "SELECT {time} FROM orders WHERE ({time}, id) < ('2024-01-02Z', 0)
                 ORDER BY 1 DESC, id DESC LIMIT 1"
            ),
            "2024-01-01 23:07:50+00",
        ),
        (
            format!(
                "SELECT {time} FROM orders WHERE {time}::date = '2024-01-03' ORDER BY 1 LIMIT 1"
            ),
            "2024-01-03 00:07:00+00",
        ),
    ] {
        // Along the primary key, the tenant's rows come once an hour.
        assert_reads_in_order(&mut conn, &query, 360);
        assert_eq!(conn.text(&query), first);
    }
}
