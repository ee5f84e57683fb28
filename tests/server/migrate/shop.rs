//! A whole application's schema, adopted and re-keyed by its owner.

use harness::{Conn, Server, output};

use super::{assert_same_dump, before_or_after, dump, start};

const PRODUCTS: &str = r#""it's 100%s ""odd"""."Pro""ducts; %I""#;
const PRODUCT_KEY: &str = r#""The %s ""Id""""#;

/// Each table with its key, time column and layout.
pub const TABLES: [[&str; 4]; 5] = [
    ["shop.customers", "id", "created_at", "twitter"],
    [PRODUCTS, PRODUCT_KEY, "\"Listed On\"", "js53"],
    ["shop.orders", "id", "placed_at", "twitter"],
    ["shop.items", "id", "added_at", "twitter"],
    ["shop.payments", "id", "paid_at", "twitter"],
];

const SHOP: &str = include_str!("shop.sql");

pub fn open_shop() -> (Server, Conn) {
    let (server, mut owner) = start();
    server.connect().run(r#"CREATE ROLE "Report Owner" ROLE owner"#);
    owner.run(&before_or_after(SHOP, false));
    (server, owner)
}

/// The schema of a shop that was built with IDs from the start.
pub fn ideal_schema(server: &Server) -> String {
    server
        .create_database("ideal")
        .run("GRANT CREATE ON DATABASE ideal TO owner; GRANT CREATE ON SCHEMA public TO owner");
    server.connect_with("user=owner dbname=ideal").run(&before_or_after(SHOP, true));
    dump(server, &["--schema-only", "ideal"])
}

/// Every row with all that it references, by name and never by key.
pub fn contents(conn: &mut Conn) -> String {
    conn.text(&format!(
        r#"SELECT c.name, c.created_at, c.updated_at, r.name, p IS NULL, n.note
           FROM shop.customers c LEFT JOIN shop.customers r ON r.id = c.referrer
           LEFT JOIN shop.profiles p ON p.customer = c.id
           LEFT JOIN "Back Office"."Profile Notes" n ON n."Profile" = p.customer ORDER BY 1;
           SELECT i.name, o.name, o.placed_at, c.name, p.name FROM shop.items i
           JOIN shop.orders o ON o.id = i."order" JOIN shop.customers c ON c.id = i.customer
           JOIN {PRODUCTS} p ON p.{PRODUCT_KEY} = i.product ORDER BY 1;
           SELECT p.name, p.tableoid::regclass, o.name, r IS NULL FROM shop.payments p
           JOIN shop.orders o ON o.id = p."order" LEFT JOIN shop.refunds r ON r.payment = p.id
           ORDER BY 1;
           SELECT "Buyer", orders FROM "Back Office".totals ORDER BY 1;
           SELECT count(*) FROM "it's 100%s ""odd"""."Top; --";
           SELECT * FROM shop.audit"#
    ))
}

#[test]
fn a_shop_is_adopted_rekeyed_and_restored_with_nothing_lost() {
    let (server, mut owner) = open_shop();
    let before = contents(&mut owner);
    assert_eq!(before.lines().count(), 50 + 600 + 200 + 50 + 1);
    let ideal = ideal_schema(&server);

    for _repeat in 0..2 {
        for [table, _, _, layout] in TABLES {
            owner.run(&format!("CALL snowflake_adopt($${table}$$, layout => '{layout}')"));
        }
        assert_same_dump(&dump(&server, &["--schema-only"]), &ideal);
        assert_eq!(contents(&mut owner), before);
    }

    // In one transaction, as a migration tool would.
    owner.run("BEGIN");
    for [table, key, time, layout] in TABLES {
        let misdated = format!(
            "SELECT count(*) FROM {table} WHERE snowflake_time({key}, '{layout}') <> {time}"
        );
        assert!(owner.one::<i64>(&misdated) > 0);
        owner.run(&format!("CALL snowflake_rekey($${table}$$, '{time}')"));
        assert_eq!(owner.one::<i64>(&misdated), 0);
    }
    owner.run("COMMIT");
    assert_same_dump(&dump(&server, &["--schema-only", "--exclude-table=*.*_rekey_map"]), &ideal);
    assert_eq!(contents(&mut owner), before);

    let insert = format!(
        r#"WITH c AS (INSERT INTO shop.named DEFAULT VALUES RETURNING id),
           p AS (INSERT INTO {PRODUCTS} (name) VALUES ('new') RETURNING {PRODUCT_KEY} AS id),
           o AS (INSERT INTO shop.orders (customer, name) SELECT id, 'new' FROM c RETURNING *),
           i AS (INSERT INTO shop.items (customer, "order", product, name)
                 SELECT customer, o.id, p.id, 'new' FROM o, p)
           INSERT INTO shop.payments ("order", name) SELECT id, 'new' FROM o
           RETURNING snowflake_time(id) > now() - interval '1 minute'"#
    );
    assert!(server.connect_with("user=app").one::<bool>(&insert));
    assert_eq!(owner.text("TABLE shop.audit"), "paid");

    owner.run(r#"REFRESH MATERIALIZED VIEW CONCURRENTLY "Back Office".totals"#);
    output(server.tool("pg_dump").args(["--format=custom", "--file=shop.dump"]));
    server.connect().run("CREATE DATABASE restored");
    let options = ["--single-transaction", "--exit-on-error", "--dbname=restored", "shop.dump"];
    output(server.tool("pg_restore").args(options));
    let mut restored = server.connect_with("user=owner dbname=restored");
    assert_eq!(contents(&mut restored), contents(&mut owner));
    assert!(server.connect_with("user=app dbname=restored").one::<bool>(&insert));
}

#[test]
fn the_plan_changes_nothing_and_run_by_hand_does_all_that_the_procedure_does() {
    let (server, mut owner) = open_shop();
    let before = dump(&server, &[]);
    let statements = |[table, _, _, layout]: [&str; 4]| {
        format!(
            "SELECT sql FROM snowflake_adopt_plan($${table}$$, layout => '{layout}')
             WHERE sql IS NOT NULL ORDER BY step"
        )
    };
    owner.run(&format!("BEGIN READ ONLY; {}; COMMIT", statements(TABLES[0])));
    assert_same_dump(&dump(&server, &[]), &before);

    owner.run("SET DateStyle = 'SQL, DMY'");
    let mut migration = server.connect_with("user=owner");
    for table in TABLES {
        migration.run(&owner.column::<String>(&statements(table)).join(";\n"));
        assert_eq!(owner.text(&statements(table)), "");
    }
    assert_same_dump(&dump(&server, &["--schema-only"]), &ideal_schema(&server));
}
