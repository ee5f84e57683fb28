//! docs/moving.md: taking over from other generators, and handing over to an identity.

use std::thread;

use harness::{Config, Conn, Server, Stage, blocks_run_by, eventually, output};

fn blocks<const N: usize>(test: &str) -> [String; N] {
    blocks_run_by("docs/moving.md", test).try_into().unwrap()
}

/// The page's cut-over, with `call` as the new generator.
fn cut_over(call: &str) -> String {
    let [sql] = blocks("cut_over_from_pgedge_keeps_keys_unique_and_ordered_under_writes");
    sql.replace("snowflake_nextval('pgedge')", call)
}

/// Creates `orders`, keyed by a generator that is a second ahead of the clock, as after a burst.
fn create_orders(
    conn: &mut Conn,
    epoch_ms: i64,
    worker: i64,
    [worker_bits, counter_bits]: [u8; 2],
) {
    conn.run(&format!(
        "CREATE SEQUENCE counter;
         CREATE FUNCTION old_id() RETURNS bigint
         RETURN (floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint + 1000 - {epoch_ms})
             << {worker_bits} | {worker} << {counter_bits} | nextval('counter') % (1 << {counter_bits});
         CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT old_id(), arrival serial)"
    ));
    // The first ID of a server waits, which would use up the old generator's lead.
    conn.next_id();
}

fn create_instagram_orders(conn: &mut Conn, shard: i64) {
    create_orders(conn, 1_314_220_021_721, shard, [13, 10]);
    conn.run(INSERT);
}

const INSERT: &str = "INSERT INTO orders DEFAULT VALUES";
const INSERT_MANY: &str = "INSERT INTO orders SELECT FROM generate_series(1, 3000)";

#[track_caller]
fn assert_keys_rise(conn: &mut Conn) {
    assert!(conn.column::<i64>("SELECT id FROM orders ORDER BY arrival").is_sorted());
}

#[test]
fn cut_over_from_pgedge_keeps_keys_unique_and_ordered_under_writes() {
    let server = Server::start();
    let (mut conn, mut writer) = (server.connect(), server.connect());
    create_orders(&mut conn, 1_672_531_200_000, 1, [10, 12]);
    assert!(conn.one::<bool>("SELECT snowflake_nextval('pgedge') < old_id()"));
    let mut wait_for_blocked = |count: i64| {
        let blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted";
        eventually("they queue for the table", || conn.one::<i64>(blocked) == count);
    };

    // The largest old key is drawn and committed only after the cut-over has begun.
    writer.run("BEGIN; LOCK orders IN ROW EXCLUSIVE MODE");
    thread::scope(|scope| {
        let mut admin = server.connect();
        admin.run("SET default_transaction_isolation = 'repeatable read'");
        let mut queued_writer = server.connect();
        let prepared_before = queued_writer.client.prepare(INSERT_MANY).unwrap();
        scope.spawn(move || admin.run(&cut_over("snowflake_nextval('pgedge')")));
        wait_for_blocked(1);
        scope.spawn(move || queued_writer.client.execute(&prepared_before, &[]).unwrap());
        wait_for_blocked(2);
        writer.run(&format!("{INSERT_MANY}; COMMIT"));
    });

    assert_eq!(
        conn.text("SELECT count(*), (SELECT last_value FROM counter) FROM orders"),
        "6000|3001"
    );
    assert_keys_rise(&mut conn);
    let nodes = "SELECT DISTINCT worker_id FROM orders, snowflake_decode(id, 'pgedge')";
    assert_eq!(conn.text(nodes), "1");
}

#[test]
fn pgedges_published_ids_decode_in_both_of_its_field_orders() {
    let server = Server::start();
    let mut conn = server.connect();
    let [early] = blocks("pgedges_published_ids_decode_in_both_of_its_field_orders");
    assert_eq!(conn.text(&early), "2024-01-11 18:08:59.845+00|0|1|0");
    let current = "SELECT * FROM snowflake_decode(170505378935607296, 'pgedge')";
    assert_eq!(conn.text(current), "2024-04-15 12:07:30.175+00|0|1|0");
}

