//! Random schemas around a key table `t0`, and what must stay true of them.
//!
//! All tables have the same columns, filled so that most foreign keys between them hold. PostgreSQL
//! judges each random constraint, and those that it refuses are left out.

use std::collections::BTreeSet;

use fastrand::Rng;
use harness::Conn;

const ROWS: u32 = 12;
const ACTIONS: [&str; 5] = ["NO ACTION", "RESTRICT", "CASCADE", "SET NULL", "SET DEFAULT"];
/// The first six work with any key. The others need the old type, or small or ordered keys.
const EXPRESSIONS: [&str; 14] = [
    "id::text",
    "id IS NOT NULL",
    "coalesce(r, id)",
    "r IS DISTINCT FROM id OR tenant >= 0",
    "greatest(id, r)",
    "length(id::text) > 0",
    "id + 1",
    "id * 100",
    "id::smallint",
    "id < 1000",
    "repeat('x', id)",
    "coalesce(r, plain::uuid)",
    "s <= id OR tenant >= 0",
    "(id < r) = (plain < plain_r)",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyType {
    Integer,
    Bigint,
    Uuid,
}

impl KeyType {
    fn name(self) -> &'static str {
        match self {
            Self::Integer => "integer",
            Self::Bigint => "bigint",
            Self::Uuid => "uuid",
        }
    }

    fn value(self, number: &str) -> String {
        match self {
            Self::Uuid => format!("md5(({number})::text)::uuid"),
            _ => format!("({number})"),
        }
    }
}

#[derive(Clone)]
struct Relation {
    name: String,
    root: String,
    is_partitioned: bool,
}

impl Relation {
    /// The rows that a constraint on it sees.
    fn scope(&self) -> String {
        format!("{}{}", if self.is_partitioned { "" } else { "ONLY " }, self.name)
    }
}

struct Join {
    from: Relation,
    to: Relation,
    condition: String,
}

pub struct Schema {
    /// The statements that made it, to show when a test fails.
    pub script: String,
    /// What it has that is hard, such as `self-reference`.
    pub features: BTreeSet<&'static str>,
    key_type: KeyType,
    random: Rng,
    relations: Vec<Relation>,
    joins: Vec<Join>,
}

impl Schema {
    /// Replaces the schema `random`, which is first in the connection's `search_path`.
    pub fn create(conn: &mut Conn, seed: u64, key_type: KeyType) -> Self {
        conn.run("DROP SCHEMA IF EXISTS random CASCADE; CREATE SCHEMA random");
        let mut schema = Self {
            script: String::new(),
            features: BTreeSet::new(),
            key_type,
            random: Rng::with_seed(seed),
            relations: Vec::new(),
            joins: Vec::new(),
        };
        for table in 0..schema.random.usize(2..=4) {
            schema.add_table(conn, &format!("t{table}"));
        }
        let wanted = schema.random.usize(2..=6);
        for _ in 0..40 {
            if schema.joins.len() < wanted {
                schema.try_foreign_key(conn);
            }
        }
        for place in 0..schema.random.usize(1..=3) {
            schema.try_expression(conn, place);
        }
        schema
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn attempt(&mut self, conn: &mut Conn, sql: &str) -> bool {
        let succeeded = conn.client.batch_execute(sql).is_ok();
        if succeeded {
            self.script += &format!("{sql};\n");
        }
        succeeded
    }

    fn run(&mut self, conn: &mut Conn, sql: &str) {
        conn.run(sql);
        self.script += &format!("{sql};\n");
    }

    fn add_table(&mut self, conn: &mut Conn, root: &str) {
        let (kind, value) = (self.key_type.name(), |number| self.key_type.value(number));
        // Both references keep a row's tenant, and `r` is unique, so that it can be referenced too.
        let (id, r, s) = (value("n"), value("(n + 3) % 12 + 1"), value("nullif(n % 4, 0)"));
        // The generated column changes with a key, or does not.
        let often = if self.key_type == KeyType::Bigint { 50 } else { 10 };
        let source = if self.chance(often) { self.pick(&["id", "r"]) } else { "plain" };
        let plain = if self.key_type == KeyType::Uuid { "text" } else { "bigint" };
        let definition = format!(
            "CREATE TABLE {root} (tag text, at timestamptz, tenant int NOT NULL, id {kind} NOT NULL,
                r {kind}, s {kind}, plain {plain}, plain_r {plain},
                g text GENERATED ALWAYS AS ({source}::text) STORED, g_r text)"
        );
        let depth = self.pick(&[0, 0, 0, 1, 1, 2, 3]);
        self.add_relation(conn, root, root, &definition, depth, 0);
        let mut filled = vec![root.to_owned()];
        if depth == 0 && self.chance(40) {
            self.features.insert("inheritance");
            for heir in 1..=self.random.usize(1..=2) {
                let (name, parent) = (format!("{root}_heir{heir}"), self.pick(&filled));
                let definition = format!("CREATE TABLE {name} () INHERITS ({parent})");
                self.add_relation(conn, &name, root, &definition, 0, 0);
                filled.push(name);
            }
        }
        for (place, name) in filled.iter().enumerate() {
            self.run(conn, &format!(
                "INSERT INTO {name} (tag, at, tenant, id, r, s, plain, plain_r, g_r)
                 SELECT '{root}#' || n, timestamptz '2020-01-01Z' + n % 5 * interval '200 days', n % 2,
                     {id}, {r}, {s}, {id}, {r}, {r}::text
                 FROM generate_series(1, {ROWS}) n WHERE n % {} = {place}",
                filled.len()
            ));
        }
        // A plan for many tables knows the key among several columns by its default.
        if root == "t0" && self.key_type == KeyType::Integer {
            self.run(
                conn,
                "CREATE SEQUENCE keys; ALTER TABLE t0 ALTER id SET DEFAULT nextval('keys')",
            );
        }
        for key in ["id", "id, tenant", "id, tenant, r"] {
            if self.attempt(conn, &format!("ALTER TABLE {root} ADD PRIMARY KEY ({key})")) {
                break;
            }
        }
    }

