//! The rewrite of time conditions never changes an answer: random queries, with it and without.

use fastrand::Rng;
use harness::{Config, Conn, Stage};

const SEED: u64 = 20_101_104;
const QUERIES_PER_LAYOUT: usize = 300;
/// With their units in microseconds. All but `js53` reach the largest `bigint`.
const LAYOUTS: [(&str, i64); 5] = [
    ("twitter", 1000),
    ("js53", 1000),
    ("sonyflake", 10_000),
    ("daily", 1_000_000),
    ("time=39 worker=4 sequence=20 unit=7ms epoch=2015-06-30T23:59:59.123Z", 7000),
];
const ZONES: [&str; 4] = ["UTC", "America/New_York", "Asia/Kathmandu", "Pacific/Kiritimati"];
const RELATIONS: [&str; 7] = ["plain", "parted", "secured", "remote", "dated", "united", "barrier"];

/// Rows on and around `moments`, with the lowest and the highest ID of each tick.
const TABLES: &str = "
    CREATE TABLE moments AS SELECT at FROM snowflake_layout_info(:layout), unnest(ARRAY[
        starts_at, ends_at,
        -- Midnight in each zone, then the hours that New York skipped and repeated.
        '2024-06-01 00:00Z', '2024-06-01 04:00Z', '2024-05-31 18:15Z', '2024-05-31 10:00Z',
        '2024-03-10 07:00Z', '2024-11-03 05:30Z', '2024-11-03 06:30Z'
    ]) at;
    CREATE TABLE plain AS
        SELECT row_number() OVER (ORDER BY id) AS n, id, at FROM (
            SELECT snowflake_encode(near, 0, 0, 0, :layout) + low AS id, at
            FROM moments, snowflake_layout_info(:layout), generate_series(-2, 2) ticks,
                LATERAL (SELECT at + ticks * interval ':unit us') t (near),
                unnest(ARRAY[0, snowflake_min_id(starts_at + '1 us', :layout) - 1]) low
            WHERE near >= starts_at AND near < ends_at
            UNION ALL VALUES (NULL::bigint, NULL::timestamptz), (NULL, now())
        ) ids;
    CREATE INDEX ON plain (id);
    CREATE TABLE parted (LIKE plain INCLUDING INDEXES) PARTITION BY RANGE (id);
    CREATE TABLE early PARTITION OF parted
        FOR VALUES FROM (0) TO (snowflake_min_id('2024-06-01Z', :layout));
    CREATE TABLE late PARTITION OF parted
        FOR VALUES FROM (snowflake_min_id('2024-06-01Z', :layout))
        TO (snowflake_min_id('2024-11-03 06:30Z', :layout));
    CREATE TABLE rest PARTITION OF parted DEFAULT;
    INSERT INTO parted TABLE plain;
    CREATE TABLE secured AS TABLE plain;
    CREATE INDEX ON secured (id);
    ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
    CREATE POLICY most ON secured USING (n % 3 <> 0);
    CREATE VIEW dated AS SELECT *, (snowflake_decode(id, :layout)).created_at FROM parted;
    CREATE VIEW united AS
        SELECT *, snowflake_time(id, :layout) AS created_at FROM plain UNION ALL
        SELECT *, snowflake_time(id, :layout) FROM parted;
    CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM dated WHERE n % 5 <> 0;
    CREATE FOREIGN TABLE remote (n bigint, id bigint, at timestamptz)
        SERVER bare OPTIONS (schema_name 'public');
    INSERT INTO remote TABLE plain;
    CREATE FUNCTION stable(value anyelement) RETURNS anyelement
        LANGUAGE plpgsql STABLE AS 'BEGIN RETURN value; END';
    ANALYZE plain, parted, secured;
    GRANT ALL ON ALL TABLES IN SCHEMA trial TO app";

struct Queries {
    rng: Rng,
    layout: &'static str,
    unit_us: i64,
    moments: Vec<String>,
}

impl Queries {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn literal(&mut self, kind: &str) -> String {
        if self.rng.u8(..5) == 0 {
            // The ends of each type. In some zones, their casts to timestamptz overflow.
            let (first, last) = match kind {
                "date" => ("'4714-11-24 BC'", "'5874897-12-31'"),
                "timestamp" => ("'4714-11-24 BC'", "'294276-12-31 23:59'"),
                _ => ("'4714-11-24 00:00Z BC'", "'294276-12-31 23:59Z'"),
            };
            let value = self.pick(&["NULL", "'infinity'", "'-infinity'", first, last]);
            return format!("{value}::{kind}");
        }
        let moment = self.pick(&self.moments.clone());
        let ticks = self.pick(&[0, 0, 0, -1, 1, -2]);
        let offset = ticks * self.unit_us + self.pick(&[0, 0, 0, 0, -1, 1, 500, -1000, 1000]);
        // Immutable, so that the planner sees a constant. The last zone hits New York's gap.
        let zone = self.pick(&["UTC", "America/New_York", "Etc/GMT+5"]);
        let zone = if kind == "timestamptz" { "UTC" } else { zone };
        let local = format!("(timestamptz '{moment}' AT TIME ZONE '{zone}' + '{offset} us')");
        match kind {
            "timestamptz" => format!("({local} AT TIME ZONE 'UTC')"),
            _ => format!("{local}::{kind}"),
        }
    }

