//! Random queries give the same rows from a key's time as from a twin with a plain column.
//!
//! The schemas `keyed` and `twin` have relations of the same names, so one text serves for both.

use fastrand::Rng;
use harness::{Config, Conn};

const SEED: u64 = 20_240_310;
const QUERIES_PER_LAYOUT: usize = 250;
/// With their units in milliseconds.
const LAYOUTS: [(&str, i64); 5] = [
    ("twitter", 1),
    ("js53", 1),
    ("sonyflake", 10),
    ("daily", 1000),
    ("time=39 worker=4 sequence=20 unit=7ms epoch=2015-06-30T23:59:59.123Z", 7),
];
const ZONES: [&str; 6] = [
    "UTC",
    "America/New_York",
    "America/Havana",
    "Australia/Lord_Howe",
    "Asia/Kathmandu",
    "Pacific/Kiritimati",
];
const UNITS: [&str; 9] =
    ["milliseconds", "second", "minute", "hour", "day", "week", "month", "quarter", "century"];
const RELATIONS: [&str; 10] = [
    "plain",
    "by_tenant",
    "backwards",
    "by_time",
    "parted",
    "defaulted",
    "nested",
    "secured",
    "united",
    "united",
];

/// Three keys share each time, and the other columns are in another order than the keys.
const TABLES: &str = "
    CREATE SCHEMA base; CREATE SCHEMA keyed; CREATE SCHEMA twin;
    SET search_path = base, public;
    CREATE TABLE source AS
        SELECT row_number() OVER (ORDER BY md5(id::text)) AS n, (hashint8(id) & 3) AS tenant, *
        FROM (
            SELECT DISTINCT snowflake_encode(at, 0, 0, 0, :layout) + low AS id, at AS created_at
            FROM snowflake_layout_info(:layout),
                unnest('{2024-03-10 05:00Z, 2024-03-10 07:00Z, 2024-04-06 15:00Z, 2024-05-31 10:00Z,
                    2024-05-31 18:15Z, 2024-06-01 00:00Z, 2024-11-03 04:00Z, 2024-11-03 05:00Z,
                    2024-11-03 06:00Z, 2024-11-04 05:00Z}'::timestamptz[]) moment,
                unnest('{-30 min, -:unit ms, 0, :unit ms}'::interval[]) near,
                date_bin(':unit ms', moment + near, starts_at) at,
                unnest(ARRAY[0, 5, snowflake_min_id(starts_at + '1 us', :layout) - 1]) low
        ) ids;
    INSERT INTO source VALUES (1001, 1, NULL, NULL), (1002, 2, NULL, NULL);
    CREATE TABLE plain AS SELECT n, tenant, id FROM source ORDER BY n;
    CREATE TABLE by_tenant AS TABLE plain;
    CREATE TABLE backwards AS TABLE plain;
    CREATE TABLE by_time AS TABLE plain;
    CREATE TABLE secured AS TABLE plain;
    CREATE TABLE parted (LIKE plain) PARTITION BY RANGE (id);
    CREATE TABLE defaulted (LIKE plain) PARTITION BY RANGE (id);
    CREATE TABLE nested (LIKE plain) PARTITION BY LIST (tenant);
    CREATE TABLE nested_0 PARTITION OF nested FOR VALUES IN (0, 1) PARTITION BY RANGE (id);
    CREATE TABLE nested_1 PARTITION OF nested DEFAULT;
    -- The bounds lie between keys of the same time.
    DO $$ DECLARE t text; cut bigint[] := ARRAY[snowflake_min_id('2024-03-10 07:00Z', :layout) + 3,
        snowflake_min_id('2024-06-01Z', :layout) + 3]; BEGIN
        FOREACH t IN ARRAY '{parted, defaulted, nested_0}'::text[] LOOP
            EXECUTE format('CREATE TABLE %1$s_b PARTITION OF %1$s FOR VALUES FROM (%2$s) TO (%3$s);
                CREATE TABLE %1$s_a PARTITION OF %1$s FOR VALUES FROM (0) TO (%2$s);
                CREATE TABLE %1$s_c PARTITION OF %1$s %4$s', t, cut[1], cut[2], CASE t
                    WHEN 'defaulted' THEN 'DEFAULT'
                    ELSE format('FOR VALUES FROM (%s) TO (MAXVALUE)', cut[2]) END);
        END LOOP;
    END $$;
    INSERT INTO parted SELECT * FROM plain WHERE id IS NOT NULL;
    INSERT INTO nested TABLE parted;
    INSERT INTO defaulted TABLE plain;
    CREATE UNIQUE INDEX ON plain (id);
    CREATE INDEX ON by_tenant (tenant, id, n);
    CREATE INDEX ON backwards (id DESC NULLS LAST, n) WHERE n > 0;
    CREATE INDEX ON by_time (id);
    CREATE INDEX ON by_time (snowflake_time(id, :layout), n);
    CREATE INDEX ON secured (id, n);
    CREATE INDEX ON parted_a (id); CREATE INDEX ON parted_c (id);
    CREATE INDEX ON defaulted (id, n);
    CREATE INDEX ON nested (id, n);
    ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
    CREATE POLICY most ON secured USING (n % 3 <> 0);
    GRANT ALL ON SCHEMA base, keyed, twin TO app;
    GRANT SELECT ON ALL TABLES IN SCHEMA base TO app;
    ANALYZE source, plain, by_tenant, backwards, by_time, secured, parted, defaulted, nested;
    SET ROLE app;
    DO $$ DECLARE t text; BEGIN
        FOREACH t IN ARRAY
            '{plain, by_tenant, backwards, by_time, parted, defaulted, nested, secured}'::text[]
        LOOP
            EXECUTE format($sql$
                CREATE VIEW keyed.%1$s AS SELECT *, snowflake_time(id, :layout) AS created_at FROM %1$s;
                CREATE TABLE twin.%1$s AS SELECT * FROM source WHERE n IN (SELECT n FROM %1$s);
                ANALYZE twin.%1$s
            $sql$, t);
        END LOOP;
    END $$;
    CREATE VIEW keyed.united AS TABLE keyed.plain UNION ALL TABLE keyed.parted;
    CREATE VIEW twin.united AS TABLE twin.plain UNION ALL TABLE twin.parted";

