//! A partition that we create shows no row that its table would hide.

use harness::{Conn, blocks_run_by, output};

use super::table::{in_both_editions, maintain};

const NOTES: &str = "
    ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO visitor;
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO PUBLIC;
    CREATE TABLE notes (id bigint PRIMARY KEY DEFAULT snowflake_id(), author text) PARTITION BY RANGE (id);
    CREATE POLICY mine ON notes USING (author = current_user)";
const SECURE: &str = "ALTER TABLE notes ENABLE ROW LEVEL SECURITY";
const FORCE: &str = "ALTER TABLE notes FORCE ROW LEVEL SECURITY";

/// Makes the partition `notes_2020`, with a row by each of three authors.
fn fill(conn: &mut Conn, owner: &str) {
    conn.run(&format!(
        "CALL snowflake_create_partitions('notes', 'year', '2020-01-01Z', '2020-01-01Z');
         BEGIN;
         CREATE POLICY filling ON notes FOR INSERT WITH CHECK (true);
         INSERT INTO notes SELECT snowflake_min_id('2020-01-01Z') + n, author
         FROM unnest('{{visitor,other,{owner}}}'::text[]) WITH ORDINALITY AS a (author, n);
         DROP POLICY filling ON notes;
         COMMIT"
    ));
}

fn assert_denied(conn: &mut Conn, sql: &str) {
    assert_eq!(conn.fails(sql).code().code(), "42501", "{sql}");
}

const READ: &str = "SELECT author FROM notes_2020 ORDER BY id";
const FORGE: &str = "INSERT INTO notes_2020 VALUES (snowflake_min_id('2020-02-01Z'), 'other')";

#[test]
fn default_privileges_open_no_partition() {
    in_both_editions(|server, conn, name| {
        conn.run(NOTES);
        let mut visitor = server.connect_with(&format!("user=visitor dbname={name}"));
        visitor.run("TABLE notes");
        conn.run("REVOKE ALL ON notes FROM visitor, PUBLIC; GRANT SELECT (id) ON notes TO visitor");
        fill(conn, name);
        assert_eq!(visitor.text("SELECT count(id) FROM notes"), "3");
        for sql in [READ, FORGE, "TRUNCATE notes_2020"] {
            assert_denied(&mut visitor, sql);
        }
    });
}

#[test]
fn a_later_grant_on_all_tables_does_not_go_round_the_policies() {
    in_both_editions(|server, conn, name| {
        conn.run(&format!("{NOTES}; {SECURE}"));
        fill(conn, name);
        conn.run("GRANT ALL ON ALL TABLES IN SCHEMA public TO visitor");
        let mut visitor = server.connect_with(&format!("user=visitor dbname={name}"));
        assert_eq!(visitor.text(READ), "visitor");
        assert_denied(&mut visitor, FORGE);
        visitor.run("UPDATE notes_2020 SET author = 'visitor'; DELETE FROM notes_2020");
        assert_eq!(conn.text(READ), format!("visitor\nother\n{name}"));

        conn.run("ALTER POLICY mine ON notes USING (false)");
        assert_eq!(visitor.text(READ), "");
    });
}

#[test]
fn an_owner_under_forced_row_security_sees_in_a_partition_what_the_table_shows() {
    in_both_editions(|_, conn, name| {
        conn.run(&format!("{NOTES}; {SECURE}; {FORCE}"));
        fill(conn, name);
        assert_eq!(conn.text(READ), name);
        assert_denied(conn, FORGE);
        // PostgreSQL validates this by reading each partition as the owner.
        conn.run("CREATE TABLE authors (name text PRIMARY KEY)");
        let error = conn.fails("ALTER TABLE notes ADD FOREIGN KEY (author) REFERENCES authors");
        assert_eq!(error.code().code(), "23503");
    });
}

#[test]
fn row_security_that_is_turned_on_or_off_later_reaches_the_partitions() {
    in_both_editions(|server, conn, name| {
        conn.run(NOTES);
        fill(conn, name);
        conn.run(&maintain("'notes', 'year', 0, '50 years'"));
        conn.run(&format!("{SECURE}; {FORCE}"));
        assert_denied(&mut server.connect_with(&format!("user=visitor dbname={name}")), READ);
        conn.run(&maintain("'notes', 'year', 0"));
        assert_eq!(conn.text(READ), name);

        conn.run("ALTER TABLE notes DISABLE ROW LEVEL SECURITY");
        conn.run(&maintain("'notes', 'year', 0"));
        assert_eq!(conn.text(READ).lines().count(), 3);
    });
}

