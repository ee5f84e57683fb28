//! What plans guess from names and samples.

use harness::Conn;

use crate::migrate::start;

const ALBUMS: &str = "CREATE TABLE albums (id serial PRIMARY KEY, title text, made date)";
const FILLED: &str = "INSERT INTO albums SELECT generate_series(1, 500), '', '2021-01-01'";
const ADOPT: &str = "snowflake_adopt_plan('albums')";

fn risks(conn: &mut Conn, plan: &str) -> String {
    conn.text(&format!(
        "SELECT note FROM {plan} WHERE note LIKE 'risk: %' AND note !~ 'carry no time|[Pp]repared'"
    ))
}

/// The columns that a plan takes for references, without their schema.
fn references(conn: &mut Conn, plan: &str) -> String {
    conn.text(&format!(
        "SELECT string_agg(substring(note FROM '[.](.*) looks like'), ' ' ORDER BY step) FROM {plan}"
    ))
}

#[test]
fn references_without_a_foreign_key_are_found_by_name_in_any_style() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE albums (id serial PRIMARY KEY, parent_id integer);
         CREATE TABLE labels (content_type_id integer, object_id integer);
         CREATE TABLE revisions (item_type text, item_id integer);
         CREATE TABLE shelves (album_ids integer[]); CREATE TABLE queue (album integer);
         CREATE TABLE albums_history (LIKE albums)",
    );
    assert_eq!(
        references(&mut owner, ADOPT),
        "albums.parent_id albums_history.id albums_history.parent_id labels.object_id queue.album \
         revisions.item_id shelves.album_ids"
    );

    for (table, columns) in [
        (
            "\"OrderItems\"",
            &["\"OrderItemID\"", "\"orderItemIds\"", "orderitemid", "\"ORDER_ITEM_ID\""][..],
        ),
        ("shop_orderitem", &["order_item_id", "first_orderitem_id", "order_item_id_2"]),
        ("tbl_songs", &["id_song", "\"idSong\"", "fk_song", "fk_song_id", "song_fk", "song_ref"]),
        ("people", &["person_id", "\"Person Id\""]),
        ("repo", &["repository_id"]),
        ("addresses", &["billing_address_id", "address"]),
        ("auth_user", &["created_by", "author_id", "\"updatedById\""]),
    ] {
        let list = columns.join(" int, ");
        owner.run(&format!(
            "BEGIN; CREATE TABLE {table} (id serial PRIMARY KEY); CREATE TABLE x ({list} int)"
        ));
        let found = references(&mut owner, &format!("snowflake_adopt_plan('{table}')"));
        assert_eq!(found.matches("x.").count(), columns.len(), "{table}: {found}");
        owner.run("ROLLBACK");
    }
}

#[test]
fn samples_find_the_references_that_names_do_not_and_clear_those_that_only_seem_so() {
    let (_server, mut owner) = start();
    owner.run(&format!(
        "{ALBUMS}; {FILLED}; CREATE TABLE photos (id int PRIMARY KEY, parent_id int);
         CREATE TABLE photo_albums (id int PRIMARY KEY);
         CREATE TABLE kinds (id int PRIMARY KEY, app text, model text);
         INSERT INTO kinds VALUES (1, 'music', 'album'), (2, 'music', 'photo');
         CREATE TABLE album_versions (id serial PRIMARY KEY, album_id int REFERENCES albums);
         CREATE TABLE quiet AS SELECT n AS id, n AS photo_id, n AS photo_album_id, n AS albums,
             n AS album_count, n % 4 AS status_id, n + 9000 AS remote_album_id, n + 9000 AS album,
             n + 9000 AS vendor_id, 'x' || n AS album_uuid, n::numeric(9, 2) AS album_fk,
             'Photo' AS owner_type, n AS owner_id, 2 AS content_type_id, n AS object_id
         FROM generate_series(1, 500) n;
         CREATE TABLE loud AS SELECT n AS record_id, ARRAY[n] AS pick_ids, 1 AS content_type_id,
             n % 3 + 1 AS object_id, 'App\\Models\\Album' AS photo_type, 1 AS photo_id
         FROM generate_series(1, 500) n;
         ALTER TABLE quiet ADD FOREIGN KEY (content_type_id) REFERENCES kinds;
         ALTER TABLE loud ADD FOREIGN KEY (content_type_id) REFERENCES kinds;
         CREATE TABLE rare (owner_type text, owner_id int, pad char(900)) WITH (fillfactor = 10);
         INSERT INTO rare SELECT CASE n WHEN 777 THEN 'Music::Album' ELSE 'Photo' END, n, ''
         FROM generate_series(1, 2000) n;
         CREATE INDEX ON rare (owner_type, owner_id)"
    ));
    assert_eq!(
        references(&mut owner, ADOPT),
        "loud.object_id loud.photo_id loud.pick_ids loud.record_id rare.owner_id"
    );
}

