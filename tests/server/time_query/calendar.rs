//! Conditions on the date or the truncated time of an ID read just that period, in any time zone.

use harness::Config;

use super::shop::{days_in, plan, rows_read, shop};

#[test]
fn a_day_or_an_hour_reads_only_its_own_rows() {
    let server = shop();
    let mut conn = server.connect();
    conn.run("SET timezone = 'Asia/Kathmandu'");
    for (condition, hours) in [
        ("@::date = '2024-01-02'", 24),
        ("date(@) < '2024-01-02'", 18),
        ("'2024-01-04' < @::date", 6),
        ("@::date BETWEEN '2024-01-02' AND '2024-01-03'", 48),
        ("@::date = timestamptz '2024-01-02'", 24),
        ("@::date = '2024-01-02' OR @::date = '2024-01-05'", 30),
        ("date_trunc('day', @) = '2024-01-02'", 24),
        ("date_trunc('HOURS', @) = timestamp '2024-01-02 10:00'", 1),
        ("date_trunc('hour', @) >= '2024-01-02' AND date_trunc('hour', @) < '2024-01-02 02:00'", 2),
        ("date_trunc('day', @, 'America/Lima') = '2024-01-02 05:00Z'", 24),
        ("date_trunc('day', @)::date = '2024-01-02'", 24),
        ("(@ AT TIME ZONE 'Pacific/Auckland')::date = '2024-01-02'", 24),
        ("date_trunc('year', @ AT TIME ZONE 'PST') < '2024-01-01'", 8),
    ] {
        for table in ["orders", "events"] {
            let condition = condition.replace('@', "snowflake_time(id)");
            let query = format!("SELECT sum(amount) FROM {table} WHERE {condition}");
            let rows: i64 = conn.one(&query);
            assert_eq!((rows + 180) / 360, hours, "{query}");
            // To read a whole partition, or most of one, the planner may do without its index.
            let most = if table == "orders" { rows } else { rows + 8640 };
            let read = rows_read(&mut conn, &query);
            assert!(read <= most, "{read} rows read by {query}\n{}", plan(&mut conn, &query));
        }
    }
}

#[test]
fn a_prepared_day_follows_the_time_zone() {
    let server = shop();
    let mut conn = server.connect();
    conn.run(
        "SET plan_cache_mode = force_generic_plan;
         PREPARE given (date) AS SELECT min(snowflake_time(id)), count(*) FROM events
             WHERE snowflake_time(id)::date = $1;
         PREPARE fixed AS SELECT min(snowflake_time(id)), count(*) FROM events
             WHERE snowflake_time(id)::date = '2024-01-02'",
    );
    for (zone, start, days) in [
        ("UTC", "2024-01-02 00:00:00+00", vec![2]),
        ("Pacific/Kiritimati", "2024-01-02 00:00:00+14", vec![1, 2]),
        ("Etc/GMT+12", "2024-01-02 00:00:00-12", vec![2, 3]),
    ] {
        conn.run(&format!("SET timezone = '{zone}'"));
        for query in ["EXECUTE given('2024-01-02')", "EXECUTE fixed"] {
            assert_eq!(conn.text(query), format!("{start}|8640"));
            assert_eq!(days_in(&plan(&mut conn, query)), days);
        }
    }
}

#[test]
fn a_unit_or_a_zone_that_is_none_raises_postgresqls_error() {
    let server = shop();
    let mut conn = server.connect();
    for value in ["date_trunc('fortnight', @)", "date_trunc('day', @, 'Mars')", "@ AT TIME ZONE ''"]
    {
        let query = |time| format!("SELECT FROM orders WHERE {} < now()", value.replace('@', time));
        let theirs = conn.fails(&query("to_timestamp(amount)"));
        assert_eq!(conn.fails(&query("snowflake_time(id)")).code(), theirs.code());
    }
}