    fn add_relation(
        &mut self,
        conn: &mut Conn,
        name: &str,
        root: &str,
        definition: &str,
        depth: u8,
        level: u8,
    ) {
        let is_partitioned = depth > 0;
        self.relations.push(Relation { name: name.into(), root: root.into(), is_partitioned });
        if !is_partitioned {
            return self.run(conn, definition);
        }
        self.features.insert(if level == 0 { "partitions" } else { "sub-partitions" });
        // A narrow key in a partition key is a blocker, which would end too many runs early.
        let often = if self.key_type == KeyType::Bigint { 70 } else { 10 };
        let column = if self.chance(often) { self.pick(&["id", "id", "r"]) } else { "tenant" };
        let (strategy, bounds) = if column == "tenant" {
            ("LIST", ["FOR VALUES IN (0)".into(), "DEFAULT".into()])
        } else if self.key_type != KeyType::Bigint || self.chance(30) {
            ("HASH", [0, 1].map(|rest| format!("FOR VALUES WITH (MODULUS 2, REMAINDER {rest})")))
        } else {
            // New keys leave the first partition: all of them, some, or none.
            let end = self.pick(&["7", "1000", "1350000000000000000", "MAXVALUE"]);
            ("RANGE", [format!("FOR VALUES FROM (MINVALUE) TO ({end})"), "DEFAULT".into()])
        };
        self.run(conn, &format!("{definition} PARTITION BY {strategy} ({column})"));
        for (place, bound) in bounds.iter().enumerate() {
            let part = format!("{name}_{place}");
            let definition = format!("CREATE TABLE {part} PARTITION OF {name} {bound}");
            let below = self.random.u8(..depth);
            self.add_relation(conn, &part, root, &definition, below, level + 1);
        }
    }

    fn pick_relation(&mut self, root: Option<&str>) -> Relation {
        let is_root = self.chance(60);
        let fits = |r: &&Relation| {
            root.is_none_or(|root| r.root == root) && (!is_root || r.name == r.root)
        };
        let fitting: Vec<_> = self.relations.iter().filter(fits).cloned().collect();
        self.pick(&fitting)
    }

    fn try_foreign_key(&mut self, conn: &mut Conn) {
        let from = self.pick_relation(None);
        let is_to_key = self.joins.is_empty() || self.chance(40);
        let to = self.pick_relation(is_to_key.then_some("t0"));
        let mut pairs = vec![if self.joins.is_empty() {
            ("r", "id")
        } else {
            self.pick(&[
                ("r", "id"),
                ("s", "id"),
                ("s", "r"),
                ("id", "id"),
                ("plain_r", "plain"),
                ("g_r", "g"),
            ])
        }];
        if self.chance(35) {
            pairs.push(("tenant", "tenant"));
        }
        if self.chance(10) && pairs[0] == ("r", "id") {
            pairs.push(("g_r", "g"));
        }
        let (own, theirs): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        if own[0] == "id" && from.root == "t0" {
            return;
        }
        let matches: Vec<_> =
            pairs.iter().map(|(own, theirs)| format!("f.{own} = t.{theirs}")).collect();
        let condition = matches.join(" AND ");
        let (on_delete, on_update) = (self.pick(&ACTIONS), self.pick(&ACTIONS));
        let mode = self.pick(&["", "", "", "NOT VALID", "DEFERRABLE INITIALLY DEFERRED"]);
        let (first, own, theirs) = (own[0], own.join(", "), theirs.join(", "));
        let statements = format!(
            "CREATE UNIQUE INDEX ON {} ({theirs});
             UPDATE {} f SET {first} = NULL WHERE NOT EXISTS (SELECT FROM {} t WHERE {condition});
             SET CONSTRAINTS ALL IMMEDIATE;
             ALTER TABLE {} ADD FOREIGN KEY ({own}) REFERENCES {} ({theirs})
                 ON DELETE {on_delete} ON UPDATE {on_update} {mode}",
            to.name,
            from.scope(),
            to.scope(),
            from.name,
            to.name
        );
        if self.attempt(conn, &statements) {
            self.features.extend([on_delete, on_update]);
            self.features.extend((from.root == to.root).then_some("self-reference"));
            self.features.extend((pairs.len() > 1).then_some("composite"));
            self.features.extend(theirs.contains('g').then_some("generated"));
            self.joins.push(Join { from, to, condition });
        }
    }

