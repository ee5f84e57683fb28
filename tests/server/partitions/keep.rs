//! A key that carries no time, or another layout's, is not taken for an old one.

use std::thread;

use harness::{Conn, eventually};

use super::table::{TABLE, in_both_editions, maintain, partitions};

const UNTIL_2012: &str = "FOR VALUES FROM (MINVALUE) TO (snowflake_min_id('2012-01-01Z'))";

fn expire(conn: &mut Conn) {
    conn.run(&maintain("'t', 'year', 0, '1 day'"));
}

fn is_attached(conn: &mut Conn, table: &str) -> bool {
    conn.one(&format!("SELECT relispartition FROM pg_class WHERE oid = '{table}'::regclass"))
}

#[test]
fn a_partition_that_is_only_for_counter_keys_stays_and_the_call_says_so() {
    in_both_editions(|server, conn, _| {
        conn.run(&format!(
            "{TABLE};
             CREATE TABLE negative PARTITION OF t FOR VALUES FROM (MINVALUE) TO (0);
             CREATE TABLE counted PARTITION OF t FOR VALUES FROM (0) TO (1000000);
             CREATE TABLE spare PARTITION OF t FOR VALUES FROM (1000000) TO (2000000);
             INSERT INTO t SELECT generate_series(1, 1000)"
        ));
        let look_old = "SELECT bool_and(snowflake_time(id) < now() - interval '9 years') FROM t";
        assert!(conn.one::<bool>(look_old));
        expire(conn);
        assert_eq!(conn.text("SELECT count(*) FROM t"), "1000");
        for table in ["negative", "counted", "spare"] {
            assert!(is_attached(conn, table));
            assert!(server.log().contains(&format!("partition public.{table} is kept")));
        }
    });
}

#[test]
fn a_wider_partition_stays_for_as_long_as_it_holds_a_counter_key() {
    in_both_editions(|server, conn, _| {
        conn.run(&format!(
            "{TABLE};
             CREATE TABLE old PARTITION OF t {UNTIL_2012} PARTITION BY HASH (id);
             CREATE TABLE deep PARTITION OF old FOR VALUES WITH (MODULUS 1, REMAINDER 0);
             INSERT INTO t VALUES (snowflake_min_id('2011-06-01Z'))"
        ));
        for key in [7, -7] {
            conn.run(&format!("INSERT INTO t VALUES ({key})"));
            expire(conn);
            assert!(is_attached(conn, "old"), "{key}");
            conn.run(&format!("DELETE FROM t WHERE id = {key}"));
        }
        assert!(server.log().contains("It holds counter keys"));
        expire(conn);
        assert!(!is_attached(conn, "old"));
    });
}

#[test]
fn a_counter_key_that_the_caller_cannot_see_keeps_its_partition() {
    in_both_editions(|server, conn, name| {
        conn.run(&format!("{TABLE}; CREATE TABLE old PARTITION OF t {UNTIL_2012}"));
        conn.run("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t");
        server.connect_as_owner(name).run("INSERT INTO t VALUES (7)");
        assert_eq!(conn.text("TABLE old"), "");
        expire(conn);
        conn.run("COMMIT");
        assert!(is_attached(conn, "old"));

        conn.run("ALTER TABLE old ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY");
        assert_eq!(conn.text("TABLE old"), "");
        expire(conn);
        assert!(is_attached(conn, "old"));
        assert!(server.log().contains("cannot read all of its rows"));
    });
}

#[test]
fn a_counter_key_that_arrives_during_the_call_keeps_its_partition() {
    in_both_editions(|server, conn, name| {
        conn.run(&format!("{TABLE}; CREATE TABLE old PARTITION OF t {UNTIL_2012}"));
        conn.run("SET lock_timeout = '1min'");
        let mut writer = server.connect_as_owner(name);
        writer.run("BEGIN; INSERT INTO t VALUES (7)");
        let waiting = format!("SELECT cardinality(pg_blocking_pids({})) > 0", conn.pid());
        thread::scope(|scope| {
            scope.spawn(|| expire(conn));
            eventually("the call waits", || writer.one(&waiting));
            writer.run("COMMIT");
        });
        assert_eq!(conn.text("TABLE t"), "7");
    });
}

