//! The `snowflake_layout` type: its spellings, its errors and its binary form.

use std::io::{Read, Write};

use harness::Server;

#[test]
fn spellings_of_one_layout_are_equal_and_print_alike() {
    let server = Server::start();
    let mut conn = server.connect();
    conn.run("SET datestyle = 'SQL, DMY'; SET timezone = 'Asia/Tokyo'");
    let canonical = "time=31 worker=5 sequence=10 unit=1s epoch=2020-01-02";
    for typed in [
        canonical,
        " TIME = 31,Worker=5 ,  sequence=10, UNIT=1 S, Epoch=2020-01-02T00:00:00Z ",
        "epoch=1577923200000 unit=1000ms time=31 worker=5 datacenter=0 sequence=10",
        "time=31\nworker=5\tsequence=10 epoch=2020-01-02 05:30:00+05:30 unit=1 second",
        "time=31 worker=5 sequence=10 unit=1s epoch=2020-01-01 19:00 -05",
        "time=31 worker=5 sequence=10 unit=1s epoch=2020-01-02 00:00:00.000 UTC",
        "time=31 worker=5 sequence=10 unit=1s epoch=\"2020/1/2\"",
    ] {
        let sql = format!("SELECT l, l = '{canonical}' FROM CAST('{typed}' AS snowflake_layout) l");
        assert_eq!(conn.text(&sql), format!("{canonical}|t"), "{typed}");
    }
    let distinct = "SELECT DISTINCT unnest(ARRAY[' Twitter ',
        'time=41 datacenter=5 worker=5 sequence=12 epoch=1288834974657']::snowflake_layout[])";
    assert_eq!(conn.text(distinct), "twitter");
    assert!(conn.one::<bool>("SELECT 'twitter'::snowflake_layout <> 'discord'"));
}

#[test]
fn a_wrong_layout_gets_an_error_that_names_the_part() {
    let server = Server::start();
    let mut conn = server.connect();
    for (layout, words) in [
        ("", "unknown layout"),
        ("public.orders_id_seq", "No sequence is needed"),
        ("time=42 worker=10 sequence=12 epoch=2020-01-01", "total 64 bits"),
        ("time=20 worker=32 sequence=1 epoch=2020-01-01", "too many worker bits"),
        ("time=41 node=10 sequence=12 epoch=2020-01-01", "unknown field \"node\""),
        ("time=41 worker=1 worker=1 sequence=12 epoch=2020-01-01", "\"worker\" is repeated"),
        ("time=41 worker= sequence=12 epoch=2020-01-01", "\"worker\" has no value"),
        ("time=41 worker=-1 sequence=12 epoch=2020-01-01", "worker bits \"-1\""),
        ("worker=1 time=41 sequence=12 epoch=2020-01-01", "time must come first"),
        ("time=0 sequence=12 epoch=2020-01-01", "no time bits"),
        ("time=41 epoch=2020-01-01", "no sequence"),
        ("time=41 sequence=12", "no epoch"),
        ("time=41 sequence=12 epoch=01/02/2020", "day first or month first"),
        ("time=41 sequence=12 epoch=20200102", "a date or Unix milliseconds"),
        ("time=41 sequence=12 epoch=1577836800", "Unix seconds or milliseconds"),
        ("time=41 sequence=12 epoch=2020-02-30", "invalid epoch"),
        ("time=41 sequence=12 epoch=2020-01-01 00:00 EST", "invalid epoch"),
        ("time=41 sequence=12 epoch=2020-01-01T00:00:00.0005Z", "whole milliseconds"),
        ("time=41 sequence=12 epoch=1969-12-31", "before 1970"),
        ("time=41 sequence=12 unit=2s epoch=2020-01-01", "invalid unit"),
        ("time=41 sequence=12 unit=1500us epoch=2020-01-01", "invalid unit"),
        ("time=55 sequence=8 epoch=2020-01-01", "ends after"),
        (&"x".repeat(1001), "the limit is 1000"),
    ] {
        conn.refuses(&format!("SELECT '{layout}'::snowflake_layout"), "22P02", words);
    }
}

#[test]
fn the_sql_knows_the_same_presets_as_the_library() {
    let server = Server::start();
    let mut conn = server.connect();
    let names = conn.text("SELECT array_to_string(_snowflake.preset_names(), ', ')");
    let error = conn.fails("SELECT 'nonesuch'::snowflake_layout");
    assert_eq!(error.detail().unwrap(), format!("The presets are {names}."));
}