#[test]
fn planning_reads_a_bounded_sample_and_waits_for_no_unrelated_table() {
    let (server, mut owner) = start();
    owner.run(&format!(
        "{ALBUMS}; {FILLED}; CREATE TABLE busy AS SELECT 1 AS album_id;
         CREATE TABLE plays AS SELECT n % 500 AS album FROM generate_series(1, 100000) n"
    ));
    let mut other = server.connect();
    other.run("BEGIN; LOCK busy");
    let mut planner = server.connect_with("user=owner");
    planner.run("BEGIN");
    assert_eq!(references(&mut planner, ADOPT), "busy.album_id plays.album");
    let read: i64 = planner.one("SELECT pg_stat_get_xact_tuples_returned('plays'::regclass)");
    assert!((1..10_000).contains(&read), "{read}");
    assert_eq!(
        planner.text("SELECT count(*) FROM pg_locks WHERE relation = 'plays'::regclass"),
        "0"
    );
}

#[test]
fn rekeying_names_each_reference_that_it_does_not_follow() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE folders (id bigserial PRIMARY KEY, parent_id bigint, folder_ids bigint[], made date);
         CREATE TABLE files (owner_type text, owner_id bigint, folder_id text);
         INSERT INTO folders VALUES (1, NULL, '{1}', '2021-01-01'), (2, 1, '{1,2}', '2021-01-02');
         INSERT INTO files VALUES ('Folder', 2, '2'); CALL snowflake_adopt('folders')",
    );
    let expected = "files.folder_id files.owner_id folders.folder_ids folders.parent_id";
    let found = references(&mut owner, "snowflake_rekey_plan('folders', 'made')");
    let mut found: Vec<_> = found.split(' ').collect();
    found.sort_unstable();
    assert_eq!(found.join(" "), expected);
    owner.refuses("CALL snowflake_rekey('folders', 'made')", "55000", "files.owner_id looks like");
}

#[test]
fn the_online_plan_names_the_same_risks_and_none_of_its_own_helpers() {
    let (_server, mut owner) = start();
    owner.run(&format!(
        "{ALBUMS}; SELECT nextval('albums_id_seq'); {FILLED}; CREATE TABLE visits (id serial);
         CREATE TABLE songs AS SELECT id AS album_id, id AS album FROM albums;
         ALTER TABLE songs ADD FOREIGN KEY (album_id) REFERENCES albums;
         CREATE TABLE teams (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), made date);
         INSERT INTO teams (made) VALUES ('2021-01-01');
         CREATE TABLE games AS SELECT id AS home, id AS winner, gen_random_uuid() AS token FROM teams;
         ALTER TABLE games ADD FOREIGN KEY (home) REFERENCES teams"
    ));
    let online = "snowflake_online_plan('albums')";
    let (offline_risks, online_risks) = (risks(&mut owner, ADOPT), risks(&mut owner, online));
    assert!(offline_risks.contains("songs.album"));
    assert!(offline_risks.lines().all(|risk| online_risks.contains(risk)), "{online_risks}");
    let without_lastval = "snowflake_online_plan('albums', generator => 'snowflake_id')";
    assert!(risks(&mut owner, without_lastval).contains("lastval()"));
    assert!(!online_risks.contains("lastval()"));

    let early = format!("SELECT sql FROM {online} WHERE phase IN ('prepare', 'backfill')");
    owner.column::<String>(&early).iter().for_each(|sql| owner.run(sql));
    assert_eq!(references(&mut owner, online), "songs.album");
    assert_eq!(risks(&mut owner, online), online_risks);

    let by_time = "snowflake_online_plan('teams', time_column => 'made')";
    assert_eq!(references(&mut owner, by_time), "games.winner");
}

#[test]
fn keys_of_another_generator_are_named_and_can_be_rekeyed() {
    let (_server, mut owner) = start();
    owner.run(
        "CREATE TABLE toots (id bigint PRIMARY KEY DEFAULT 0, seen_at date, created_at timestamptz);
         INSERT INTO toots
         VALUES (snowflake_encode('2025-03-01Z', 0, 0, 7, 'mastodon'), '2020-01-01', '2025-03-01Z')",
    );
    let plan = "snowflake_adopt_plan('toots')";
    assert!(
        risks(&mut owner, plan)
            .contains("created_at in layout \"twitter\", and fit the preset \"mastodon\"")
    );
    assert_eq!(risks(&mut owner, "snowflake_adopt_plan('toots', layout => 'mastodon')"), "");
    owner.run("BEGIN; ALTER TABLE toots DROP created_at");
    assert!(risks(&mut owner, plan).contains("may come from another generator"));

    owner.run(
        "ROLLBACK; CALL snowflake_adopt('toots'); INSERT INTO toots (created_at) VALUES (now());
         CALL snowflake_rekey('toots', 'created_at'); CALL snowflake_rekey('toots', 'created_at')",
    );
    let dated =
        "SELECT snowflake_time(new_id)::date FROM toots_rekey_map JOIN toots ON id = new_id";
    assert_eq!(owner.text(dated), "2025-03-01");
    assert_eq!(risks(&mut owner, plan), "");
}
