//! The random queries of `twin`.
//!
//! Their parameters are a time, a key, a unit, a zone and the layout.

use fastrand::Rng;

pub const ZONES: [&str; 6] = [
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
/// Where a parameter's value may come from. `o` is a row of [`OUTER_ROWS`].
const SOURCES: [&str; 4] = ["$?", "(SELECT $?)", "o.p?", "(SELECT o.p?)"];
/// No parallel worker may call this function.
const RESTRICTED_LAYOUT: &str = "base.restricted($5)";
/// The second row makes a plan run again with other bounds.
const OUTER_ROWS: &str =
    "(VALUES ($1, $2, $3, $4, $5), ($1 + '1 day', $2, 'day', 'UTC', $5)) o (p1, p2, p3, p4, p5)";

fn layouts() -> Vec<String> {
    let sources = SOURCES.iter().map(|source| source.replace('?', "5"));
    sources.chain([RESTRICTED_LAYOUT.into()]).collect()
}

/// `query` with the twin's column in place of each time that it decodes itself.
pub fn without_decoding(query: &str) -> String {
    let calls = layouts().into_iter().map(|layout| format!("snowflake_time(id, {layout})"));
    calls.fold(query.into(), |query, call| query.replace(&call, "created_at"))
}

pub struct TwinQueries {
    pub rng: Rng,
    /// The time and the key of every row that has them.
    pub rows: Vec<(String, String)>,
}

impl TwinQueries {
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// A time, a key, a unit and a zone. The first two are mostly those of one row, or next to them.
    pub fn arguments(&mut self) -> [String; 4] {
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

    /// A relation whose time is the view's, or is decoded in a layout that is no constant.
    fn relation(&mut self) -> String {
        let (name, layout) = (self.pick(&RELATIONS), self.pick(&layouts()));
        match self.rng.bool() {
            true => format!("(TABLE {name})"),
            false => format!(
                "(SELECT n, tenant, id, snowflake_time(id, {layout}) AS created_at FROM {name})"
            ),
        }
    }

    /// `condition` with some of its parameters taken from subqueries or from the outer row.
    fn with_sources(&mut self, condition: String) -> String {
        ["1", "2", "3", "4"].into_iter().fold(condition, |condition, number| {
            let source = if self.rng.bool() { self.pick(&SOURCES) } else { SOURCES[0] };
            condition.replace(&format!("${number}"), &source.replace('?', number))
        })
    }

    /// So many days that, where a relation has members, their ranges are only used for pruning.
    fn many_days(alias: &str) -> String {
        let day = |n| format!("{alias}.created_at::date = ($1 + '{} days')::date", 2 * n);
        format!("({})", (-65..65).map(day).collect::<Vec<_>>().join(" OR "))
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
        let kind = self.rng.u8(..if depth == 0 { 11 } else { 15 });
        let condition = match kind {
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
        let condition = if kind < 11 { self.with_sources(condition) } else { condition };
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

    /// A query that reads the outer row runs once for each, in a join or in a subquery.
    pub fn query(&mut self) -> String {
        let query = self.inner_query();
        if !query.contains("o.p") {
            query
        } else if self.rng.bool() {
            // The twin may not need the outer row. Reading it keeps the two loops in this order.
            format!(
                "SELECT q.* FROM {OUTER_ROWS}, LATERAL (SELECT p1, * FROM ({query}) q OFFSET 0) q"
            )
        } else {
            format!("SELECT unnest(ARRAY(SELECT q::text FROM ({query}) q)) FROM {OUTER_ROWS}")
        }
    }

    /// Each query gives only what its order decides, so that its text is the same for any plan.
    fn inner_query(&mut self) -> String {
        let (a, b) = (self.relation(), self.relation());
        let one = match self.rng.u8(..40) {
            0 => Self::many_days("a"),
            // A condition on the time would keep workers from the table wherever its layout does.
            1..10 => "a.n % 7 <> 0".into(),
            _ => self.condition("a", 2),
        };
        let two = self.condition("b", 1);
        let from = format!("FROM {a} a WHERE {one}");
        let (columns, order) = self.order("a");
        let limit = self.pick(&["", "LIMIT 7", "LIMIT 4 OFFSET 4", "FETCH FIRST 2 ROWS WITH TIES"]);
        let join = self.pick(&["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]);
        let on = self.pick(&["a.created_at = b.created_at", "a.id = b.id", "a.n = b.n + 1"]);
        match self.rng.u8(..14) {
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
            // Here the planner sees the outer row's values as the columns of a joined relation.
            12 => format!(
                "SELECT {columns} FROM {OUTER_ROWS} {} LATERAL {a} a ON {one} ORDER BY {order} {limit}",
                self.pick(&["JOIN", "LEFT JOIN"])
            ),
            _ => format!(
                "SELECT {columns} FROM {a} a WHERE tenant IN (1, 3) AND n IN (SELECT n FROM {b} b WHERE {two})
                 ORDER BY {order} {limit}"
            ),
        }
    }

    /// Mostly they push the planner towards the key's order, which these few rows would not.
    /// `forcing` is the setting that puts every plan into a parallel worker if it claims to be safe.
    pub fn settings(&mut self, forcing: &str) -> String {
        let mut settings = format!(
            "SET timezone = '{}'; SET plan_cache_mode = force_{}_plan;
             SET max_parallel_workers_per_gather = {}; SET parallel_leader_participation = {};
             SET {forcing} = {};",
            self.pick(&ZONES),
            self.pick(&["generic", "custom"]),
            if self.rng.u8(..3) == 0 { 1 + self.rng.u8(..2) } else { 0 },
            self.rng.bool(),
            self.rng.u8(..3) == 0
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