#[test]
fn no_partition_stops_a_dump_by_a_role_that_reads_all_data() {
    in_both_editions(|server, conn, name| {
        let mut visitor = server.connect_with(&format!("user=visitor dbname={name}"));
        let dump = || output(server.tool("pg_dump").args(["-U", "backup", "-d", name]));
        conn.run(&format!("{NOTES}; {SECURE}; {FORCE}"));
        fill(conn, name);
        conn.run("GRANT SELECT ON notes_2020 TO visitor");
        server.connect().run("CREATE ROLE backup LOGIN IN ROLE pg_read_all_data");
        conn.run(&maintain("'notes', 'year', 0, '50 years'"));
        assert!(dump().contains("\tother"));
        assert_denied(&mut visitor, READ);

        // With any other row security in the database, that role needs BYPASSRLS anyway.
        conn.run("CREATE TABLE plain (); ALTER TABLE plain ENABLE ROW LEVEL SECURITY");
        conn.run(&maintain("'notes', 'year', 0"));
        conn.run("GRANT SELECT ON notes_2020 TO visitor");
        assert_eq!(visitor.text(READ), "visitor");
        server.connect().run("DROP ROLE backup");
    });
}

#[test]
fn a_hidden_row_that_is_referred_to_keeps_its_partition() {
    in_both_editions(|server, conn, name| {
        conn.run(&format!("{NOTES}; {SECURE}"));
        fill(conn, name);
        conn.run(&format!(
            "CREATE TABLE replies (id bigint REFERENCES notes);
             INSERT INTO replies SELECT id FROM notes WHERE author = 'other';
             ALTER TABLE replies ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; {FORCE}"
        ));
        let expire = maintain("'notes', 'year', 0, '1 day'");
        conn.run(&expire);
        assert!(server.log().contains("is still referenced"));

        let mut superuser = server.connect_with(&format!("dbname={name}"));
        superuser.run("ALTER TABLE replies OWNER TO postgres; GRANT SELECT ON replies TO PUBLIC");
        conn.run(&expire);
        assert!(server.log().contains("hides whether rows still refer"));
        assert_eq!(superuser.text("SELECT count(*) FROM notes"), "3");

        superuser.run("DROP TABLE replies");
        conn.run(&format!("{expire}; DROP TABLE notes"));
        assert_eq!(conn.text(READ), "", "a detached partition stays closed");
        assert_eq!(superuser.text("SELECT count(*) FROM notes_2020"), "3");
    });
}

/// Release 1.1.0 made partitions like this one.
const PLAIN_PARTITION: &str = "CREATE TABLE notes_2020 PARTITION OF notes
    FOR VALUES FROM (snowflake_min_id('2020-01-01Z')) TO (snowflake_min_id('2021-01-01Z'))";

#[test]
fn maintenance_closes_an_older_partition_that_only_default_privileges_opened() {
    in_both_editions(|server, conn, name| {
        conn.run(&format!("{NOTES}; {SECURE}; {PLAIN_PARTITION}"));
        fill(conn, name);
        let mut visitor = server.connect_with(&format!("user=visitor dbname={name}"));
        assert!(visitor.text(READ).contains("other"));
        conn.run(&maintain("'notes', 'year', 0"));
        assert_eq!(visitor.text(READ), "visitor");
        assert_denied(&mut visitor, FORGE);
    });
}

#[test]
fn the_manuals_statements_close_partitions_that_others_made() {
    in_both_editions(|server, conn, name| {
        conn.run(&format!(
            "{NOTES}; {SECURE}; {PLAIN_PARTITION}; GRANT SELECT ON notes_2020 TO pg_monitor"
        ));
        fill(conn, name);
        let call = maintain("'notes', 'year', 0");
        conn.run(&call);
        assert!(server.log().contains("such as public.notes_2020"));
        let mut visitor = server.connect_with(&format!("user=visitor dbname={name}"));
        assert!(visitor.text(READ).contains("other"), "the grant may be there on purpose");

        let test = "the_manuals_statements_close_partitions_that_others_made";
        let query = blocks_run_by("docs/partitions.md", test).concat().replace("events", "notes");
        for statement in conn.column::<String>(query.trim().trim_end_matches("\\gexec")) {
            conn.run(&statement);
        }
        assert_denied(&mut visitor, READ);
        conn.run(&format!("{call}; GRANT SELECT ON notes_2020 TO visitor"));
        assert_eq!(visitor.text(READ), "visitor");
    });
}
