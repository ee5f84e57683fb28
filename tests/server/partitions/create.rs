//! `snowflake_create_partitions`.

use super::table::{insert, maintain, on_new_years_eve, partitions};

fn create(arguments: &str) -> String {
    format!("CALL snowflake_create_partitions({arguments})")
}

#[test]
fn a_span_is_covered_with_both_its_ends_and_around_what_exists() {
    let (_server, mut conn) = on_new_years_eve();
    conn.run("SET timezone = 'America/St_Johns'");
    conn.run(&create("'t', interval '1 day', '2020-02-10Z', '2020-02-10Z'"));
    for _ in 0..2 {
        conn.run(&create("'t', 'Monthly', '2020-01-31 23:59Z', '2020-03-01Z'"));
        assert_eq!(
            partitions(&mut conn, "t"),
            "t_2020_01 t_2020_02 t_2020_02_10 t_2020_02_v2 t_2020_03"
        );
    }
    assert_eq!(insert(&mut conn, "2020-01-01Z", 0), "t_2020_01");
    assert_eq!(insert(&mut conn, "2020-04-01Z", -1), "t_2020_03");
}

#[test]
fn a_span_is_cut_to_the_layouts_range() {
    let (_server, mut conn) = on_new_years_eve();
    conn.run(&create("'t', 'year', '1900-01-01Z', '2011-06-01Z'"));
    conn.run(&create("'t', 'year', '2080-01-01Z', '9999-01-01Z'"));
    assert_eq!(partitions(&mut conn, "t"), "t_2010 t_2011 t_2080");
    assert_eq!(insert(&mut conn, "-infinity", 0), "t_2010");
    assert_eq!(insert(&mut conn, "infinity", 0), "t_2080");
}

#[test]
fn maintenance_takes_the_years_after_imported_history_for_no_gap() {
    let (_server, mut conn) = on_new_years_eve();
    conn.run(&maintain("'t', 'day', 0"));
    conn.run(&create("'t', 'day', '2015-01-01Z', '2015-01-01Z'"));
    conn.run(&maintain("'t', 'day', 1"));
    assert_eq!(partitions(&mut conn, "t"), "t_2015_01_01 t_2026_12_31 t_2027_01_01");
}

#[test]
fn a_bad_span_is_refused_with_its_cause_and_changes_nothing() {
    let (_server, mut conn) = on_new_years_eve();
    conn.run("CREATE TABLE plain (id bigint); CREATE TABLE strays PARTITION OF t DEFAULT");
    insert(&mut conn, "2020-02-02Z", 0);
    for (arguments, sql_state, words) in [
        ("NULL, 'day', now(), now()", "22023", "table_name is NULL"),
        ("'plain', 'day', now(), now()", "22023", "not a partitioned table"),
        ("'t', 'fortnight', now(), now()", "22023", "fortnight"),
        ("'t', 'day', NULL, now()", "22023", "from_time is NULL"),
        ("'t', 'day', now(), '2020-01-01'", "22023", "the earlier one first"),
        ("'t', 'day', now(), 'infinity'", "22023", "finite"),
        ("'t', 'day', '2001-01-01', '2002-01-01'", "22023", "starts at 2010-11-04"),
        ("'t', 'day', now(), now(), 'js53'", "22023", "conflicts"),
        ("'t', 'hour', '2011-01-01', '2079-01-01'", "54000", "at most 1000"),
        ("'t', 'month', '2020-01-01', '2020-03-01'", "55000", "public.strays holds rows"),
    ] {
        conn.refuses(&create(arguments), sql_state, words);
    }
    assert_eq!(partitions(&mut conn, "t"), "strays");
}
