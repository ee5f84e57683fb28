//! A database's owner needs no superuser, and gains nothing by it.

use std::path::PathBuf;

use harness::{Config, Conn, Ledger, Server, Stop, output, time_of};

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
fn an_owner_creates_dumps_and_restores_above_every_id_with_the_clock_behind() {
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
        assert!(conn.one::<i64>(INSERT) > selected, "{options:?}");
        assert_eq!(conn.text("SELECT count(*) FROM _snowflake.restored"), "0");
    }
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
fn restoring_again_and_again_walks_no_other_database_forward_and_stalls_none() {
    let mut server = Config::default().set("snowflake_id.max_clock_leap", "1min").start();
    let (mut owner, mut other) = (server.create_owned_database("shop"), server.connect());
    owner.run(ORDERS);
    let restore = |ms: &str| format!("INSERT INTO _snowflake.restored SELECT {ms}");
    let mut ledger = Ledger::default();
    let mut lead_of_other = |other: &mut Conn| {
        other.run("SET statement_timeout = '20s'");
        time_of(ledger.draw(other, 10_000)) - other.clock_ms()
    };

    for _ in 0..10 {
        let within = owner.clock_ms() + 58_000;
        owner.run(&restore(&within.to_string()));
        assert!(time_of(server.connect_as_owner("shop").next_id()) >= within);
        assert!(lead_of_other(&mut other) <= 60_000);
        // Creating the extension again starts its reservation at the server's latest ID.
        owner.run(&format!("DROP EXTENSION snowflake_id CASCADE; DROP TABLE orders; {ORDERS}"));
    }

    // A value just past the latest ID is measured against the clock, and not against that ID.
    let past_the_latest = time_of(owner.next_id()) + 58_000;
    owner.run(&restore(&past_the_latest.to_string()));
    let refused = "SELECT snowflake_nextval()";
    server.connect_as_owner("shop").refuses(refused, "55000", "snowflake_accept_clock");
    assert!(lead_of_other(&mut other) <= 60_000);

    server.restart(Stop::Immediate);
    server.connect_as_owner("shop").refuses(refused, "55000", "snowflake_accept_clock");
    assert!(lead_of_other(&mut server.connect()) <= 62_000);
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