struct TwinQueries {
    rng: Rng,
    /// The time and the key of every row that has them.
    rows: Vec<(String, String)>,
}

impl TwinQueries {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// A time, a key, a unit and a zone. The first two are mostly those of one row, or next to them.
    fn arguments(&mut self) -> [String; 4] {
        let (at, id) = self.pick(&self.rows.clone());
        let at = match self.rng.u8(..12) {
            0 => self.pick(&["NULL", "'infinity'", "'-infinity'"]).into(),
            1 => format!("'{at}'::timestamptz + '{} us'", self.pick(&[-1, 1, 500])),
            _ => format!("'{at}'"),
        };
        let id = match self.rng.u8(..6) {
            0 => self.pick(&["NULL", "0", "-9223372036854775808", "9223372036854775807"]).into(),
            _ => format!("{id} + {}", self.pick(&[0, 0, -1, 1])),
        };
        let [unit, zone] = [self.pick(&UNITS), self.pick(&ZONES)].map(|name| format!("'{name}'"));
        [format!("({at})::timestamptz"), format!("({id})::bigint"), unit, zone]
    }

    fn condition(&mut self, alias: &str, depth: u8) -> String {
        let test = self.pick(&["<", "<=", ">=", ">"]);
        let or_equal = self.pick(&[test, "="]);
        let calendar = self.pick(&[
            "@::date",
            "date_trunc($3, @)",
            "date_trunc($3, @, $4)",
            "date_trunc($3, @ AT TIME ZONE $4)",
            "(@ AT TIME ZONE $4)::date",
            "date_trunc($3, @::date)",
        ]);
        let same = calendar.replace('@', "$1");
        let value = self.pick(&[&same, &same, "$1", "$1::date", "$1::timestamp"]);
        let condition = match self.rng.u8(..if depth == 0 { 11 } else { 15 }) {
            0..2 => format!("(@, #id) {test} ($1, $2)"),
            2 => format!("({}, $2) {test} (@, #id)", self.pick(&["$1", "$1::timestamp"])),
            3 => format!("(@, {}) {test} ($1, 60)", self.pick(&["#n", "#id"])),
            4..8 => format!("{calendar} {or_equal} {value}"),
            8 => format!("@ {or_equal} $1"),
            9 => self.pick(&["#tenant = 1", "#tenant IN (0, 2)", "#n > 0", "#id IS NULL"]).into(),
            10 => self.pick(&["@ IS NOT NULL", "#id IS NOT NULL", "true"]).into(),
            11 => format!("NOT ({})", self.condition(alias, 0)),
            _ => {
                let [left, right] = [(); 2].map(|()| self.condition(alias, depth - 1));
                format!("({left} {} {right})", self.pick(&["AND", "AND", "OR"]))
            }
        };
        condition.replace('@', "#created_at").replace('#', &format!("{alias}."))
    }

