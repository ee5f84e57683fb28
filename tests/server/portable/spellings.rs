//! Layouts and IDs as people type them, right and wrong, for the conformance suite.

use fastrand::Rng;

pub const PRESETS: [&str; 10] = [
    "twitter",
    "discord",
    "instagram",
    "sonyflake",
    "mastodon",
    "pgedge",
    "js53",
    "daily",
    "tsid",
    "sonyflake2",
];

const EPOCHS: &[&str] = &[
    "0",
    "1288834974657",
    "1,288,834,974,657",
    "1_288_834_974_657 ms",
    "1,28,834",
    "-5",
    "2020",
    "202001",
    "20200102",
    "20200102ms",
    "01022020",
    "20200101000000",
    "1577836800",
    "1577836800ms",
    "1577836800000000",
    "1577836800000000000",
    "99999999999999999999",
    "253402300800000ms",
    "2020-01-02",
    "2020/1/2",
    "2020.01.02",
    "\"2020-01-02\"",
    "01/02/2020",
    "2020-02-30",
    "2020-02-29",
    "2020-13-01",
    "2020-01-00",
    "2020-01",
    "2020,1,15",
    "1969-12-31",
    "0000-01-01",
    "today",
    "Jan 2 2020",
    "2020-01-02T00:00:00Z",
    "2020-01-02 05:30:00+05:30",
    "2020-01-01 19:00 -05",
    "2020-01-02 UTC",
    "2020-01-02 00:00:00.000 UTC",
    "2010-11-4, 1:42:54.657",
    "2010/11/03 T 21:42:54,657 -0400",
    "2020-01-01T00:00:00.0005Z",
    "2020-01-01T00:00:00.500000Z",
    "2020-01-01 00:00 EST",
    "2020-01-01Z",
    "2020-01-01UTC",
    "2020-01-01x12:00",
    "2020-01-01T12",
    "2020-01-01T1230",
    "2020-01-01T24:00",
    "2020-01-01T23:59:60Z",
    "2020-01-01T12:00 pm",
    "2020-01-01T",
    "2020-01-01T12:00+26",
    "2020-01-01T12:00Z[UTC]",
    "1970-01-01T00:00+01",
    "9999-01-01",
];

const UNITS: &[&str] = &[
    "1ms",
    "10 ms",
    "1 S",
    "1 second",
    "1000ms",
    "0.001s",
    "0.25 sec",
    "\"1 msec\"",
    "2000us",
    "1500us",
    "3 milliseconds",
    "PT1S",
    "1,000ms",
    "2s",
    "0ms",
    "-1ms",
    "1",
    "1m",
    "1 fortnight",
];

const WHOLE: &[&str] = &[
    "",
    " Twitter ",
    "\"Twitter\";",
    "DISCORD",
    "orders_id_seq",
    "time_entries_id_seq",
    "js53 epoch=2024-01-01",
    "time:41 sequence:12 epoch:0",
    "{\"time\": 41, \"sequence\": 12}",
    "time=41 datacenter=5 worker=5 sequence=12 epoch=1288834974657",
    "time=41;datacenter=5;worker=5;sequence=12;epoch=1288834974657;",
    "time => 41, datacenter => 5, worker == 5, sequence => 12, epoch => 1288834974657",
    " TIME = 31,Worker=5 ,  sequence=10, UNIT=1 S, Epoch=2020-01-02T00:00:00Z ",
    "epoch=1577923200000 unit=1000ms time=31 worker=5 datacenter=0 sequence=10",
    "time=31\nworker=5\tsequence=10 epoch=2020-01-02",
    "time=41 sequence=0 worker=5 epoch=0",
    "time=42 worker=10 sequence=12 epoch=2015-01-01",
    "time=20 worker=32 sequence=1 epoch=0",
    "time=41 node=10 sequence=12 epoch=0",
    "time=41 worker=1 worker=1 sequence=12 epoch=0",
    "time=41 worker= sequence=12 epoch=0",
    "time=41 worker=-1 sequence=12 epoch=0",
    "time=41 worker 10 sequence=12 epoch=0",
    "time=41worker=10 sequence=12 epoch=0",
    "worker=1 time=41 sequence=12 epoch=0",
    "time=0 sequence=12 epoch=0",
    "time=41 epoch=0",
    "time=41 sequence=12",
    "sequence=12 epoch=0",
    "time=55 sequence=8 epoch=0",
    "time=53 sequence=8 epoch=0",
    "time=1 sequence=62 epoch=0",
    "time=41 sequence=300 epoch=0",
    "time=41 sequence=12 epoch=0 unit 10ms",
];

pub fn typed_layouts() -> Vec<String> {
    let epochs = EPOCHS.iter().map(|epoch| format!("time=41 sequence=12 epoch={epoch}"));
    let units =
        UNITS.iter().map(|unit| format!("time=31 sequence=12 unit={unit} epoch=2020-01-01"));
    let whole = WHOLE.iter().chain(&PRESETS).map(|text| text.to_string());
    epochs.chain(units).chain(whole).chain(["x".repeat(1001)]).collect()
}

/// A valid layout, and the number of its bits.
pub fn random_layout(rng: &mut Rng) -> (String, u32) {
    let time = rng.u32(1..=42);
    let mut left = 63 - time;
    let mut names = ["datacenter", "worker", "sequence"];
    rng.shuffle(&mut names);
    let fields = names.map(|name| {
        let bits = rng.u32(0..=left.min(31));
        left -= bits;
        format!("{name}={bits}")
    });
    let unit = [1, 10, 1000, rng.u32(1..=1000)][rng.usize(..4)];
    let epoch = rng.i64(0..2_000_000_000_000);
    (format!("time={time} {} unit={unit}ms epoch={epoch}ms", fields.join(" ")), 63 - left)
}

/// `text` with one character dropped, added or replaced, or in lower case.
pub fn mistype(rng: &mut Rng, text: &str) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    let at = rng.usize(..=characters.len());
    let end = characters.len().min(at + rng.usize(..2));
    let typed =
        rng.choice("0189zZoOiIlLuUt -=,.:é".chars().map(Some).chain([None]).collect::<Vec<_>>());
    characters.splice(at..end, typed.flatten());
    let text: String = characters.into_iter().collect();
    if rng.u8(..4) == 0 { text.to_lowercase() } else { text }
}

/// Fields as the manual writes them, with values on both sides of each limit.
pub fn usual_layout(rng: &mut Rng) -> String {
    let mut field = |name: &str, values: &[&str]| match *rng.choice(values).unwrap() {
        "" => String::new(),
        value => format!(" {name}={value}"),
    };
    let time = field("time", &["0", "1", "20", "30", "39", "41", "41", "42", "43", "53", "041"]);
    let datacenter = field("datacenter", &["", "", "", "0", "2", "5", "32"]);
    let worker = field("worker", &["", "0", "5", "5", "10", "31", "32"]);
    let sequence = field("sequence", &["0", "1", "8", "12", "12", "22", "100"]);
    let unit = field("unit", &["", "", "", "0ms", "1ms", "10ms", "1000ms", "1001ms", "1s"]);
    let dates = "2020-01-01 2024-12-31 2099-10-09 2000-01-31 2024-02-29 2023-02-29 2023-04-31 2023-13-01 \
        2023-00-10 2023-01-00 20-1-01-01 1999-01-01 1288834974657 1000000000000 128883497465 1288834974-57";
    let epoch = field("epoch", &dates.split_whitespace().collect::<Vec<_>>());
    let middle = if rng.bool() { worker + &sequence } else { sequence + &worker };
    [time, datacenter, middle, unit, epoch].concat().trim().to_owned()
}
