//! Planning a large query takes little more memory with time queries than without them.

use harness::{Config, Conn, Server};

use super::shop::{estimate, rows_read};

const DAYS: usize = 365;

/// A row an hour for a year: in one table, in a partition a day, in those under a partition a
/// month, and in a union of the days.
fn year() -> Server {
    let server = Config::default().set("max_parallel_workers_per_gather", "0").start();
    let days: Vec<_> = (0..DAYS)
        .map(|day| format!("SELECT id, snowflake_time(id) AS created_at FROM daily_{day}"))
        .collect();
    server.connect().run(&format!(
        "CREATE TABLE whole (id bigint PRIMARY KEY);
         INSERT INTO whole SELECT snowflake_min_id(at)
             FROM generate_series(timestamptz '2023-01-01Z', '2023-12-31 23:00Z', '1 hour') at;
         CREATE TABLE daily (LIKE whole INCLUDING INDEXES) PARTITION BY RANGE (id);
         CREATE TABLE nested (LIKE whole INCLUDING INDEXES) PARTITION BY RANGE (id);
         DO $$ DECLARE day date; part text := 'CREATE TABLE %s_%s PARTITION OF %s
             FOR VALUES FROM (snowflake_min_id(%L)) TO (snowflake_min_id(%L))';
         BEGIN FOR n IN 0..{DAYS} - 1 LOOP
             day := date '2023-01-01' + n;
             EXECUTE format(part, 'daily', n, 'daily', day, day + 1);
             IF extract(day FROM day) = 1 THEN
                 EXECUTE format(part || ' PARTITION BY RANGE (id)',
                     'month', extract(month FROM day), 'nested', day, day + interval '1 month');
             END IF;
             EXECUTE format(part, 'nested', n, 'month_' || extract(month FROM day), day, day + 1);
         END LOOP; END $$;
         INSERT INTO daily TABLE whole; INSERT INTO nested TABLE whole;
         CREATE VIEW united AS {};
         ANALYZE",
        days.join(" UNION ALL ")
    ));
    server
}

/// `arm` for each of `count` days all over the year, joined by `OR`. `:day` is the day's number.
fn any_of(count: usize, arm: &str) -> String {
    let arms = (0..count).map(|n| arm.replace(":day", &(n * DAYS / count).to_string()));
    arms.collect::<Vec<_>>().join(" OR ").replace('@', "snowflake_time(id)")
}

const ON_THE_DAY: &str = "@::date = date '2023-01-01' + :day";

/// A simple query is planned in the memory of its message, which the query itself can look at.
fn bytes_to_plan(conn: &mut Conn, query: &str) -> i64 {
    let bytes = conn.text(&format!(
        "SELECT used_bytes FROM pg_backend_memory_contexts WHERE name = 'MessageContext'
         UNION ALL SELECT count(*) FROM ({query} OFFSET 0) query LIMIT 1"
    ));
    bytes.parse().unwrap()
}

#[test]
fn large_queries_are_planned_in_a_small_multiple_of_postgresqls_own_memory() {
    let server = year();
    let mut conn = server.connect();
    let truncated = "date_trunc('day', @, 'America/Lima') = date '2023-01-01' + :day";
    let between = "@ BETWEEN now() - interval ':day days' AND now() - interval ':day days -1 hour'";
    let of_union = any_of(30, "created_at::date = date '2023-01-01' + :day");
    let joins = (1..60).map(|n| {
        let days = any_of(8, ON_THE_DAY).replace("(id)", &format!("(t{n}.id)"));
        (format!("LEFT JOIN whole t{n} ON t{n}.id = t0.id + {n}"), format!("({days})"))
    });
    let (joins, days): (Vec<_>, Vec<_>) = joins.unzip();
    for (factor, query) in [
        (1.5, format!("daily WHERE {}", any_of(30, ON_THE_DAY))),
        (1.5, format!("daily WHERE {}", any_of(30, truncated))),
        (1.5, format!("nested WHERE {}", any_of(30, ON_THE_DAY))),
        (1.5, format!("united WHERE {of_union}")),
        (1.5, format!("whole WHERE {}", any_of(1000, ON_THE_DAY))),
        (3.0, format!("daily WHERE {}", any_of(1, ON_THE_DAY))),
        (3.0, format!("daily WHERE {}", any_of(30, between))),
        (3.0, "daily ORDER BY snowflake_time(id)".into()),
        (3.0, format!("whole t0 {} WHERE {}", joins.join(" "), days.join(" AND "))),
    ] {
        let [off, on] = ["off", "on"].map(|setting| {
            conn.run(&format!("SET snowflake_id.time_queries = {setting}"));
            bytes_to_plan(&mut conn, &format!("SELECT FROM {query}"))
        });
        assert!(off > 1 << 20, "only {off} bytes were seen for {query:.200}");
        assert!(on as f64 <= factor * off as f64, "{on} bytes against {off} for {query:.200}");
    }
}

#[test]
fn many_days_over_many_partitions_still_read_only_those_days() {
    let server = year();
    let mut conn = server.connect();
    let days = any_of(30, ON_THE_DAY);
    for (table, rows) in
        [("daily", 720), ("nested", 720), ("(TABLE daily UNION ALL TABLE nested) u", 1440)]
    {
        let query = format!("SELECT count(*) FROM {table} WHERE {days}");
        assert_eq!((conn.one(&query), rows_read(&mut conn, &query)), (rows, rows), "{table}");
    }
    let of_union = any_of(30, "created_at::date = date '2023-01-01' + :day");
    assert_eq!(conn.text(&format!("SELECT count(*) FROM united WHERE {of_union}")), "720");

    // Only the partitions that pruning has left count. These few get the ranges, and with them the
    // key's statistics, where PostgreSQL by itself expects one row of each.
    let week = (1..=7).map(|day| format!("snowflake_time(id)::date = '2023-01-0{day}'"));
    let week = week.collect::<Vec<_>>().join(" OR ");
    let query =
        format!("SELECT FROM daily WHERE id < snowflake_min_id('2023-01-08Z') AND ({week})");
    assert!(estimate(&mut conn, &query) > 100.0);
}
