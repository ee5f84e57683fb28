//! Reads and writes an epoch. It never guesses: a misread epoch would misdate every ID for good.

use jiff::civil::Time;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::error::LayoutError;
use crate::base::diagnostic::excerpt;
use crate::base::time::{NS_PER_MS, UnixMs};

/// The caller has put `value` in lower case.
pub(super) fn parse(value: &str) -> Result<UnixMs, LayoutError> {
    let ambiguous = |reading| LayoutError::AmbiguousEpoch { value: excerpt(value), reading };
    if let Some(number) = value.strip_suffix("ms").and_then(|ms| parse_number(ms.trim_end())) {
        return Ok(UnixMs(number));
    }
    if let Some(number) = parse_number(value) {
        return other_reading(number).map_or(Ok(UnixMs(number)), |other| Err(ambiguous(other)));
    }
    let date_end = value.find(|c: char| c.is_alphabetic() || is_between_date_and_time(c));
    let date_end = date_end.unwrap_or(value.len());
    let (date, time) = value.split_at(date_end);
    let date = match date.split(['-', '/', '.']).collect::<Vec<_>>()[..] {
        [year, month, day] if year.len() == 4 => format!("{year}-{month:0>2}-{day:0>2}"),
        [first, _, _] if first.parse::<u8>().is_ok() => {
            return Err(ambiguous("day first or month first"));
        }
        _ => date.to_owned(),
    };
    parse_iso(&date, time).ok_or_else(|| LayoutError::BadEpoch(excerpt(value)))
}

/// Writes the shortest ISO 8601 text. Past the year 9999 there is none, so it writes a number with
/// `ms` after it, which [`parse`] cannot take for anything else.
pub(super) fn format(epoch: UnixMs) -> String {
    let text = epoch.to_string();
    if text.ends_with('Z') { text.trim_end_matches("T00:00:00Z").into() } else { text + "ms" }
}

/// Digits may be grouped in threes, as in `1,288,834,974,657` or `1_288_834_974_657`.
fn parse_number(text: &str) -> Option<i64> {
    let groups: Vec<_> = text.split([',', '_']).collect();
    let in_threes = groups[1..].iter().all(|group| group.len() == 3);
    groups.concat().parse().ok().filter(|_| in_threes)
}

/// Names what else a number could mean: `20240101` looks like a date. Read as milliseconds, each number
/// matched here would fall before 1977 or after 2590, so the user most likely meant the other reading.
fn other_reading(number: i64) -> Option<&'static str> {
    const DATE: &str = "a date or Unix milliseconds";
    let is_year = |number| (1970..=2199).contains(&number);
    let starts_with_year = [100, 10_000, 100_000_000, 10_000_000_000].map(|n| is_year(number / n));
    match number {
        _ if is_year(number) => Some("a year or Unix milliseconds"),
        _ if starts_with_year.contains(&true) => Some(DATE),
        1_000_000..=31_129_999 if is_year(number % 10_000) => Some(DATE),
        300_000_000..2_200_000_000 => Some("Unix seconds or milliseconds"),
        300_000_000_000_000..2_200_000_000_000_000 => Some("Unix microseconds or milliseconds"),
        300_000_000_000_000_000.. => Some("Unix nanoseconds or milliseconds"),
        _ => None,
    }
}

fn is_between_date_and_time(c: char) -> bool {
    c == 't' || c == ',' || c.is_whitespace()
}

fn parse_iso(date: &str, time: &str) -> Option<UnixMs> {
    let time = time.trim_start_matches(is_between_date_and_time);
    let words: Vec<&str> = time.split_whitespace().collect();
    let (time, zone) = match words[..] {
        [] | ["utc" | "gmt" | "z"] => ("00:00", ""),
        [time] => (time, ""),
        [time, "utc" | "gmt" | "z"] => (time, "z"),
        [time, offset] if offset.starts_with(['+', '-']) => (time, offset),
        _ => return None,
    };
    let hour_padding = if time.find(':') == Some(1) { "0" } else { "" };
    let text = format!("{date}t{hour_padding}{time}{zone}");
    let pieces = Pieces::parse(&text).ok().filter(|p| p.time_zone_annotation().is_none())?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    let instant = pieces.to_numeric_offset().unwrap_or(Offset::UTC).to_timestamp(local).ok()?;
    let whole = i64::from(instant.subsec_nanosecond()) % NS_PER_MS == 0;
    whole.then(|| UnixMs(instant.as_millisecond()))
}
