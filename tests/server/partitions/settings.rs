//! What a new partition takes from its table, and from the partition before it.

use harness::Conn;

use super::table::{in_both_editions, maintain};

const JOBS: &str = "
    CREATE TABLE jobs (id bigint NOT NULL DEFAULT snowflake_id(), state text) PARTITION BY RANGE (id);
    CREATE INDEX ON jobs (state);
    CREATE UNIQUE INDEX by_id ON jobs (id)";

fn create(conn: &mut Conn, year: u32) {
    conn.run(&format!(
        "CALL snowflake_create_partitions('jobs', 'year', '{year}-01-01Z', '{year}-01-01Z')"
    ));
}

/// The kind of replica identity, and its index.
fn identity(conn: &mut Conn, year: u32) -> String {
    conn.text(&format!(
        "SELECT relreplident, indexrelid::regclass FROM pg_class
         LEFT JOIN pg_index ON indrelid = oid AND indisreplident WHERE relname = 'jobs_{year}'"
    ))
}

#[test]
fn a_new_partition_has_its_tables_replica_identity() {
    in_both_editions(|_, conn, _| {
        conn.run(&format!("{JOBS}; CREATE PUBLICATION changes FOR TABLE jobs"));
        for (year, setting, expected) in [
            (2020, "DEFAULT", "d|"),
            (2021, "NOTHING", "n|"),
            (2022, "USING INDEX by_id", "i|jobs_2022_id_idx"),
            (2023, "FULL", "f|"),
        ] {
            conn.run(&format!("ALTER TABLE jobs REPLICA IDENTITY {setting}"));
            create(conn, year);
            assert_eq!(identity(conn, year), expected);
        }
        conn.run(&maintain("'jobs', 'year', 0"));
        conn.run("INSERT INTO jobs (state) VALUES ('new')");
        conn.run("DROP TABLE jobs_2020, jobs_2021; UPDATE jobs SET state = 'done'");
    });
}

#[test]
fn where_the_table_has_no_replica_identity_that_of_the_partition_before_counts() {
    in_both_editions(|_, conn, _| {
        conn.run(JOBS);
        create(conn, 2020);
        conn.run("ALTER TABLE jobs_2020 REPLICA IDENTITY USING INDEX jobs_2020_id_idx");
        create(conn, 2021);
        assert_eq!(identity(conn, 2021), "i|jobs_2021_id_idx");
        conn.run(
            "CREATE UNIQUE INDEX own ON jobs_2021 (id DESC);
             ALTER TABLE jobs_2021 REPLICA IDENTITY USING INDEX own",
        );
        create(conn, 2022);
        assert_eq!(identity(conn, 2022), "f|");
    });
}

#[test]
fn a_new_partition_has_the_options_of_the_one_before_even_if_that_expires() {
    in_both_editions(|_, conn, _| {
        conn.run(JOBS);
        create(conn, 2019);
        create(conn, 2020);
        conn.run(
            "ALTER TABLE jobs_2019 SET (fillfactor = 100);
             ALTER TABLE ONLY jobs ALTER id SET STATISTICS 7, ALTER state SET STATISTICS 7;
             ALTER TABLE jobs_2020 CLUSTER ON jobs_2020_state_idx,
                 SET (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.01, toast.autovacuum_enabled = off),
                 ALTER state SET (n_distinct = 5), ALTER state SET STATISTICS 500",
        );
        conn.run(&maintain("'jobs', 'year', 2, '0'"));
        let settings = conn.text(
            "SELECT c.reloptions, toast.reloptions,
                 (SELECT indkey FROM pg_index WHERE indrelid = c.oid AND indisclustered),
                 (SELECT string_agg(concat(attstattarget, substring(attoptions::text FROM 'n_distinct=5')), ' ' ORDER BY attnum)
                     FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0)
             FROM pg_class c JOIN pg_class toast ON toast.oid = c.reltoastrelid WHERE c.relispartition",
        );
        let expected = "{fillfactor=70,autovacuum_vacuum_scale_factor=0.01}|\
            {autovacuum_enabled=off}|2|7 500n_distinct=5";
        assert_eq!(settings, [expected; 3].join("\n"));
    });
}
