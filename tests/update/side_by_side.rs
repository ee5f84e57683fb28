//! Without preloading, new connections load the new library at once, beside old ones.

use harness::{Config, Conn, Server, Stop};

use crate::clients::{INSERT, Inserter, Keys, assert_unique_and_stored, through_outage};
use crate::installation::{Installation, Library};
use crate::shop::{self, COARSE};

fn draw(conn: &mut Conn) -> Keys {
    let sql = format!(
        "SELECT ARRAY[snowflake_nextval(), snowflake_nextval('{COARSE}'),
                      snowflake_daily_nextval('ticket')]"
    );
    conn.one::<Vec<i64>>(&sql).try_into().unwrap()
}

#[track_caller]
fn assert_above(later: Keys, earlier: Keys) {
    assert!((0..3).all(|table| later[table] > earlier[table]), "{later:?} after {earlier:?}");
}

/// Each library goes on exactly where the other has stopped, and both report the same.
fn assert_one_generator(old: &mut Conn, new: &mut Conn) {
    // No other client uses this layout or this key.
    let private = "SELECT ARRAY[snowflake_nextval('time=32 worker=10 sequence=12 unit=1s epoch=0'),
                                snowflake_daily_nextval('private')]";
    let (mut last, mut last_private, mut counted_on) = (draw(old), old.one::<Vec<i64>>(private), 0);
    for turn in 0..40 {
        let conn = if turn % 2 == 0 { &mut *new } else { &mut *old };
        let (keys, private): (_, Vec<i64>) = (draw(conn), conn.one(private));
        assert_above(keys, last);
        assert!(private[0] > last_private[0] && private[1] > last_private[1]);
        counted_on += i32::from((0..2).all(|call| private[call] == last_private[call] + 1));
        (last, last_private) = (keys, private);
    }
    // The others are the turns at which a new second began.
    assert!(counted_on >= 10, "only {counted_on} calls counted on from the other library's");

    let columns = "ready, datacenter_id, worker_id, worker_source, clock_steps_back";
    assert_eq!(old.status(columns), new.status(columns));
    let issued = |conn: &mut Conn| conn.one::<i64>("SELECT ids_issued FROM snowflake_status");
    assert!([issued(old), issued(new), issued(old)].is_sorted());
}

/// A reload that one library publishes counts for the other.
fn assert_one_identity(server: &Server, first: &mut Conn, second: &mut Conn, worker: i32) {
    server.set("snowflake_id.worker_id", &worker.to_string());
    for conn in [first, second] {
        let drawn = "SELECT worker_id FROM snowflake_decode(snowflake_nextval())";
        assert_eq!(conn.one::<i32>(drawn), worker);
    }
}

#[test]
fn no_insert_fails_and_no_id_repeats_before_the_update_after_it_and_after_a_crash() {
    crate::RELEASES.into_iter().for_each(update_beside_the_library_of);
}

fn update_beside_the_library_of(version: &str) {
    let installation = Installation::of_release(version);
    let mut server = Config::default().stage(installation.stage()).clock("+0").start();
    let mut old = server.connect();
    shop::create_roles(&server);
    shop::fill(&mut old);
    assert_eq!(shop::version(&mut old), version);
    let contents = shop::contents(&mut old);
    let mut inserters = vec![Inserter::staying(&server), Inserter::reconnecting(&server)];

    installation.install_current();
    inserters.push(Inserter::staying(&server));
    let mut new = server.connect();
    new.next_id();
    let assert_side_by_side = |old: &mut Conn, new: &mut Conn| {
        inserters.iter().for_each(Inserter::goes_on);
        let pids = [old.pid(), inserters[0].pid(), new.pid(), inserters[2].pid()];
        assert_eq!(
            pids.map(|pid| installation.library_of(pid)),
            [Library::Released, Library::Released, Library::Current, Library::Current]
        );
        assert_one_generator(old, new);
        assert_eq!(shop::contents(old), contents);
        assert_eq!(shop::contents(new), contents);
    };
    assert_side_by_side(&mut old, &mut new);
    assert_one_identity(&server, &mut old, &mut new, 7);
    // The old procedures still work, with the new library under them.
    new.run("BEGIN; CALL snowflake_maintain_partitions('events', 'year', 2); ROLLBACK");

    old.refuses("ALTER EXTENSION snowflake_id UPDATE", "55000", "new connection");
    assert_eq!(shop::version(&mut new), version);
    new.run("ALTER EXTENSION snowflake_id UPDATE");
    assert_ne!(shop::version(&mut new), version);
    assert_side_by_side(&mut old, &mut new);
    assert_one_identity(&server, &mut new, &mut old, 2);
    new.run(
        "BEGIN;
         CALL snowflake_maintain_partitions('events', 'year', 2);
         INSERT INTO orders VALUES (snowflake_id_at('orders', '2020-01-01Z'));
         SELECT order_number(); TABLE health; TABLE next_migration;
         ROLLBACK",
    );

    // These are in no table, so only the reservation remembers them.
    let before_crash = [draw(&mut new), draw(&mut old)];
    through_outage(&inserters, || {
        server.stop(Stop::Kill);
        server.move_clock("-1h");
        server.launch();
    });
    server.assert_clock_off_by(-3_600_000);
    assert!(server.log().contains("not properly shut down"));
    assert_eq!(installation.library_of(inserters[0].pid()), Library::Current);
    let mut conn = server.connect();
    assert_above(draw(&mut conn), before_crash[1]);
    assert_eq!(shop::contents(&mut conn), contents);
    assert_unique_and_stored(inserters, &[&server]);
}

#[test]
fn the_old_library_joins_memory_that_the_new_one_made_and_its_reservation_outlives_a_crash() {
    crate::RELEASES.into_iter().for_each(join_with_the_library_of);
}

fn join_with_the_library_of(version: &str) {
    let installation = Installation::of_release(version);
    let mut server = Config::default().stage(installation.stage()).clock("+0").start();
    shop::create_roles(&server);
    shop::fill(&mut server.connect());
    server.restart(Stop::Fast);
    let mut old = server.connect();
    old.run("LOAD 'snowflake_id'");
    assert_eq!(old.text("SELECT name FROM pg_shmem_allocations WHERE name ~ 'snowflake'"), "");

    installation.install_current();
    let mut new = server.connect();
    new.run(INSERT);
    assert_eq!(installation.library_of(old.pid()), Library::Released);
    assert_eq!(installation.library_of(new.pid()), Library::Current);
    assert_one_generator(&mut old, &mut new);

    // The old library must be the one that last wrote the reservation.
    let reservation = "SELECT last_value FROM snowflake_reservation";
    let (by_either, mut last) = (old.one::<i64>(reservation), draw(&mut old));
    harness::eventually("the old library renews the reservation", || {
        last = draw(&mut old);
        old.one::<i64>(reservation) > by_either
    });

    // This is more than max_clock_leap, beyond which a value from outside would be refused.
    server.stop(Stop::Kill);
    server.move_clock("-2d");
    server.launch();
    server.assert_clock_off_by(-2 * 86_400_000);
    let mut conn = server.connect();
    assert_eq!(shop::version(&mut conn), version);
    assert_above(draw(&mut conn), last);
}