#[test]
fn a_cut_over_in_the_wrong_layout_changes_nothing_and_the_right_one_goes_through() {
    let server = Server::start();
    let mut conn = server.connect();
    create_instagram_orders(&mut conn, 1);

    let wrong = cut_over("snowflake_nextval()").replace("'10s'", "'300ms'");
    assert_eq!(conn.fails(&wrong).code().code(), "57014");
    conn.run("ROLLBACK");
    conn.run(INSERT);
    assert_eq!(conn.text("SELECT last_value FROM counter"), "2");

    conn.run(&cut_over("snowflake_nextval('instagram')"));
    conn.run(INSERT_MANY);
    assert_keys_rise(&mut conn);
    conn.run("DROP FUNCTION old_id");
}

#[test]
fn shards_on_one_server_keep_their_numbers_in_their_keys() {
    let server = Server::start();
    let mut conn = server.connect();
    create_instagram_orders(&mut conn, 5);
    let [function] = blocks("shards_on_one_server_keep_their_numbers_in_their_keys");
    conn.run(&function);
    conn.run(&cut_over("shard_id(5)"));
    conn.run(INSERT_MANY);
    assert_keys_rise(&mut conn);
    assert_eq!(conn.text("SELECT id >> 10 & 8191, count(*) FROM orders GROUP BY 1"), "5|3001");
}

#[test]
fn application_generators_and_the_server_share_a_table_without_duplicates() {
    let server = Server::start();
    let mut conn = server.connect();
    let [survey, add_default] =
        blocks("application_generators_and_the_server_share_a_table_without_duplicates");
    conn.run("CREATE TABLE orders (id bigint PRIMARY KEY, created_at timestamptz DEFAULT now())");
    conn.run(&add_default);
    // The worst case: nodes 1 and 34 each draw the same millisecond and counter as the server.
    let all_at_once = "WITH new AS (INSERT INTO orders DEFAULT VALUES RETURNING id)
        INSERT INTO orders SELECT id >> 22 << 22 | (node << 12) | (id & 4095)
        FROM new, unnest('{1, 34}'::int[]) AS node";
    assert_eq!(conn.fails(all_at_once).code().code(), "23505", "the server is node 1 too");

    server.set("snowflake_id.datacenter_id", "31");
    (0..100).for_each(|_| conn.run(all_at_once));
    let survey = survey.trim().trim_end_matches(';');
    let lines = format!("SELECT datacenter_id, worker_id, seconds_off < 90 FROM ({survey}) AS s");
    assert_eq!(conn.text(&lines), "0|1|t\n1|2|t\n31|1|t");
    assert!(!conn.text(&lines.replace("twitter", "discord")).contains('t'), "a wrong layout shows");
}

#[test]
fn leaving_keeps_keys_rising_and_the_dump_needs_no_extension() {
    let server = Server::start();
    let mut conn = server.connect();
    let [hand_over, times, drop_extension] =
        blocks("leaving_keeps_keys_rising_and_the_dump_needs_no_extension");
    conn.run("CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_nextval())");
    conn.run(INSERT_MANY);
    let deleted: i64 = conn.one(&format!("{INSERT} RETURNING id"));
    conn.run(&format!("DELETE FROM orders WHERE id = {deleted}"));
    let decoded = conn.text("SELECT id, snowflake_time(id) FROM orders ORDER BY id");
    assert!(conn.fails(&drop_extension).detail().unwrap().contains("column id of table orders"));

    conn.run(&hand_over);
    conn.run(&drop_extension);

    let bare = Config::default().stage(Stage::current().without_extension()).empty().start();
    let dump = server.dir().join("dump");
    output(server.tool("pg_dump").arg("-Fc").arg("-f").arg(&dump));
    output(bare.tool("pg_restore").args(["--exit-on-error", "-d", "postgres"]).arg(&dump));
    let mut conn = bare.connect();
    assert_eq!(conn.text(&times), decoded);
    assert!(conn.one::<i64>(&format!("{INSERT} RETURNING id")) > deleted);
}
