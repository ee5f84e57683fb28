//! A move never reports success while rows that another extension keeps have their old keys.

use super::{assert_same_dump, dump, start};
use crate::time_query::other_scans::{connections_beside_outside, move_outside};

const FAMILY: &str = "
    CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_id(), at date);
    INSERT INTO t SELECT n, date '2020-01-01' + n FROM generate_series(1, 20) n";

#[test]
fn rekeying_is_refused_if_it_cannot_reach_a_row_that_queries_see() {
    let (server, mut owner) = start();
    owner.run(FAMILY);
    move_outside(&mut owner, "t", "id <= 12");
    let before = dump(&server, &[]);
    for mut conn in connections_beside_outside(&server) {
        assert_eq!(conn.text("SELECT count(*) FROM t"), "20");
        conn.refuses("CALL snowflake_rekey('t', 'at')", "55000", "did not get their new keys");
        assert_same_dump(&dump(&server, &[]), &before);
    }
}

#[test]
fn children_that_belong_to_an_extension_block_every_move() {
    let (server, mut owner) = start();
    owner.run(&format!(
        "{FAMILY}; CREATE TABLE narrow (id serial PRIMARY KEY);
         CREATE TABLE chunk () INHERITS (t); CREATE TABLE narrow_chunk () INHERITS (narrow)"
    ));
    let mut admin = server.connect();
    admin.run(
        "ALTER EXTENSION plpgsql ADD TABLE chunk; ALTER EXTENSION plpgsql ADD TABLE narrow_chunk",
    );
    let reason = "has children that extension plpgsql keeps";
    owner.refuses("CALL snowflake_rekey('t', 'at')", "55000", reason);
    owner.refuses("CALL snowflake_adopt('narrow')", "55000", reason);
    assert!(
        owner.text("SELECT note FROM snowflake_online_plan('narrow') LIMIT 1").contains(reason)
    );
}
