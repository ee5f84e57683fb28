//! A database's owner needs no superuser, and gains nothing by it.

use std::path::PathBuf;

use harness::{Config, Ledger, Server, output, time_of};

const ORDERS: &str = "CREATE EXTENSION snowflake_id;
    CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_nextval())";
const INSERT: &str = "INSERT INTO orders DEFAULT VALUES RETURNING id";
const RESERVATION: &str = "SELECT last_value FROM snowflake_reservation";

fn dump(server: &Server, owner: &str, options: &[&str]) -> PathBuf {
    let file = server.dir().join(format!("dump{}", options.concat()));
    output(server.tool_as_owner("pg_dump", owner).args(options).arg("-f").arg(&file));
    file
}

#[test]
fn an_owner_creates_dumps_and_restores_above_every_id_and_with_the_clock_behind_needs_a_superuser()
{
    let source = Config::default().empty().start();
    let (mut conn, mut ledger) = (source.create_owned_database("shop"), Ledger::default());
    conn.run(ORDERS);
    conn.run(INSERT);
    let selected = ledger.draw(&mut conn, 10);

    for options in [&["-Fc"][..], &["-Fp"], &["-Fp", "--inserts"]] {
        let file = dump(&source, "shop", options);
        let target = Config::default().empty().clock("-1h").start();
        let mut conn = target.create_owned_database("shop");
        let (tool, arguments) = match options {
            ["-Fc"] => ("pg_restore", &["-d", "shop"][..]),
            _ => ("psql", &["-X", "-v", "ON_ERROR_STOP=1", "-f"][..]),
        };
        // The dump is in the source's private folder, which belongs to the same account.
        output(target.tool_as_owner(tool, "shop").arg("-1").args(arguments).arg(file));
        assert!(conn.clock_ms() < time_of(selected) - 3_000_000);
        conn.refuses(INSERT, "55000", "snowflake_accept_clock()");
        target.connect_with("dbname=shop").run("SELECT snowflake_accept_clock()");
        assert!(conn.one::<i64>(INSERT) > selected, "{options:?}");
        assert_eq!(conn.text("SELECT count(*) FROM _snowflake.restored"), "0");
    }

    // With a right clock, even a dump that was just made needs nobody else.
    let mut copy = source.create_owned_database("copy");
    let mut ledger = Ledger { last: conn.next_id() };
    let file = dump(&source, "shop", &["-Fc"]);
    output(source.tool_as_owner("pg_restore", "copy").args(["-1", "-O", "-d", "copy"]).arg(file));
    ledger.draw_well_dated(&mut copy);
}

#[test]
fn a_restore_only_raises_the_reservation_also_with_triggers_disabled() {
    let server = Config::default().empty().start();
    let mut conn = server.create_owned_database("shop");
    conn.run(ORDERS);
    conn.next_id();
    let reserved: i64 = conn.one(RESERVATION);
    conn.run("INSERT INTO _snowflake.restored VALUES (0), (-5), (NULL), (1700000000000)");
    assert_eq!(conn.one::<i64>(RESERVATION), reserved);

    let file = dump(&server, "shop", &["--data-only", "--disable-triggers"]);
    let other = Server::start();
    other.connect().run("CREATE TABLE orders (id bigint)");
    output(other.tool("psql").args(["-X", "-v", "ON_ERROR_STOP=1", "-f"]).arg(file));
    assert_eq!(other.connect().one::<i64>(RESERVATION), reserved);
}

#[test]
fn an_owner_cannot_steer_the_generator_and_other_roles_cannot_restore() {
    let server = Config::default().empty().start();
    let mut owner = server.create_owned_database("shop");
    server.connect().run("CREATE ROLE app LOGIN");
    owner.run("ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO shop, app");
    owner.run(ORDERS);
    for sql in [
        "SELECT setval('snowflake_reservation', 0)",
        "SELECT nextval('snowflake_reservation')",
        "ALTER SEQUENCE snowflake_reservation RESTART",
        "ALTER EXTENSION snowflake_id DROP SEQUENCE snowflake_reservation",
        "SELECT snowflake_accept_clock(rewind => true)",
        "ALTER SYSTEM SET snowflake_id.worker_id = 2",
        "CREATE FUNCTION _snowflake.mine() RETURNS int RETURN 1",
        "ALTER FUNCTION _snowflake.raise_reservation RESET ALL",
        "DROP TRIGGER take_up ON _snowflake.restored",
    ] {
        assert_eq!(owner.fails(sql).code().code(), "42501", "{sql}");
    }
    let mut app = server.connect_with("user=app dbname=shop");
    for sql in
        ["INSERT INTO _snowflake.restored VALUES (1)", "SELECT _snowflake.raise_reservation(1)"]
    {
        assert_eq!(app.fails(sql).code().code(), "42501", "{sql}");
    }
    app.next_id();
}

#[test]
fn the_owner_of_the_schema_cannot_put_another_sequence_in_the_reservations_place() {
    let server = Config::default().empty().start();
    let mut owner = server.create_owned_database("shop");
    owner.run(
        "CREATE SCHEMA ids; CREATE EXTENSION snowflake_id SCHEMA ids;
         ALTER SCHEMA ids RENAME TO moved;
         CREATE SCHEMA ids; CREATE SEQUENCE ids.snowflake_reservation;
         INSERT INTO _snowflake.restored VALUES (1700000000000)",
    );
    let values = "SELECT ours.last_value, theirs.last_value
        FROM moved.snowflake_reservation ours, ids.snowflake_reservation theirs";
    assert_eq!(owner.text(values), "1700000000000|1");
}