#[test]
fn a_layout_as_its_makers_publish_it_gets_a_hint_that_leads_to_the_right_time() {
    let server = Server::start();
    let mut conn = server.connect();
    for (id, time_bits, rest, time) in [
        (
            105484726235607040_i64,
            42,
            "worker=10 sequence=12 epoch=2015-01-01",
            "2015-10-19 01:58:38.546",
        ),
        (
            1321881485787928625,
            41,
            "worker=13 sequence=10 epoch=1314220021721",
            "2016-08-21 17:29:34.512",
        ),
        (103270115826048975, 48, "sequence=16 epoch=0", "2019-12-08 03:48:33.849"),
    ] {
        let query =
            |time_field: &str| format!("SELECT snowflake_time({id}, '{time_field} {rest}')");
        let error = conn.refuses(&query(&format!("time={time_bits}")), "22P02", "Write time=");
        let advice = error.hint().unwrap().split([' ', '.']).nth(1).unwrap();
        assert_eq!(conn.text(&query(advice)), format!("{time}+00"));
    }
}

#[test]
fn tsid_and_sonyflake2_decode_their_libraries_ids_and_print_as_fields() {
    let server = Server::start();
    let mut conn = server.connect();
    // The ID and its time are the example in tsid-creator's README.
    let tsid = "SELECT snowflake_time(snowflake_from_text('0123456789ABC'), 'tsid')";
    assert_eq!(conn.text(tsid), "2020-04-15 22:31:02.458+00");
    // Sonyflake counts 10 ms above 8 bits of sequence and 16 of machine ID, from 2025 on.
    let id: i64 = (8_640_000 << 24) | (3 << 16) | 513;
    let sonyflake = format!("SELECT * FROM snowflake_decode({id}, 'sonyflake2')");
    assert_eq!(conn.text(&sonyflake), "2025-01-02 00:00:00+00|0|513|3");

    conn.run("CREATE TABLE t (id bigint DEFAULT snowflake_nextval('tsid'))");
    let default = conn.text("SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef");
    assert!(default.contains("'time=41 worker=10 sequence=12 unit=1ms epoch=2020-01-01'"));
}

#[test]
fn layout_info_tells_what_a_layout_costs() {
    let server = Server::start();
    let mut conn = server.connect();
    let mut info =
        |layout: &str| conn.text(&format!("SELECT * FROM snowflake_layout_info({layout})"));
    assert_eq!(info(""), "32|32|4096000|2010-11-04 01:42:54.657+00|2080-07-10 17:30:30.209+00|f");
    assert_eq!(
        info("'time=41 datacenter=7 worker=5 sequence=10 epoch=2020-01-01'"),
        "128|32|1024000|2020-01-01 00:00:00+00|2089-09-06 15:47:35.552+00|f"
    );
    assert!(info("'js53'").ends_with("|t"));
    assert!(info("'sonyflake'").starts_with("1|65536|25600|"));
    assert!(info("'time=1 sequence=62 epoch=0'").starts_with("1|1|4611686018427387904000|"));
}

#[test]
fn the_binary_form_is_fixed_and_checked() {
    let server = Server::start();
    let mut conn = server.connect();
    let sent = conn.text("SELECT snowflake_layout_send('sonyflake')");
    assert_eq!(sent, r"\x012700100801000a000001482e82d800");

    conn.run("CREATE TABLE t AS SELECT 'sonyflake'::snowflake_layout AS layout");
    let mut bytes = Vec::new();
    conn.client.copy_out("COPY t TO STDOUT BINARY").unwrap().read_to_end(&mut bytes).unwrap();
    let mut load = |bytes: &[u8]| {
        let mut copy = conn.client.copy_in("COPY t FROM STDIN BINARY").unwrap();
        copy.write_all(bytes).unwrap();
        copy.finish()
    };
    load(&bytes).unwrap();
    let time_bits = bytes.len() - 2 - 15;
    bytes[time_bits] = 60;
    assert_eq!(load(&bytes).unwrap_err().code().unwrap().code(), "22P03");
    assert_eq!(conn.text("TABLE t"), "sonyflake\nsonyflake");
}