    fn range_literal(&mut self) -> String {
        if self.rng.u8(..8) == 0 {
            return format!("{}::tstzrange", self.pick(&["NULL", "'empty'", "'(,)'"]));
        }
        let (a, b) = (self.literal("timestamptz"), self.literal("timestamptz"));
        let ends = self.pick(&["[]", "[)", "(]", "()"]);
        format!(
            "CASE WHEN {a} > {b} THEN tstzrange({b}, {a}, '{ends}') ELSE tstzrange({a}, {b}, '{ends}') END"
        )
    }

    /// `literal` as a constant, a stable expression or a subquery; or else one of `others`.
    fn disguise(&mut self, literal: String, others: &[&str]) -> String {
        match self.rng.u8(..6) {
            0 => format!("stable({literal})"),
            1 => format!("(SELECT {literal})"),
            2 => self.pick(others).into(),
            _ => literal,
        }
    }

    fn operand(&mut self, aliases: &[&str]) -> String {
        let kind = self.pick(&["timestamptz", "timestamptz", "timestamp", "date"]);
        let (literal, column) = (self.literal(kind), format!("{}.at", self.pick(aliases)));
        self.disguise(literal, &["$1", "$2", "$3", &column])
    }

    /// `@a` stands for the time of `a.id`.
    fn condition(&mut self, aliases: &[&str], depth: u8) -> String {
        let alias = self.pick(aliases);
        let operator = self.pick(&["<", "<=", "=", ">=", ">", "<", "<=", "=", ">=", ">", "<>"]);
        let (x, y) = (self.operand(aliases), self.operand(aliases));
        let range = self.range_literal();
        let range = self.disguise(range, &["$4"]);
        match self.rng.u8(..if depth == 0 { 8 } else { 16 }) {
            0..2 => format!("@{alias} {operator} {x}"),
            2..4 => format!("{x} {operator} @{alias}"),
            4 => {
                format!("@{alias} {} {x} AND {y}", self.pick(&["BETWEEN", "BETWEEN SYMMETRIC"]))
            }
            5 => format!("@{alias} <@ {range}"),
            6 => format!("{range} @> @{alias}"),
            7 => {
                let other = self.pick(&["n % 7 = 0", "id IS NULL", "id IS NOT NULL", "id < 5"]);
                format!("(@{alias} {operator} {x} {} {alias}.{other})", self.pick(&["AND", "OR"]))
            }
            8..10 => format!("NOT ({})", self.condition(aliases, depth - 1)),
            10 => {
                let test = self.pick(&["IS NULL", "IS FALSE", "IS NOT TRUE", "= false"]);
                format!("({}) {test}", self.condition(aliases, depth - 1))
            }
            _ => {
                let [left, right] = [(); 2].map(|()| self.condition(aliases, depth - 1));
                format!("({left} {} {right})", self.pick(&["AND", "OR"]))
            }
        }
    }

