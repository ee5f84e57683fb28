//! TypeORM, through its command line.

use super::day::{Day, assert_fails};

const DAY: Day = Day {
    framework: "typeorm",
    generator: "snowflake_id",
    migrate: "psql --quiet --file install.sql shop
              npx typeorm -d data-source.js migration:generate --outputJs --esm migrations/first
              npx typeorm -d data-source.js migration:run",
    seed: "node app.js seed",
    insert: "node app.js insert",
    show: "node app.js show $ID",
    diff: "npx typeorm -d data-source.js migration:generate --check migrations/next",
    // TypeORM has no dump of its own: its generated migration plays that part.
    dump: "grep --fixed-strings 'DEFAULT ids.snowflake_id()' migrations/*-first.js",
    load: "psql --quiet --file install.sql shop; npx typeorm -d data-source.js migration:run",
    reset: "npx typeorm -d data-source.js schema:drop; npx typeorm -d data-source.js schema:sync",
};

#[test]
fn typeorm_goes_through_a_day() {
    let project = DAY.project();
    project.shell("npx tsc");
    assert_fails(&project, "npx typeorm -d data-source.js schema:drop", "snowflake_");

    DAY.go_through(&project);

    project.edit("keyed.js", "PrimaryColumn", "PrimaryGeneratedColumn");
    project.edit("keyed.js", ", default: () => \"ids.snowflake_id()\"", "");
    assert_fails(&project, DAY.diff, "SET DEFAULT nextval(");
}
