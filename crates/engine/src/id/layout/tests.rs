//! Property tests of layouts, and the proptest strategies that give other tests random layouts.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::binary::PackedLayout;
use super::bits::Layout;
use super::field::Field;
use crate::base::diagnostic::Diagnostic;
use crate::base::time::UnixMs;

/// The same cases on every run, unless `PROPTEST_RNG_SEED` asks for others.
pub fn seeded() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    config.cases = config.cases.max(2000);
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

pub fn any_layout() -> impl Strategy<Value = Layout> {
    let order = Just(Field::ALL).prop_shuffle();
    let bits = [0..=12u8, 0..=16u8, 0..=24u8];
    let unit_ms = prop_oneof![Just(1), Just(1000), 1..=1000u16];
    let epoch = prop_oneof![0..2_000_000_000_000i64, (0..20_000i64).prop_map(|d| d * 86_400_000)];
    let custom = (1..=50u8, order, bits, unit_ms, epoch).prop_filter_map(
        "too many bits, or too late an end",
        |(time_bits, order, bits, unit_ms, epoch)| {
            let fields = order.map(|field| (field, bits[field as usize]));
            Layout::new(time_bits, &fields, unit_ms, UnixMs(epoch)).ok()
        },
    );
    let presets: Vec<_> = Layout::presets().map(|(_, layout)| layout).collect();
    prop_oneof![1 => select(presets), 4 => custom]
}

/// Fragments of a layout's text, which get further into the parser than random characters do.
fn scrap() -> impl Strategy<Value = String> {
    prop_oneof![
        3 => "[ ,;=:._/+'\"tzTZ0-9-]",
        2 => "time|datacenter|worker|sequence|unit|epoch|twitter|ms|s|h|utc",
        2 => "-?[0-9]{1,20}",
        1 => "[0-9]{4}-[01]?[0-9]-[0-3]?[0-9]([T ][0-2]?[0-9]:[0-6][0-9](Z|[+-][0-2][0-9])?)?",
        1 => any::<char>().prop_map(String::from),
    ]
}

/// A layout's text with a few stretches replaced by scraps, or cut out.
fn mistyped_layout() -> impl Strategy<Value = String> {
    let edit = (any::<Index>(), select(&[0, 0, 1, 1, 2, 10]), proptest::option::of(scrap()));
    (any_layout(), proptest::collection::vec(edit, 1..4)).prop_map(|(layout, edits)| {
        let mut text: Vec<char> = format!("{layout:#}").chars().collect();
        for (at, cut, scrap) in edits {
            let at = at.index(text.len() + 1);
            text.splice(at..text.len().min(at + cut), scrap.unwrap_or_default().chars());
        }
        text.into_iter().collect()
    })
}

