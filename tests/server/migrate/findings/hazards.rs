//! Nothing runs until each hazard is accepted by its own code.

use harness::Conn;

use crate::migrate::{assert_same_dump, dump, start, type_of};

const INVOICES: &str = "
    CREATE TABLE invoices (id serial PRIMARY KEY, at date);
    INSERT INTO invoices (at) VALUES ('2024-01-01');
    CREATE VIEW printed AS SELECT lpad(id::text, 8, '0') FROM invoices;
    CREATE VIEW queued AS SELECT id % 4 FROM invoices";
const ADOPT: &str = "CALL snowflake_adopt('invoices')";
const PLAN: &str = "snowflake_online_plan('invoices')";

fn code_of(conn: &mut Conn, plan: &str, view: &str) -> String {
    let code = "substring(note FROM '^hazard ([0-9a-f]{6}): ')";
    conn.one(&format!(
        "SELECT {code} FROM {plan} WHERE sql IS NULL AND note ~ 'view public.{view}'"
    ))
}

fn accept(conn: &mut Conn, codes: &str) {
    conn.run(&format!("SET snowflake_migration.accept = '{codes}'"));
}

#[test]
fn adoption_and_rekeying_wait_for_every_code() {
    let (server, mut owner) = start();
    owner.run(INVOICES);
    let before = dump(&server, &[]);
    let [printed, queued] = ["printed", "queued"]
        .map(|view| code_of(&mut owner, "snowflake_adopt_plan('invoices')", view));
    assert_ne!(printed, queued);
    assert!(owner.fails(ADOPT).hint().unwrap().contains(&printed));
    let changed = "BEGIN; CREATE OR REPLACE VIEW printed AS SELECT lpad(id::text, 8, '0'), id % 4 AS rest FROM invoices";
    owner.run(changed);
    assert_ne!(code_of(&mut owner, PLAN, "printed"), printed);
    owner.run("ROLLBACK");
    accept(&mut owner, &printed);
    owner.refuses(ADOPT, "55000", &format!("hazard {queued}: view public.queued"));
    for word in ["all", "*", "on", "hazard 3fa9c1"] {
        accept(&mut owner, word);
        owner.refuses(ADOPT, "22023", "is not the code of a hazard");
    }
    assert_same_dump(&dump(&server, &[]), &before);
    let both = format!(" {} ,\n{queued}", printed.to_uppercase());
    accept(&mut owner, &both);
    owner.run(ADOPT);

    let rekey = "snowflake_rekey_plan('invoices', 'at')";
    accept(&mut owner, "");
    assert_eq!(code_of(&mut owner, rekey, "printed"), printed);
    assert!(owner.statements_of(rekey).is_empty());
    owner.refuses("CALL snowflake_rekey('invoices', 'at')", "55000", "view public.printed");
    accept(&mut owner, &both);
    assert!(!owner.statements_of(rekey).is_empty());
    owner.run("CALL snowflake_rekey('invoices', 'at')");
}

#[test]
fn an_online_migration_remembers_its_codes_and_stops_for_a_new_hazard() {
    let (server, mut owner) = start();
    owner.run(INVOICES);
    let phases = format!("SELECT phase FROM {PLAN} WHERE sql IS NULL");
    assert_eq!(owner.text(&phases), "hazard\nhazard\nrisk\nrisk");
    let first = owner.statements_of(PLAN).remove(0);
    owner.refuses(&first, "55000", "view public.printed");
    assert_eq!(owner.text("SELECT * FROM snowflake_online_progress()"), "");
    let codes = ["printed", "queued"].map(|view| code_of(&mut owner, PLAN, view));
    accept(&mut owner, &codes.join(", "));
    owner.run(&first);

    let mut later = server.connect_with("user=owner");
    later.run_plan(&format!("{PLAN} WHERE phase IN ('prepare', 'backfill', 'index')"));
    assert_eq!(code_of(&mut later, PLAN, "printed"), codes[0]);
    later.run("CREATE VIEW short AS SELECT id::varchar(9) FROM invoices");
    let swap = later.statements_of(PLAN).remove(0);
    let refusal = later.fails(&swap);
    assert_eq!(refusal.detail().unwrap().lines().count(), 1);
    assert!(refusal.detail().unwrap().contains("view public.short"));
    assert_eq!(type_of(&mut later, "invoices", "id"), "integer");
    later.run("DROP VIEW short");
    later.run_plan(PLAN);
    assert_eq!(type_of(&mut later, "invoices", "id"), "bigint");
}

#[test]
fn the_tables_of_djangos_own_applications_share_one_hazard() {
    let (_server, mut owner) = start();
    owner.run("CREATE TABLE auth_user (id serial PRIMARY KEY); CREATE TABLE auth_group (LIKE auth_user INCLUDING ALL)");
    let plan = "snowflake_migration_plan('{auth_user, auth_group}')";
    assert_eq!(super::findings(&mut owner, plan), "");
    owner.run("CREATE TABLE django_migrations (id serial PRIMARY KEY)");
    let found = super::findings(&mut owner, plan);
    let start = "hazard 4445d9: Django's own models of public.auth_user, public.auth_group have";
    assert!(found.starts_with(start) && found.lines().count() == 1, "{found}");
}
