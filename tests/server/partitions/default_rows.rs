//! The hint for rows in a default partition moves them and changes nothing else.

use harness::Conn;

use super::table::{TABLE, in_both_editions, insert, partitions};

const CALL: &str = "CALL snowflake_create_partitions('t', 'year', '2020-01-01Z', '2020-01-01Z');";

fn with_strays(conn: &mut Conn) {
    conn.run(&format!(
        "{TABLE};
         ALTER TABLE t ADD at timestamptz GENERATED ALWAYS AS (snowflake_time(id)) STORED;
         CREATE TABLE strays PARTITION OF t DEFAULT"
    ));
    for time in ["2019-01-01Z", "2020-01-05Z", "2021-01-01Z"] {
        assert_eq!(insert(conn, time, 0), "strays");
    }
}

fn hint(conn: &mut Conn) -> String {
    let error = conn.refuses(CALL, "55000", "default partition public.strays holds rows");
    assert_eq!(partitions(conn, "t"), "strays");
    error.hint().unwrap().to_owned()
}

fn follow_hint(conn: &mut Conn) {
    let hint = hint(conn);
    let (_, steps) = hint.split_once('\n').unwrap();
    steps.replace("-- Repeat this CALL here.", CALL).lines().for_each(|step| conn.run(step));
}

const PLACES: &str = "SELECT tableoid::regclass FROM t ORDER BY id";
const MOVED: &str = "strays\nt_2020\nstrays";

#[test]
fn the_hint_about_rows_in_a_default_partition_works_as_written() {
    in_both_editions(|_, conn, _| {
        with_strays(conn);
        follow_hint(conn);
        assert_eq!(conn.text(PLACES), MOVED);
    });
}

#[test]
fn the_move_keeps_foreign_keys_and_fires_none_of_their_actions() {
    in_both_editions(|_, conn, _| {
        with_strays(conn);
        conn.run(
            "CREATE TABLE replies (a bigint REFERENCES t, b bigint REFERENCES t ON DELETE CASCADE,
                 c bigint REFERENCES t ON DELETE SET NULL DEFERRABLE INITIALLY DEFERRED);
             COMMENT ON CONSTRAINT replies_a_fkey ON replies IS 'first';
             INSERT INTO replies SELECT id, id, id FROM t;
             ALTER TABLE t ADD answers bigint REFERENCES t ON DELETE CASCADE;
             UPDATE t SET answers = snowflake_min_id('2020-01-05Z')",
        );
        let state = "TABLE replies; SELECT * FROM t ORDER BY id;
            SELECT conname, pg_get_constraintdef(oid), obj_description(oid) FROM pg_constraint
            WHERE contype = 'f' AND conparentid = 0 ORDER BY 1";
        let before = conn.text(state);
        follow_hint(conn);
        assert_eq!(conn.text(PLACES), MOVED);
        assert_eq!(conn.text(state), before);
    });
}

#[test]
fn the_move_fires_no_trigger_and_takes_hidden_rows_along() {
    in_both_editions(|server, conn, name| {
        with_strays(conn);
        conn.run(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''fired''; END';
             CREATE TRIGGER added BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse();
             CREATE TRIGGER removed AFTER DELETE ON strays EXECUTE FUNCTION refuse();
             ALTER TABLE strays ENABLE ALWAYS TRIGGER added;
             ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
             ALTER TABLE strays ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
        );
        follow_hint(conn);
        assert_eq!(server.connect_with(&format!("dbname={name}")).text(PLACES), MOVED);
        assert_eq!(
            conn.text(
                "SELECT relname, tgname, tgenabled, relforcerowsecurity
                 FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
                 WHERE tgfoid = 'refuse'::regproc ORDER BY 1, 2"
            ),
            "strays|added|A|t\nstrays|removed|O|t\nt|added|O|t\nt_2020|added|O|t"
        );
    });
}

#[test]
fn a_foreign_key_that_cannot_be_made_again_is_named_and_no_statements_are_given() {
    in_both_editions(|server, conn, name| {
        with_strays(conn);
        conn.run("CREATE TABLE direct (id bigint REFERENCES strays ON DELETE CASCADE)");
        server
            .connect_with(&format!("dbname={name}"))
            .run("CREATE TABLE theirs (id bigint REFERENCES t ON DELETE CASCADE)");
        let hint = hint(conn);
        assert!(hint.contains("direct_id_fkey on public.direct, theirs_id_fkey on public.theirs"));
        assert!(!hint.contains("DELETE"), "{hint}");
    });
}

#[test]
fn the_call_in_the_middle_of_the_move_detaches_nothing() {
    in_both_editions(|_, conn, _| {
        conn.run(
            "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_id(), up bigint REFERENCES t)
                 PARTITION BY RANGE (id);
             CALL snowflake_create_partitions('t', 'year', '2020-01-01Z', '2021-01-01Z');
             CREATE TABLE strays PARTITION OF t DEFAULT;
             INSERT INTO t VALUES (snowflake_min_id('2020-02-01Z')), (DEFAULT);
             CREATE TABLE child AS SELECT id FROM t;
             ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES t",
        );
        let call = "CALL snowflake_maintain_partitions('t', 'year', 0, keep => '1 day');";
        let error = conn.refuses(call, "55000", "default partition");
        let (_, steps) = error.hint().unwrap().split_once('\n').unwrap();
        steps.replace("-- Repeat this CALL here.", call).lines().for_each(|step| conn.run(step));
        assert_eq!(conn.text("SELECT count(*) FROM child JOIN t USING (id)"), "2");
        assert_eq!(conn.text("TABLE strays"), "");
    });
}
