//! The plans that change keys: time that grows no faster than the number of child tables.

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
}