#[test]
fn partitions_that_were_made_for_another_layout_stay() {
    in_both_editions(|server, conn, _| {
        for every in ["hour", "day", "week", "month", "quarter", "year"] {
            conn.run("CREATE TABLE t (id bigint) PARTITION BY RANGE (id)");
            conn.run(&maintain(&format!("'t', '{every}', 1, layout => 'discord'")));
            conn.run("INSERT INTO t VALUES (snowflake_min_id(now(), 'discord'))");
            assert!(
                conn.one::<bool>("SELECT snowflake_time(id) < now() - interval '4 years' FROM t")
            );
            conn.run(&maintain("'t', 'year', 0, '1 day', 'twitter'"));
            assert_eq!(conn.text("SELECT count(*) FROM t; DROP TABLE t"), "1", "{every}");
        }
        assert!(server.log().contains("made for another layout"));
    });
}

#[test]
fn partitions_that_are_named_for_their_own_period_expire() {
    in_both_editions(|_, conn, _| {
        conn.run(TABLE);
        // The first week of 2019 starts in 2018.
        for every in ["hour", "day", "week", "month", "quarter", "year"] {
            for time in ["2018-12-31 23:00Z", "2021-01-01Z"] {
                conn.run(&format!(
                    "CALL snowflake_create_partitions('t', '{every}', '{time}', '{time}')"
                ));
            }
        }
        expire(conn);
        let left = partitions(conn, "t");
        assert!(!left.contains("t_201") && !left.contains("t_2020") && !left.contains("t_2021"));
    });
}

#[test]
fn a_partition_whose_time_column_shows_another_layout_stays() {
    in_both_editions(|server, conn, _| {
        conn.run(&format!(
            "{TABLE};
             ALTER TABLE t ADD at timestamptz DEFAULT now();
             CREATE TABLE imported PARTITION OF t {UNTIL_2012};
             CREATE TABLE foreign_ids PARTITION OF t FOR VALUES FROM (snowflake_min_id('2012-01-01Z'))
                 TO (snowflake_min_id(now() + interval '1 year', 'discord'));
             INSERT INTO t VALUES
                 (snowflake_min_id('2011-06-01Z')), (snowflake_min_id(now(), 'discord'))"
        ));
        expire(conn);
        assert!(is_attached(conn, "foreign_ids"));
        assert!(server.log().contains(r#"fit layout "discord""#));
        assert!(!is_attached(conn, "imported"), "a time that fits no layout proves nothing");
    });
}

#[test]
fn a_counters_bound_is_not_taken_for_the_start_of_a_gap() {
    in_both_editions(|_, conn, _| {
        for (layout, bound) in [
            ("twitter", 1_i64 << 31),
            ("twitter", 1 << 32),
            ("twitter", 1 << 53),
            ("js53", 1_000_000_000_000),
            ("time=41 worker=2 sequence=6 epoch=2020-01-01", 1 << 32),
        ] {
            conn.run(&format!(
                "CREATE TABLE t (id bigint DEFAULT snowflake_nextval('{layout}')) PARTITION BY RANGE (id);
                 CREATE TABLE counted PARTITION OF t FOR VALUES FROM (MINVALUE) TO ({bound})"
            ));
            let on_a_tick =
                format!("snowflake_min_id(snowflake_time({bound}, '{layout}'), '{layout}')");
            assert_eq!(conn.one::<i64>(&format!("SELECT {on_a_tick}")), bound);
            conn.run(&maintain("'t', 'day'"));
            assert_eq!(partitions(conn, "t").split(' ').count(), 5, "{layout} {bound}");
            conn.run("DROP TABLE t");
        }
    });
}