    /// The columns of an order that has the time in it, and that order.
    fn order(&mut self, alias: &str) -> (String, String) {
        let columns = self.pick::<&[&str]>(&[
            &["created_at"],
            &["created_at", "id"],
            &["created_at", "id"],
            &["created_at", "n"],
            &["created_at", "id", "n"],
            &["tenant", "created_at", "id"],
        ]);
        let ways = ["ASC", "DESC", "ASC", "DESC", "DESC NULLS LAST", "NULLS FIRST"];
        let usual = self.pick(&ways);
        let mut way = || if self.rng.u8(..5) == 0 { self.pick(&ways) } else { usual };
        let columns: Vec<_> = columns.iter().map(|column| format!("{alias}.{column}")).collect();
        let order: Vec<_> = columns.iter().map(|column| format!("{column} {}", way())).collect();
        (columns.join(", "), order.join(", "))
    }

    /// Each query gives only what its order decides, so that its text is the same for any plan.
    fn query(&mut self) -> String {
        let (a, b) = (self.pick(&RELATIONS), self.pick(&RELATIONS));
        let (one, two) = (self.condition("a", 2), self.condition("b", 1));
        let from = format!("FROM {a} a WHERE {one}");
        let (columns, order) = self.order("a");
        let limit = self.pick(&["", "LIMIT 7", "LIMIT 4 OFFSET 4", "FETCH FIRST 2 ROWS WITH TIES"]);
        let join = self.pick(&["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]);
        let on = self.pick(&["a.created_at = b.created_at", "a.id = b.id", "a.n = b.n + 1"]);
        match self.rng.u8(..13) {
            0..4 => format!("SELECT {columns} {from} ORDER BY {order} {limit}"),
            4..6 => format!("SELECT min(created_at), max(created_at) {from}"),
            6 => format!("SELECT DISTINCT {columns} {from} ORDER BY {order} {limit}"),
            7 => format!("SELECT {columns}, sum(n) {from} GROUP BY {columns} ORDER BY {order}"),
            8 => format!("SELECT n, sum(n) OVER (ORDER BY {order}) {from} ORDER BY 1, 2"),
            9 => format!(
                "SELECT {columns} FROM {a} a {join} {b} b ON {on} AND {two} ORDER BY {order} {limit}"
            ),
            10 => format!(
                "SELECT a.n, b.n FROM {a} a {join} {b} b ON {on} WHERE {one} {} {two} ORDER BY 1, 2",
                self.pick(&["AND", "OR"])
            ),
            11 => format!(
                "SELECT * FROM generate_series(0, 2) t, LATERAL
                     (SELECT {columns} {from} AND tenant = t ORDER BY {order} LIMIT 3) first
                 ORDER BY t, first"
            ),
            _ => format!(
                "SELECT {columns} FROM {a} a WHERE tenant IN (1, 3) AND n IN (SELECT n FROM {b} b WHERE {two})
                 ORDER BY {order} {limit}"
            ),
        }
    }

    /// Mostly they push the planner towards the key's order, which these few rows would not.
    fn settings(&mut self) -> String {
        let mut settings = format!(
            "SET timezone = '{}'; SET plan_cache_mode = force_{}_plan;
             SET max_parallel_workers_per_gather = {};",
            self.pick(&ZONES),
            self.pick(&["generic", "custom"]),
            if self.rng.u8(..40) == 0 { 2 } else { 0 }
        );
        for method in ["seqscan", "bitmapscan", "sort", "hashjoin", "hashagg", "nestloop"] {
            settings += &format!("SET enable_{method} = {};", self.rng.u8(..4) == 0);
        }
        for work in ["join", "aggregate"] {
            settings += &format!("SET enable_partitionwise_{work} = {};", self.rng.bool());
        }
        settings
    }
}

/// The plan of the query in `schema`, and its rows after the time zone has changed under that plan.
fn run(conn: &mut Conn, schema: &str, query: &str, arguments: &str, zone: &str) -> [String; 2] {
    conn.run(&format!(
        "SET search_path = {schema}, public; DEALLOCATE ALL;
         PREPARE q (timestamptz, bigint, text, text) AS {query}"
    ));
    let plan = conn.text(&format!("EXPLAIN EXECUTE q({arguments})"));
    [plan, conn.text(&format!("SET LOCAL timezone = '{zone}'; EXECUTE q({arguments})"))]
}

#[test]
fn every_kind_of_query_gives_the_rows_of_a_twin_with_a_plain_column() {
    let mut config = Config::default().set("jit", "off").empty();
    for free in ["parallel_setup_cost", "parallel_tuple_cost"] {
        config = config.set(free, "0");
    }
    for size in ["min_parallel_table_scan_size", "min_parallel_index_scan_size"] {
        config = config.set(size, "0");
    }
    let server = config.start();
    let mut conn = server.connect();
    conn.run("CREATE ROLE app; CREATE EXTENSION snowflake_id");

    let seed = std::env::var("TWIN_SEED").map_or(SEED, |seed| seed.parse().unwrap());
    let mut rng = Rng::with_seed(seed);
    let mut seen = [("Index Cond: ((id", 0), ("Merge Append", 0), ("Merge Join", 0), ("Gather", 0)];
    for (layout, unit) in LAYOUTS {
        let tables = TABLES.replace(":layout", &format!("'{layout}'"));
        conn.run(&tables.replace(":unit", &unit.to_string()));
        let rows = conn.text("SELECT created_at, id FROM source WHERE id IS NOT NULL ORDER BY id");
        let rows = rows.lines().map(|row| row.split_once('|').unwrap());
        let rows = rows.map(|(at, id)| (at.into(), id.into())).collect();
        let mut queries = TwinQueries { rng: rng.fork(), rows };

        let (mut unsorted, mut with_rows) = (0, 0);
        for _ in 0..QUERIES_PER_LAYOUT {
            let (query, settings) = (queries.query(), queries.settings());
            let (arguments, zone) = (queries.arguments().join(", "), queries.pick(&ZONES));
            conn.run(&settings);
            let [plan, found] = run(&mut conn, "keyed", &query, &arguments, zone);
            let [_, expected] = run(&mut conn, "twin", &query, &arguments, zone);
            assert_eq!(found, expected, "{settings}\n{query}\nwith {arguments} in {zone}\n{plan}");
            unsorted += usize::from(plan.contains("Index") && !plan.contains("Sort  ("));
            with_rows += usize::from(found.len() > 1);
            seen.iter_mut().for_each(|(node, count)| *count += usize::from(plan.contains(*node)));
        }
        assert!(unsorted > QUERIES_PER_LAYOUT / 10, "only {unsorted} needed no sort");
        assert!(with_rows > QUERIES_PER_LAYOUT / 2, "only {with_rows} found rows");
        conn.run("RESET ROLE; RESET ALL; DROP SCHEMA base, keyed, twin CASCADE");
    }
    assert!(seen.iter().all(|&(_, count)| count >= 3), "{seen:?}");
}
