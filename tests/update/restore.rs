//! What an earlier release dumped, today's extension restores.

use harness::{Config, Stage, output};

use crate::clients::INSERT;
use crate::shop;

#[test]
fn a_dump_of_each_release_restores_above_its_ids_with_the_clock_behind() {
    crate::RELEASES.into_iter().for_each(restore_a_dump_of);
}

fn restore_a_dump_of(version: &str) {
    let source = Config::default().stage(Stage::released(version)).start();
    let mut conn = source.connect();
    shop::create_roles(&source);
    shop::fill(&mut conn);
    assert_eq!(shop::version(&mut conn), version);
    conn.run(INSERT);
    // This one is in no table, so only the reservation remembers it.
    let (last_id, contents) = (conn.next_id(), shop::contents(&mut conn));

    for (format, tool, options) in [
        ("custom", "pg_restore", ["-1", "-d", "postgres"]),
        ("plain", "psql", ["-X1", "-vON_ERROR_STOP=1", "-f"]),
    ] {
        let dump = source.dir().join(format);
        output(source.tool("pg_dump").args(["-F", format, "-f"]).arg(&dump));
        let target = Config::default().clock("-1h").empty().start();
        target.assert_clock_off_by(-3_600_000);
        shop::create_roles(&target);
        output(target.tool(tool).args(options).arg(&dump));

        let mut conn = target.connect();
        assert_ne!(shop::version(&mut conn), version);
        assert_eq!(shop::contents(&mut conn), contents, "{format}");
        assert!(target.connect_with("user=app").one::<i64>(INSERT) > last_id, "{format}");
    }
}
