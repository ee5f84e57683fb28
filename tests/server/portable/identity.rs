//! The worker ID: what changes it, what does not, and how a copy of the database notices that it is one.

use harness::{Config, Conn, Ledger, blocks_run_by, output, time_of};

use super::FROZEN;

const WARNING: &str = "t|1|this database may be a copy: worker ID 1 was in use";

fn status(conn: &mut Conn) -> String {
    conn.status("ready, worker_id, reason")
}

fn worker_of(id: i64) -> i64 {
    id >> 12 & 31
}

/// Does what a tool for cut-overs does.
fn copy_sequences(from: &mut Conn, to: &mut Conn, raise: i64) {
    to.run(&from.text(&format!(
        "SELECT format('SELECT setval(''%I.%I'', %s);', schemaname, sequencename, last_value + {raise})
         FROM pg_sequences WHERE last_value IS NOT NULL"
    )));
}

#[test]
fn a_cut_over_that_copies_every_sequence_keeps_the_worker_id_and_the_time() {
    let server = Config::bare().clock("+1h").start();
    let (mut old, mut new) =
        (server.create_portable_database("old"), server.create_portable_database("new"));
    old.next_id();
    server.move_clock("+0");
    new.run("SELECT snowflake_configure(2)");
    for raise in [0, 1000, 1_000_000] {
        let mut ledger = Ledger::default();
        let last = ledger.draw(&mut old, 3);
        copy_sequences(&mut old, &mut new, raise);
        assert_eq!(status(&mut new), "t|2|");
        let id = ledger.draw(&mut new, 3);
        assert_eq!(worker_of(id), 2);
        assert!(time_of(id) - time_of(last) <= 2, "raised by {raise}");
    }
}

#[test]
fn sequences_that_are_overwritten_with_older_values_repeat_no_id() {
    let server = Config::bare().clock(FROZEN).start();
    let (mut old, mut new) =
        (server.create_portable_database("old"), server.create_portable_database("new"));
    new.run("SELECT snowflake_configure(2)");
    old.next_id();
    // With one ID in a millisecond, these run half a second ahead.
    let sparse = "SELECT snowflake_nextval('time=41 worker=5 sequence=0 epoch=2020-01-01')";
    let mut ledger = Ledger::default();
    ledger.note(new.column(&format!("{sparse} FROM generate_series(1, 500)")));
    let before = new.next_id();

    let latest = "SELECT last_value FROM _snowflake.latest_slot";
    let own: i64 = new.one(latest);
    copy_sequences(&mut old, &mut new, 1000);
    assert!(new.one::<i64>(latest) < own);
    assert!(new.next_id() > before);
    server.move_clock("2027-01-01 00:00:00.1");
    ledger.note(new.column(sparse));
}

#[test]
fn ids_stay_in_order_while_a_new_worker_id_is_pending_undone_and_committed() {
    let server = Config::bare().clock(FROZEN).start();
    let (mut owner, mut ledger) = (server.create_portable_database("shop"), Ledger::default());
    let mut other = server.connect_as_owner("shop");
    owner.run("SELECT snowflake_configure(9)");
    other.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
    for (end, worker) in [("ROLLBACK", 9), ("COMMIT", 3)] {
        ledger.draw(&mut other, 2);
        owner.run("BEGIN; SELECT snowflake_configure(3)");
        for _ in 0..2 {
            assert_eq!(worker_of(ledger.draw(&mut owner, 2)), 3);
            assert_eq!(worker_of(ledger.draw(&mut other, 2)), 9);
        }
        owner.run(end);
        assert_eq!(worker_of(ledger.draw(&mut other, 2)), worker);
        assert_eq!(worker_of(other.one("SELECT snowflake_nextval('discord')")), worker);
    }
    other.run("COMMIT");
    owner.load_portable();
    assert_eq!(status(&mut owner), "t|3|");
}

#[test]
fn a_database_made_from_a_template_or_a_dump_says_that_it_is_a_copy() {
    let server = Config::bare().start();
    let last = server.create_portable_database("shop").next_id();
    let mut superuser = server.connect();
    superuser.run("CREATE DATABASE twin TEMPLATE shop OWNER shop");
    let mut twin = server.connect_with("user=shop dbname=twin");
    assert_eq!(status(&mut twin), format!("{WARNING} in another database"));
    twin.run("SELECT snowflake_configure(2)");
    assert_eq!(status(&mut twin), "t|2|");

    let dump = server.dir().join("dump");
    superuser.run("CREATE ROLE backup LOGIN IN ROLE pg_read_all_data");
    output(server.tool("pg_dump").args(["-U", "backup", "-Fc", "shop", "-f"]).arg(&dump));
    let [mut restored, mut schema] =
        [("restored", "-1"), ("bare", "--schema-only")].map(|(name, option)| {
            let conn = server.create_owned_database(name);
            let mut restore = server.tool_as_owner("pg_restore", name);
            output(restore.args([option, "--no-owner", "-d", name]).arg(&dump));
            conn
        });
    restored.load_portable();
    restored.run("REFRESH MATERIALIZED VIEW _snowflake.origin");
    assert_eq!(
        status(&mut restored),
        format!("{WARNING} before the database was restored from a dump")
    );
    assert!(restored.next_id() > last);

    schema.refuses("SELECT snowflake_nextval()", "55000", "a copy of a schema");
    assert_eq!(schema.status("ready"), "f");
    schema.run("SELECT snowflake_configure(3)");
    assert_eq!(status(&mut schema), "t|3|");
    Ledger::default().draw_well_dated(&mut schema);

    let mut original = server.connect_as_owner("shop");
    original.run("REFRESH MATERIALIZED VIEW _snowflake.origin");
    assert_eq!(status(&mut original), "t|1|");
}

#[test]
fn a_cloned_or_promoted_server_warns_until_the_owner_vouches_for_it() {
    let mut primary = Config::bare().start();
    primary.create_portable_database("shop").next_id();
    let elsewhere = format!("{WARNING} before the server was copied, promoted or restored");
    let clone = Config::bare().start_clone_of(&primary);
    assert_eq!(status(&mut clone.connect_as_owner("shop")), elsewhere);

    let standby = Config::bare().start_standby_of(&primary);
    let mut conn = standby.connect_as_owner("shop");
    assert_eq!(status(&mut conn), "f|1|cannot generate IDs on a standby");
    standby.promote();
    assert_eq!(status(&mut conn), elsewhere);
    let test = "a_cloned_or_promoted_server_warns_until_the_owner_vouches_for_it";
    conn.run(&blocks_run_by("docs/portable.md", test).concat());
    assert_eq!(status(&mut conn), "t|1|");

    primary.restart(harness::Stop::Immediate);
    assert_eq!(status(&mut primary.connect_as_owner("shop")), "t|1|");
}

#[test]
fn it_is_not_ready_with_a_worker_id_that_fits_no_layout_in_use() {
    let server = Config::bare().start();
    let mut conn = server.create_portable_database("shop");
    conn.run("SELECT snowflake_nextval(), snowflake_configure(40)");
    conn.refuses("SELECT snowflake_nextval()", "22023", "does not fit");
    assert_eq!(status(&mut conn), "f|40|worker ID 40 does not fit layout \"twitter\"");
    conn.run("SELECT snowflake_nextval('pgedge')");
    assert_eq!(status(&mut conn), "t|40|");
}