    /// One query that may be rewritten, and the same with every time hidden from the planner.
    fn pair(&mut self) -> [String; 2] {
        let (a, b) = (self.pick(&RELATIONS), self.pick(&RELATIONS));
        let one = self.condition(&["a"], 2);
        let (on, both) = (self.condition(&["a", "b"], 1), self.condition(&["a", "b"], 1));
        let join = self.pick(&["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]);
        let not = self.pick(&["", "NOT"]);
        let writable = !["united", "barrier"].contains(&a);
        // A change that reaches a counter key is refused.
        let dated =
            format!("({one}) AND a.id >= (SELECT _snowflake.counter_limit('{}'))", self.layout);
        let rows = match self.rng.u8(..10) {
            0 if writable => format!("DELETE FROM {a} a WHERE {dated} RETURNING n"),
            1 if writable => format!("UPDATE {a} a SET n = n + 3 WHERE {dated} RETURNING n"),
            2 => format!("SELECT a.n, b.n FROM {a} a {join} {b} b ON a.n = b.n + 1 AND {on}"),
            3 => format!("SELECT a.n, b.n FROM {a} a {join} {b} b ON a.n = b.n * 2 WHERE {both}"),
            // postgres_fdw sends broken SQL for a semi-join of two foreign tables under a condition
            // that it has to check itself, whatever that condition is.
            4 if [a, b] != ["remote"; 2] => format!(
                "SELECT n FROM {a} a WHERE {not} EXISTS (SELECT FROM {b} b WHERE b.n % 9 = 0 AND {on})"
            ),
            5 => format!("SELECT min(id), max(id) FROM {a} a WHERE {one}"),
            _ => format!("SELECT n FROM {a} a WHERE {one}"),
        };
        let query = format!("WITH r AS ({rows}) SELECT r::text FROM r ORDER BY 1");
        let literal = format!("'{}'", self.layout);
        let layout = self.pick(&[&literal, &literal, "$5"]);
        let (mut open, mut hidden) = (query.clone(), query);
        for (alias, relation) in [("a", a), ("b", b)] {
            let call = format!("snowflake_time({alias}.id, {layout})");
            let spelling = match self.rng.u8(..3) {
                0 => call.clone(),
                1 => format!("(snowflake_decode({alias}.id, {layout})).created_at"),
                _ if ["dated", "united", "barrier"].contains(&relation) => {
                    format!("{alias}.created_at")
                }
                _ => format!("snowflake_time(layout => {layout}, id => {alias}.id)"),
            };
            open = open.replace(&format!("@{alias}"), &spelling);
            hidden = hidden.replace(&format!("@{alias}"), &format!("greatest({call})"));
        }
        [open, hidden]
    }

    fn settings(&mut self) -> String {
        format!(
            "SET timezone = '{}'; SET plan_cache_mode = {}; SET enable_seqscan = {}",
            self.pick(&ZONES),
            self.pick(&["force_generic_plan", "force_custom_plan"]),
            self.rng.bool()
        )
    }

    fn arguments(&mut self) -> String {
        let times = ["timestamptz", "timestamp", "date"].map(|kind| self.literal(kind)).join(", ");
        format!("{times}, {}, '{}'", self.range_literal(), self.layout)
    }
}

/// The rows of a query, which is rolled back, and how often its plan decodes an ID.
fn run(conn: &mut Conn, query: &str, arguments: &str) -> (String, usize) {
    conn.run(&format!(
        "DEALLOCATE ALL; PREPARE q (timestamptz, timestamp, date, tstzrange, snowflake_layout) AS {query}"
    ));
    let plan = conn.text(&format!("EXPLAIN EXECUTE q({arguments})"));
    let decodes =
        plan.matches("snowflake_time(").count() + plan.matches("snowflake_decode(").count();
    (conn.text(&format!("BEGIN; EXECUTE q({arguments}); ROLLBACK")), decodes)
}

#[test]
fn random_queries_give_the_same_rows_with_and_without_the_rewrite() {
    let bare = Config::default().stage(Stage::current().without_extension()).empty().start();
    bare.connect().run("CREATE TABLE remote (n bigint, id bigint, at timestamptz)");
    bare.connect().fails("CREATE EXTENSION snowflake_id");
    let server = Config::default().set("jit", "off").start();
    let mut conn = server.connect();
    conn.run(&format!(
        "CREATE ROLE app;
         CREATE EXTENSION postgres_fdw;
         CREATE SERVER bare FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{}', port '{}');
         CREATE USER MAPPING FOR PUBLIC SERVER bare
             OPTIONS (user 'postgres', password_required 'false');
         SET search_path = trial, public",
        bare.dir().display(),
        bare.port()
    ));

    let mut rng = Rng::with_seed(SEED);
    for (layout, unit_us) in LAYOUTS {
        conn.run("CREATE SCHEMA trial; GRANT USAGE ON SCHEMA trial TO app");
        conn.run(
            &TABLES
                .replace(":layout", &format!("'{layout}'"))
                .replace(":unit", &unit_us.to_string()),
        );
        let has_largest: bool = conn.one(&format!("SELECT max(id) = {} FROM plain", i64::MAX));
        assert_eq!(has_largest, layout != "js53");
        let moments = conn.column("SELECT at::text FROM moments");
        let mut queries = Queries { rng: rng.fork(), layout, unit_us, moments };

        conn.run("SET ROLE app");
        let (mut rewritten, mut with_rows) = (0, 0);
        for _ in 0..QUERIES_PER_LAYOUT {
            let ([open, hidden], settings) = (queries.pair(), queries.settings());
            let arguments = queries.arguments();
            conn.run(&settings);
            let (found, decodes) = run(&mut conn, &open, &arguments);
            let (expected, all_decodes) = run(&mut conn, &hidden, &arguments);
            assert_eq!(found, expected, "{settings}\n{open}\nwith {arguments}");
            rewritten += usize::from(decodes < all_decodes);
            with_rows += usize::from(!found.is_empty());
        }
        assert!(rewritten > QUERIES_PER_LAYOUT / 2, "only {rewritten} were rewritten");
        assert!(with_rows > QUERIES_PER_LAYOUT / 2, "only {with_rows} found rows");
        conn.run("RESET ROLE; TRUNCATE remote; DROP SCHEMA trial CASCADE");
    }
}