/// Each with a moment at which its clocks changed, or else with another oddity.
const CHANGES: [(&str, &str); 11] = [
    ("America/New_York", "2024-03-10 07:00Z"),
    ("America/New_York", "2024-11-03 06:00Z"),
    // By half an hour.
    ("Australia/Lord_Howe", "2024-04-06 15:00Z"),
    ("Australia/Lord_Howe", "2024-10-05 15:30Z"),
    // Midnight was skipped, midnight came twice, and a day came back after the next had begun.
    ("America/Sao_Paulo", "2018-11-04 03:00Z"),
    ("America/Havana", "2024-11-03 05:00Z"),
    ("America/St_Johns", "2010-11-07 02:31Z"),
    // A whole day was skipped.
    ("Pacific/Apia", "2011-12-30 10:00Z"),
    ("Antarctica/Troll", "2024-10-27 01:00Z"),
    // In summer, this abbreviation means one offset to `date_trunc` and another to `AT TIME ZONE`.
    ("MSK", "2010-07-01 00:00Z"),
    ("<+100>-100", "2024-03-01 00:00Z"),
];

/// `@` is the time, and `:zone` the zone. With each form goes the type of the value it is given.
const FORMS: [(&str, &str); 9] = [
    ("@::date", "date"),
    ("@::date", "timestamptz"),
    ("date_trunc('day', @)", "timestamptz"),
    ("date_trunc('hour', @)", "timestamptz"),
    ("date_trunc('hour', @)", "timestamp"),
    ("date_trunc('month', @)::date", "date"),
    ("date_trunc('day', @, :zone)", "timestamptz"),
    ("(@ AT TIME ZONE :zone)", "timestamp"),
    ("date_trunc('hour', @ AT TIME ZONE :zone) AT TIME ZONE :zone", "timestamptz"),
];

#[test]
fn no_row_is_lost_where_the_clocks_change() {
    const LAYOUT: &str = "'time=43 sequence=20 epoch=1970-01-01'";
    let server = Config::default().set("jit", "off").set("enable_seqscan", "off").start();
    let mut conn = server.connect();
    conn.run("CREATE TABLE t (id bigint PRIMARY KEY, at timestamptz)");
    for (zone, moment) in CHANGES {
        let session = if zone == "MSK" { "UTC" } else { zone };
        conn.run(&format!(
            "SET timezone = '{session}'; TRUNCATE t;
             INSERT INTO t SELECT snowflake_encode(at, 0, 0, 0, {LAYOUT}), at FROM (
                 SELECT date_bin('30 min', '{moment}', timestamptz 'epoch') + n * interval '30 min' - less
                 FROM generate_series(-52, 52) n, unnest('{{0, 1 ms}}'::interval[]) less
             ) times (at)"
        ));
        for (form, kind) in FORMS {
            let form = form.replace(":zone", &format!("'{zone}'"));
            let ours = form.replace('@', &format!("snowflake_time(id, {LAYOUT})"));
            let differences = ["<", "<=", ">=", ">"].map(|test| {
                format!(
                    "(SELECT count(*) FROM t WHERE {ours} {test} v)
                     <> (SELECT count(*) FROM plain WHERE value {test} v)"
                )
            });
            // The values lie near the change and near the midnights around it.
            let query = format!(
                "WITH plain AS MATERIALIZED (SELECT {} AS value FROM t)
                 SELECT v FROM (
                     SELECT DISTINCT at::{kind} FROM t WHERE extract(second FROM at) = 0 AND (
                         abs(extract(epoch FROM at - '{moment}')) <= 2 * 3600
                         OR extract(hour FROM at AT TIME ZONE '{zone}') IN (23, 0))
                 ) near (v) WHERE {}",
                form.replace('@', "at"),
                differences.join(" OR ")
            );
            assert_eq!(plan(&mut conn, &query).matches("Index Cond").count(), 4, "{query}");
            assert_eq!(conn.text(&query), "", "in {zone}: {query}");
        }
    }
}
