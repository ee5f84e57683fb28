//! Prisma, with the WebAssembly engines that its npm packages hold.

use super::day::{Day, assert_fails};

const DAY: Day = Day {
    framework: "prisma",
    generator: "snowflake_id",
    migrate: "mkdir -p migrations/1_first
              cp install.sql migrations/1_first/migration.sql
              sh prisma.sh migrate diff --from-empty --to-schema-datamodel schema.prisma --script \
                  >> migrations/1_first/migration.sql
              sh prisma.sh migrate deploy",
    seed: "node app.js seed",
    insert: "node app.js insert",
    show: "node app.js show $ID",
    diff: "sh prisma.sh db push --skip-generate | grep 'already in sync'",
    dump: "cp schema.prisma pulled.prisma; sh prisma.sh db pull --force --schema pulled.prisma",
    load: "psql --quiet --file install.sql shop
           sh prisma.sh db push --skip-generate --schema pulled.prisma",
    reset: "sh prisma.sh migrate reset --force --skip-generate --skip-seed",
};

#[test]
fn prisma_goes_through_a_day() {
    let project = DAY.project();
    project.shell("sh prisma.sh generate");
    let installed = "SELECT count(*) FROM pg_extension WHERE extname = 'snowflake_id'";
    assert_eq!(project.connect().text(installed), "1");
    project.shell(DAY.reset);
    assert_eq!(project.connect().text(installed), "0", "a reset drops the extension from public");

    DAY.go_through(&project);

    project.edit("app.js", "toJSON", "unused");
    assert_fails(
        &project,
        "node app.js show $(psql -Atc 'SELECT min(id) FROM orders' shop)",
        "serialize a BigInt",
    );
}