fn assert_round_trips_or_is_refused(text: &str) {
    match text.parse::<Layout>() {
        Ok(layout) => {
            assert_eq!(layout.to_string().parse(), Ok(layout));
            assert_eq!(layout.pack().unpack(), Ok(layout));
        }
        Err(error) => {
            assert!(error.to_string().chars().count() < 200, "{error}");
            assert!(error.detail().ends_with('.') && error.hint().ends_with('.'), "{error}");
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_round_trips_or_is_refused(
        text in prop_oneof![any::<String>(), ".{0,1100}", proptest::collection::vec(scrap(), 0..30).prop_map(|s| s.concat())],
    ) {
        assert_round_trips_or_is_refused(&text);
    }

    #[test]
    fn a_mistyped_layout_round_trips_or_is_refused(text in mistyped_layout()) {
        assert_round_trips_or_is_refused(&text);
    }

    #[test]
    fn any_unit_or_epoch_round_trips_or_is_refused(scraps in proptest::collection::vec(scrap(), 1..4)) {
        let value = scraps.concat();
        assert_round_trips_or_is_refused(&format!("time=30 sequence=1 epoch={value}"));
        assert_round_trips_or_is_refused(&format!("time=30 sequence=1 epoch=0 unit={value}"));
    }

    #[test]
    fn text_round_trips_however_it_is_typed(layout in any_layout()) {
        let text = layout.to_string();
        for typed in [text.clone(), text.to_uppercase(), text.replace(' ', " ,  ").replace('=', " = ")] {
            prop_assert_eq!(typed.parse(), Ok(layout));
        }
    }

    #[test]
    fn bytes_round_trip(layout in any_layout()) {
        prop_assert_eq!(layout.pack().unpack(), Ok(layout));
    }

    #[test]
    fn damaged_bytes_are_refused_or_are_another_layout(layout in any_layout(), at in 0..16usize, byte: u8) {
        let PackedLayout(mut bytes) = layout.pack();
        bytes[at] = byte;
        if let Ok(other) = PackedLayout(bytes).unpack() {
            prop_assert_eq!(other.to_string().parse(), Ok(other));
        }
    }
}

#[test]
fn every_preset_passes_the_checks_on_other_layouts() {
    for (name, layout) in Layout::presets() {
        assert_eq!(layout.pack().unpack(), Ok(layout), "{name}");
    }
}

#[test]
fn later_presets_print_as_their_fields() {
    for (name, fields) in [
        (" TSID ", "time=41 worker=10 sequence=12 unit=1ms epoch=2020-01-01"),
        ("Sonyflake2", "time=39 sequence=8 worker=16 unit=10ms epoch=2025-01-01"),
    ] {
        assert_eq!(name.parse::<Layout>().unwrap().to_string(), fields);
    }
}

#[test]
fn other_spellings_give_the_same_layout() {
    let fields = "time=41 datacenter=5 worker=5 sequence=12";
    for typed in [
        "\"Twitter\";",
        "time=41;datacenter=5;worker=5;sequence=12;epoch=1288834974657;",
        "time => 41, datacenter => 5, worker == 5, sequence => 12, epoch => 1288834974657",
        r#""time"="41" 'datacenter'='5' worker=5 sequence=12 unit="1 msec" epoch='1288834974657'"#,
        &format!("{fields} epoch=1,288,834,974,657"),
        &format!("{fields} epoch=1_288_834_974_657 ms, unit=0.001s"),
        &format!("{fields} epoch=2010-11-4, 1:42:54.657"),
        &format!("{fields} epoch=2010/11/03 T 21:42:54,657 -0400"),
    ] {
        assert_eq!(typed.parse(), Ok(Layout::TWITTER), "{typed}");
    }
}

#[track_caller]
fn assert_refused(typed: &str, words: &str) {
    let error = typed.parse::<Layout>().expect_err(typed);
    let said = format!("{error} {}", error.detail());
    assert!(said.contains(words), "{typed}: {said}");
}

#[test]
fn a_mistake_is_blamed_on_the_part_that_has_it() {
    for (typed, words) in [
        ("time:41 sequence:12 epoch:0", "\"time\" is not followed by \"=\""),
        (r#"{"time": 41, "sequence": 12}"#, "\"time\" is not followed by \"=\""),
        ("time=41 worker 10 sequence=12 epoch=0", "\"worker\" is not followed by \"=\""),
        ("time=41 sequence=12 epoch=2020-01-01 unit 10ms", "\"unit\" is not followed by \"=\""),
        ("time=41 data center=5 sequence=12 epoch=0", "unknown field \"center\""),
        ("time=41worker=10 sequence=12 epoch=0", "unknown field \"41worker\""),
        ("js53 epoch=2024-01-01", "'time=41 worker=5 sequence=7 unit=1ms epoch=2020-01-01'"),
        ("time_entries_id_seq", "unknown layout"),
        ("time=31 sequence=12 unit=1,000ms epoch=0", "no comma"),
    ] {
        assert_refused(typed, words);
    }
}

#[test]
fn a_number_that_is_likely_no_milliseconds_is_refused_unless_it_says_so() {
    for (number, words) in [
        ("202001", "a date or"),
        ("01022020", "a date or"),
        ("31122020", "a date or"),
        ("202001010000", "a date or"),
        ("20200101000000", "a date or"),
        ("946684800", "Unix seconds or"),
        ("1577836800000000", "Unix microseconds or"),
    ] {
        let typed = format!("time=41 sequence=12 epoch={number}");
        assert_refused(&typed, words);
        let layout: Layout = format!("{typed}ms").parse().unwrap();
        assert_eq!(layout.epoch(), UnixMs(number.parse().unwrap()));
        assert_eq!(layout.to_string().parse(), Ok(layout));
    }
    assert_refused("time=41 sequence=12 epoch=1577836800000000000", "Unix nanoseconds or");
    assert_refused("time=41 sequence=12 epoch=2020,1,15", "invalid epoch");
}
