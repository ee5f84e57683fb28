//! Queries on an ID's time against the same on an indexed column, and what other queries pay.
//!
//! `TIME_QUERY_ROWS` sets another size than ten million rows, for a quick try.

use harness::Conn;

use crate::measure::{interleave, least, median, production, seconds};
use crate::report::{Report, Target};

const HOUR: &str = "BETWEEN '2025-01-15 12:00Z' AND '2025-01-15 12:59:59.999Z'";

/// Thirty days of rows. `dated` is the usual design, with a time column that has its own indexes.
/// `keyed` has the key alone, and a view gives it the column. Each also has a form in daily parts.
const TABLES: &str = "
    SET maintenance_work_mem = '512MB';
    CREATE UNLOGGED TABLE dated AS
        SELECT snowflake_encode(at, 0, 1, 0) AS id, n AS total, n % 100 AS tenant, at AS created_at
        FROM (SELECT generate_series(0, :rows - 1) n) rows,
            date_trunc('milliseconds', timestamp '2025-01-01' + n * interval '30 days' / :rows) t,
            timezone('UTC', t) at;
    CREATE UNLOGGED TABLE keyed AS SELECT id, total, tenant FROM dated;
    CREATE TABLE dated_parts (LIKE dated) PARTITION BY RANGE (created_at);
    CREATE TABLE keyed_parts (LIKE keyed) PARTITION BY RANGE (id);
    DO $$ DECLARE day date; BEGIN FOR n IN 0..29 LOOP
        day := date '2025-01-01' + n;
        EXECUTE format('CREATE UNLOGGED TABLE dated_%s PARTITION OF dated_parts
            FOR VALUES FROM (%L) TO (%L)', n, day, day + 1);
        EXECUTE format('CREATE UNLOGGED TABLE keyed_%s PARTITION OF keyed_parts
            FOR VALUES FROM (%s) TO (%s)', n, snowflake_min_id(day), snowflake_min_id(day + 1));
    END LOOP; END $$;
    INSERT INTO dated_parts TABLE dated;
    INSERT INTO keyed_parts TABLE keyed;
    CREATE INDEX ON dated (created_at);
    CREATE INDEX ON dated (created_at, id);
    CREATE INDEX ON dated (tenant, created_at, id);
    CREATE INDEX ON dated_parts (created_at, id);
    ALTER TABLE keyed ADD PRIMARY KEY (id);
    CREATE INDEX ON keyed (tenant, id);
    ALTER TABLE keyed_parts ADD PRIMARY KEY (id);
    CREATE VIEW keyed_view AS SELECT *, snowflake_time(id) AS created_at FROM keyed;
    CREATE VIEW keyed_parts_view AS SELECT *, snowflake_time(id) AS created_at FROM keyed_parts";

/// Each kind of query, and what to ask the column instead where that query would not use its index.
const KINDS: [(&str, &str, Option<&str>); 7] = [
    ("the newest 20", "SELECT * FROM :rows ORDER BY created_at DESC LIMIT 20", None),
    ("the oldest 20, by time and id", "SELECT * FROM :rows ORDER BY created_at, id LIMIT 20", None),
    ("min", "SELECT min(created_at) FROM :rows", None),
    ("max", "SELECT max(created_at) FROM :rows", None),
    (
        "a keyset page",
        "SELECT * FROM :rows
         AND (created_at, id) < ('2025-01-15 12:00Z', snowflake_min_id('2025-01-15 12:00Z'))
         ORDER BY created_at DESC, id DESC LIMIT 20",
        None,
    ),
    (
        "a day by ::date",
        "SELECT sum(total) FROM :rows AND created_at::date = '2025-01-15'",
        Some(
            "SELECT sum(total) FROM :rows AND created_at >= '2025-01-15' AND created_at < '2025-01-16'",
        ),
    ),
    (
        "an hour by date_trunc",
        "SELECT sum(total) FROM :rows AND date_trunc('hour', created_at) = '2025-01-15 12:00'",
        Some(
            "SELECT sum(total) FROM :rows
             AND created_at >= '2025-01-15 12:00' AND created_at < '2025-01-15 13:00'",
        ),
    ),
];

/// The same rows by key and by column.
const PLACES: [(&str, [&str; 2]); 3] = [
    ("", ["keyed_view WHERE true", "dated WHERE true"]),
    (", of one tenant", ["keyed_view WHERE tenant = 7", "dated WHERE tenant = 7"]),
    (", in 30 partitions", ["keyed_parts_view WHERE true", "dated_parts WHERE true"]),
];

pub fn run(report: &mut Report) {
    on_rows(report, 1_000_000);
    unrelated_planning(report);
}

pub fn run_scale(report: &mut Report) {
    on_rows(report, 10_000_000);
}

fn on_rows(report: &mut Report, rows: u32) {
    let server = production().start();
    let mut conn = server.connect();
    conn.run(&TABLES.replace(":rows", &rows.to_string()));
    conn.run("VACUUM ANALYZE");
    report.figure("rows", rows.into(), "");
    one_hour(report, &mut conn, rows);
    each_kind(report, &mut conn);
}

fn each_kind(report: &mut Report, conn: &mut Conn) {
    // Days in this zone start within a partition.
    conn.run("SET timezone = 'America/New_York'");
    for (kind, query, for_column) in KINDS {
        for (place, [keyed, dated]) in PLACES {
            let queries = [
                query.replace(":rows", keyed),
                for_column.unwrap_or(query).replace(":rows", dated),
            ];
            let answers = queries.each_ref().map(|query| conn.text(query));
            assert!(!answers[0].is_empty() && answers[0] == answers[1], "{queries:?} differ");

            let samples = interleave(5, 2, |i| 1000.0 * seconds(|| conn.run(&queries[i])));
            let [by_key, by_column] = queries.each_ref().map(|query| buffers(conn, query));
            report.figure(&format!("{kind}{place}, by key"), median(&samples[0]), "ms");
            report.figure("  by an indexed column", median(&samples[1]), "ms");
            report.check(
                &format!("  buffers for {kind}{place}: {by_key} over {by_column}"),
                by_key / by_column,
                Target::AtMost(1.5),
            );
        }
    }
}

fn one_hour(report: &mut Report, conn: &mut Conn, rows: u32) {
    let queries = [
        format!("SELECT sum(total) FROM keyed WHERE snowflake_time(id) {HOUR}"),
        format!("SELECT sum(total) FROM dated WHERE created_at {HOUR}"),
        // The planner does not look into `greatest`, so this decodes every ID.
        format!("SELECT sum(total) FROM keyed WHERE greatest(snowflake_time(id)) {HOUR}"),
    ];
    let sums = queries.each_ref().map(|query| conn.one::<i64>(query));
    assert_eq!(sums, [sums[0]; 3], "the queries must find the same rows");

    let samples = interleave(9, queries.len(), |i| 1000.0 * seconds(|| conn.run(&queries[i])));
    let [by_key, by_index, by_scan] = [0, 1, 2].map(|i| median(&samples[i]));
    report.figure("one hour, by key", by_key, "ms");
    report.figure("  by an index on created_at", by_index, "ms");
    report.figure("  by decoding every row", by_scan, "ms");
    report.check(
        "  times faster by key than by decoding",
        by_scan / by_key,
        Target::AtLeast(f64::from(rows) / 100_000.0),
    );

    let [by_key, by_index] = [0, 1].map(|i| buffers(conn, &queries[i]));
    report.figure("buffers read by an index on created_at", by_index, "");
    report.check("buffers read by key", by_key, Target::AtMost(by_index));
}

fn buffers(conn: &mut Conn, query: &str) -> f64 {
    let plan = conn.text(&format!("EXPLAIN (ANALYZE, BUFFERS, FORMAT YAML) {query}"));
    // The first figures are those of the top node, which include its children's.
    let first = |name: &str| -> f64 {
        plan.lines().find_map(|line| line.trim().strip_prefix(name)).unwrap().parse().unwrap()
    };
    first("Shared Hit Blocks: ") + first("Shared Read Blocks: ")
}

/// Two backends differ by more than the hooks cost, so each round compares a new pair.
fn unrelated_planning(report: &mut Report) {
    const PAIRS: usize = 40;
    const PLANS: u32 = 200;
    let server = production().start();
    server.connect().run(
        "CREATE TABLE a (id bigint PRIMARY KEY, created_at timestamptz);
         CREATE TABLE b (id bigint PRIMARY KEY, a_id bigint);
         CREATE FUNCTION plus(bigint) RETURNS bigint IMMUTABLE RETURN $1 + 1",
    );
    // The query reaches every hook, and an inlined function gives it a dependency as ours have.
    let plan_often = format!(
        "DO $$ BEGIN FOR i IN 1..{PLANS} LOOP
             EXECUTE 'EXPLAIN SELECT plus(a.id) FROM a JOIN b ON a_id = a.id
                 WHERE created_at > now() AND b.id = 1 ORDER BY created_at';
         END LOOP; END $$"
    );
    let ratios = (0..PAIRS).map(|_| {
        let mut conns = [server.connect(), server.connect()];
        conns[1].run("LOAD 'snowflake_id'");
        let samples = interleave(10, 2, |i| seconds(|| conns[i].run(&plan_often)));
        least(&samples[1]) / least(&samples[0])
    });
    let ratio = median(&ratios.collect::<Vec<_>>());
    report.check(
        "planning an unrelated query, with the library over without",
        ratio,
        Target::AtMost(1.01),
    );
}
