//! Doctrine ORM and PDO. The recipe's ID generator is the one that ORM 3 uses for every identity
//! column, so the older release that Debian has reads keys with `lastval()` too.

use super::day::Day;

const DAY: Day = Day {
    framework: "doctrine",
    generator: "snowflake_serial",
    migrate: "psql --quiet --file install.sql shop; php doctrine.php orm:schema-tool:create",
    seed: "php seed.php",
    insert: "php insert.php",
    show: "php show.php $ID",
    diff: "php doctrine.php orm:validate-schema",
    dump: "php doctrine.php orm:schema-tool:create --dump-sql > schema.sql",
    load: "psql --set ON_ERROR_STOP=1 --file install.sql --file schema.sql shop",
    reset: "php doctrine.php orm:schema-tool:drop --force --full-database
            php doctrine.php orm:schema-tool:create",
};
const PENDING_CHANGES: &str = "php doctrine.php orm:schema-tool:update --complete --dump-sql";

#[test]
fn doctrine_goes_through_a_day() {
    let project = DAY.project();
    let mut conn = project.connect();
    conn.run(
        "CREATE TABLE visits (id serial PRIMARY KEY);
         CREATE TABLE orders (id serial PRIMARY KEY, customer text);
         INSERT INTO orders (customer) VALUES ('old');
         CALL snowflake_adopt('orders')",
    );
    assert_eq!(project.shell("php visit.php"), "new\nnew\n");
    conn.run("ALTER TABLE orders ALTER id SET DEFAULT snowflake_id(); ALTER SEQUENCE visits_id_seq RESTART; TRUNCATE visits");
    assert_eq!(project.shell("php visit.php"), "old\nold\n", "the key leads to another row");

    DAY.go_through(&project);

    project.edit("bootstrap.php", "!preg_match", "true || preg_match");
    assert!(project.shell(PENDING_CHANGES).contains("DROP SEQUENCE _snowflake.lastval"));
    project.edit("src/Keyed.php", "'CUSTOM'", "'IDENTITY'");
    project.edit("src/Keyed.php", "#[ORM\\CustomIdGenerator", "// ");
    assert!(project.shell(PENDING_CHANGES).contains("SET DEFAULT nextval('orders_id_seq')"));
}