    /// Adds a view, a check or an index over an expression of columns that may hold the key.
    fn try_expression(&mut self, conn: &mut Conn, place: usize) {
        let table = self.pick_relation(None).name;
        // Most are harmless, or too few schemas would get as far as their swap.
        let choices = if self.chance(70) { &EXPRESSIONS[..6] } else { &EXPRESSIONS };
        let expression = self.pick(choices);
        let (feature, sql) = self.pick(&[
            (
                "view",
                format!("CREATE VIEW v{place} AS SELECT tag, {expression} AS value FROM {table}"),
            ),
            ("check", format!("ALTER TABLE {table} ADD CHECK (({expression})::text <> 'false')")),
            ("index", format!("CREATE INDEX ON {table} (({expression}))")),
        ]);
        if self.attempt(conn, &sql) {
            self.features.insert(feature);
        }
    }

    /// Reads each view, and writes each row again so that its checks and indexes are computed.
    pub fn exercise(&self, conn: &mut Conn) {
        let views: Vec<String> =
            conn.column("SELECT viewname::text FROM pg_views WHERE schemaname = 'random'");
        views.iter().for_each(|view| conn.run(&format!("SELECT count(value) FROM {view}")));
        let roots = self.relations.iter().filter(|relation| relation.name == relation.root);
        roots.for_each(|root| conn.run(&format!("UPDATE {} SET tag = tag", root.name)));
    }

    fn select_from_each_table(&self, conn: &mut Conn, columns: &str) -> String {
        let roots = self.relations.iter().filter(|relation| relation.name == relation.root);
        let queries: Vec<_> =
            roots.map(|root| format!("SELECT {columns} FROM {} ORDER BY tag", root.name)).collect();
        conn.text(&queries.join(";"))
    }

    /// Every value, and where each row is stored.
    pub fn contents(&self, conn: &mut Conn) -> String {
        self.select_from_each_table(
            conn,
            "tableoid::regclass, tag, at, tenant, id, r, s, plain, plain_r, g, g_r",
        )
    }

    /// Every row, with all that no new key may change.
    pub fn rows(&self, conn: &mut Conn) -> String {
        self.select_from_each_table(
            conn,
            "tag, at, tenant, r IS NULL, s IS NULL, plain, plain_r, g_r",
        )
    }

    /// The pairs of rows that each foreign key joins. Rows may change their partition, so `anywhere`
    /// looks for them in the whole table.
    pub fn joined(&self, conn: &mut Conn, anywhere: bool) -> BTreeSet<String> {
        let scope = |r: &Relation| if anywhere { r.root.clone() } else { r.scope() };
        let query = |(number, join): (usize, &Join)| {
            let (from, to, condition) = (scope(&join.from), scope(&join.to), &join.condition);
            format!("SELECT {number}, f.tag, t.tag FROM {from} f JOIN {to} t ON {condition}")
        };
        let queries: Vec<_> = self.joins.iter().enumerate().map(query).collect();
        conn.text(&queries.join(";")).lines().map(Into::into).collect()
    }

    /// The constraints and indexes, but for the copies that PostgreSQL names by itself.
    pub fn definitions(conn: &mut Conn) -> BTreeSet<String> {
        let text = conn.text(
            "SELECT conrelid::regclass, conname, convalidated, pg_get_constraintdef(oid)
             FROM pg_constraint c WHERE connamespace = 'random'::regnamespace AND contype <> 'n'
                 AND NOT EXISTS (SELECT FROM pg_constraint WHERE oid = c.conparentid AND confrelid <> c.confrelid);
             SELECT indexdef FROM pg_indexes WHERE schemaname = 'random'",
        );
        // An expression shows where a narrow column now meets a wide one.
        text.lines().map(|line| line.replace("::bigint", "").replace(['(', ')'], "")).collect()
    }
}
