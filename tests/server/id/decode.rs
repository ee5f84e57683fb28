//! Decoding and encoding, against IDs that others have published.

use harness::{Config, Server, output};

/// Layout, ID, and its time, datacenter, worker and sequence.
const PUBLISHED: [(&str, i64, &str, [i64; 3]); 9] = [
    // Wikipedia's article "Snowflake ID" (machine 378).
    ("twitter", 1541815603606036480, "2022-06-28T16:07:40.105Z", [11, 26, 0]),
    // Published output of bwmarrin/snowflake.
    ("twitter", 1718899741695152128, "2023-10-30T07:56:48.690Z", [0, 1, 0]),
    // The tests of nyxx-discord/nyxx.
    ("discord", 175928847299117063, "2016-04-30T11:18:25.796Z", [1, 0, 7]),
    // The tracker of mgp25/Instagram-API, report 957, which confirms the time to the second.
    ("instagram", 1321881485787928625, "2016-08-21T17:29:34.512Z", [0, 902, 49]),
    // The tests of a Rust port of sony/sonyflake.
    ("sonyflake", 465233541865341384, "2023-06-15T12:00:00.000Z", [0, 456, 123]),
    // Mastodon's API documentation, whose created_at is 52 ms later.
    ("mastodon", 103270115826048975, "2019-12-08T03:48:33.849Z", [0, 0, 40911]),
    // The ID is from hibernate.md of pgEdge/snowflake; its fields are computed from the layout.
    ("pgedge", 170505378935607296, "2024-04-15T12:07:30.175Z", [0, 1, 0]),
    // pgEdge's documentation, with the field order before its version 1.2.
    (
        "time=41 sequence=12 worker=10 epoch=2023-01-01",
        136169504773242881,
        "2024-01-11T18:08:59.845Z",
        [0, 1, 0],
    ),
    // Computed from the layout.
    ("daily", 327482666385408001, "2024-06-01T12:00:00.000Z", [0, 0, 1]),
];

#[test]
fn published_ids_decode_and_encode_in_any_time_zone_with_no_worker_id() {
    let server = Config::default().unset("snowflake_id.worker_id").start();
    let mut conn = server.connect();
    for zone in ["UTC", "Asia/Kathmandu", "America/St_Johns"] {
        conn.run(&format!("SET timezone = '{zone}'"));
        for (layout, id, time, [datacenter, worker, sequence]) in PUBLISHED {
            let layout = if layout == "twitter" { String::new() } else { format!(", '{layout}'") };
            let found = conn.text(&format!(
                "SELECT created_at = '{time}', snowflake_time({id}{layout}) = '{time}',
                        datacenter_id, worker_id, sequence,
                        snowflake_encode('{time}', {datacenter}, {worker}, {sequence}{layout})
                 FROM snowflake_decode({id}{layout})"
            ));
            assert_eq!(found, format!("t|t|{datacenter}|{worker}|{sequence}|{id}"));
        }
    }
}

#[test]
fn null_decodes_to_null_and_numbers_out_of_range_are_refused() {
    let server = Server::start();
    let mut conn = server.connect();
    assert!(
        conn.one::<bool>("SELECT snowflake_decode(NULL) IS NULL AND snowflake_time(NULL) IS NULL")
    );
    for (call, words) in [
        ("decode(-1)", "negative"),
        ("time(-1)", "negative"),
        ("time(9007199254740992, 'js53')", "does not fit"),
        ("encode(now(), 32, 0, 0)", "datacenter 32"),
        ("encode(now(), 0, -1, 0)", "worker -1"),
        ("encode(now(), 0, 0, 4096)", "sequence 4096"),
        ("encode('2010-01-01', 0, 0, 0)", "starts at 2010-11-04T01:42:54.657Z"),
        ("encode('infinity', 0, 0, 0)", "ends at 2080-07-10"),
        ("encode('-infinity', 0, 0, 0)", "outside"),
    ] {
        conn.refuses(&format!("SELECT snowflake_{call}"), "22003", words);
    }
}

#[test]
fn min_id_rounds_up_and_stops_at_the_ends() {
    let server = Server::start();
    let mut conn = server.connect();
    for (at, min_id) in [
        ("-infinity", 0),
        ("4000-01-01 BC", 0),
        ("2010-11-04 01:42:54.657Z", 0),
        ("2010-11-04 01:42:54.657001Z", 1 << 22),
        ("2010-11-04 01:42:54.658Z", 1 << 22),
        ("2080-07-10 17:30:30.208Z", i64::MAX - ((1 << 22) - 1)),
        ("2080-07-10 17:30:30.208001Z", i64::MAX),
        ("infinity", i64::MAX),
    ] {
        assert_eq!(conn.one::<i64>(&format!("SELECT snowflake_min_id('{at}')")), min_id, "{at}");
    }
}

#[test]
fn decoders_in_indexes_generated_columns_and_bounds_dump_and_restore() {
    let server = Server::start();
    let layout = "'time=42 worker=3 sequence=9 unit=2ms epoch=2021-03-04 05:06:07.008+02'";
    server.connect().run(&format!(
        "CREATE TABLE t (
             id bigint,
             at timestamptz GENERATED ALWAYS AS (snowflake_time(id, {layout})) STORED,
             layout snowflake_layout DEFAULT {layout}
         ) PARTITION BY RANGE (id);
         CREATE TABLE t_2024 PARTITION OF t FOR VALUES
             FROM (snowflake_min_id('2024-01-01Z', {layout}))
             TO (snowflake_min_id('2025-01-01Z', {layout}));
         CREATE INDEX ON t (((snowflake_decode(id, {layout})).worker_id));
         CREATE INDEX ON t (snowflake_time(id));
         INSERT INTO t VALUES (snowflake_encode('2024-05-06Z', 0, 5, 1, {layout}))"
    ));
    output(server.tool("pg_dump").args(["-Fc", "-f", "dump"]).env("PGTZ", "Asia/Tokyo"));
    server.connect().run("CREATE DATABASE copy");
    let mut restore = server.tool("pg_restore");
    output(restore.args(["-1", "-d", "copy", "dump"]).env("PGDATESTYLE", "German"));

    let look = format!(
        "SELECT tableoid::regclass, at, layout = {layout},
                (SELECT count(*) FROM pg_indexes WHERE tablename = 't_2024') FROM t"
    );
    assert_eq!(server.connect_with("dbname=copy").text(&look), "t_2024|2024-05-06 00:00:00+00|t|2");
}
