//! The plans that change keys: time that grows no faster than the number of tables.

use harness::Server;

use crate::measure::{interleave, least, production, seconds};
use crate::report::{Report, Target};

const CHILDREN: [u32; 3] = [20, 200, 600];
const ROUNDS: usize = 3;

pub fn run(report: &mut Report) {
    let server = production().start();
    let mut conns = CHILDREN.map(|children| {
        let mut conn = server.create_database(&format!("children_{children}"));
        conn.run("CREATE TABLE parent (id serial PRIMARY KEY)");
        for child in 0..children {
            conn.run(&format!(
                "CREATE TABLE child_{child} (id serial PRIMARY KEY, parent_id int REFERENCES parent);
                 CREATE INDEX ON child_{child} (parent_id)"
            ));
        }
        conn.run("ANALYZE");
        conn
    });
    for plan in ["snowflake_adopt_plan", "snowflake_online_plan"] {
        let sql = format!("SELECT count(*) FROM {plan}('parent')");
        let samples = interleave(ROUNDS, conns.len(), |size| seconds(|| conns[size].run(&sql)));
        let times: Vec<_> = samples.iter().map(|samples| least(samples)).collect();
        for (children, time) in CHILDREN.iter().zip(&times) {
            report.figure(&format!("{plan}, {children} children"), *time, "s");
        }
        let name = format!("{plan}, 600 children to 200, ratio");
        report.check(&name, times[2] / times[1], Target::AtMost(3.6));
    }
    whole_database(report, &server, "serial", "");
    whole_database(report, &server, "uuid DEFAULT gen_random_uuid()", ", time_column => 'at'");
}

/// Each table has rows, a check, a view, a trigger function, and a reference with no foreign key.
fn whole_database(report: &mut Report, server: &Server, key: &str, arguments: &str) {
    let kind = if key == "serial" { "integer" } else { "uuid" };
    let [small, large] = [100, 300].map(|tables| {
        let mut conn = server.create_database(&format!("{kind}_{tables}"));
        for n in 0..tables {
            let (parent, other) = (n / 2, n / 3);
            conn.run(&format!(
                "CREATE TABLE kind{n} (id {key} PRIMARY KEY, at date, name text, data jsonb,
                     parent {kind} REFERENCES kind{parent} CHECK (parent <> id), kind{other}_id {kind});
                 INSERT INTO kind{n} (at, name, data)
                 SELECT '2024-01-01', md5(n::text), json_build_object('n', n) FROM generate_series(1, 200) n;
                 CREATE VIEW named{n} AS SELECT c.id, p.name FROM kind{n} c JOIN kind{parent} p ON p.id = c.parent;
                 CREATE FUNCTION touch{n}() RETURNS trigger LANGUAGE plpgsql
                     AS 'BEGIN UPDATE kind{parent} SET at = now() WHERE id = NEW.parent; RETURN NULL; END';
                 CREATE TRIGGER touch AFTER INSERT ON kind{n} FOR EACH ROW EXECUTE FUNCTION touch{n}()"
            ));
        }
        conn.run("ANALYZE");
        let all = "ARRAY(SELECT oid::regclass FROM pg_class WHERE relname ~ '^kind[0-9]+$')";
        let sql = format!("SELECT count(*) FROM snowflake_migration_plan({all}{arguments})");
        least(&[(); ROUNDS].map(|()| seconds(|| conn.run(&sql))))
    });
    report.check(&format!("300 tables of {kind} keys, s"), large, Target::AtMost(30.0));
    report.check(
        &format!("300 tables of {kind} keys to 100, ratio"),
        large / small,
        Target::AtMost(3.6),
    );
}
