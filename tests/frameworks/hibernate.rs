//! Hibernate, with Jackson for JSON.

use super::day::{Day, assert_fails};

const DAY: Day = Day {
    framework: "hibernate",
    generator: "snowflake_id",
    migrate: "psql --set ON_ERROR_STOP=1 --file install.sql --file migration.sql shop",
    seed: "java @class-path App seed",
    insert: "java @class-path App insert",
    show: "java @class-path App show $ID",
    // Every start also validates the tables against the entities.
    diff: "java @class-path App diff > changes.sql; ! grep -v 'foreign key' changes.sql",
    dump: "pg_dump --schema-only --no-owner --file schema.sql shop",
    load: "psql --set ON_ERROR_STOP=1 --file schema.sql shop",
    reset: "java @class-path -Dhibernate.hbm2ddl.auto=create App start",
};
const COMPILE: &str = "javac @class-path -proc:none *.java";

#[test]
fn hibernate_goes_through_a_day() {
    let project = DAY.project();
    project.uninstall();
    let recipe = project.read("Keyed.java");
    project.edit("Keyed.java", "IDENTITY", "AUTO");
    project.edit("Keyed.java", "@JsonFormat", "// ");
    project.shell(COMPILE);
    project.shell(DAY.migrate);
    project.shell("java @class-path -Dhibernate.hbm2ddl.auto=update App seed");
    assert_eq!(project.connect().text("SELECT id FROM orders"), "1", "AUTO ignores the default");
    assert!(!DAY.json_is_exact(&project));

    project.write("Keyed.java", &recipe);
    project.shell(COMPILE);
    DAY.go_through(&project);

    let by_sequence = "java @class-path -Dhibernate.jdbc.use_get_generated_keys=false App seed";
    assert_fails(&project, by_sequence, "\"orders_id_seq\" does not exist");
}
