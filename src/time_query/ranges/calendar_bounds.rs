//! The SQL functions that turn a bound on a calendar step's result into a bound on its input.
//!
//! A *calendar step* is a cast, an `AT TIME ZONE` or a `date_trunc`. Each function takes the bound, whether
//! it is an upper one, and whether it is inclusive. The new bound is inclusive, and never leaves out an input
//! that qualifies. It is exact except within hours of a change of the clocks. All times are microseconds
//! since 2000, as PostgreSQL passes them.

use pgrx::prelude::*;

use crate::sys::timestamp::Timestamptz;
use crate::time_query::sys::calendar;

const HOUR: i64 = 3_600_000_000;
pub const DAY: i64 = 24 * HOUR;

/// Roughly the years 100 and 200,000. No calendar arithmetic can overflow between them.
const EARLIEST: i64 = -1900 * 365 * DAY;
pub const LATEST: i64 = 198_000 * 365 * DAY;

/// The longest that a period lasts, for each unit from a microsecond to a millennium.
const PERIODS: [i64; 13] = [
    1,
    1000,
    1_000_000,
    60_000_000,
    HOUR,
    DAY,
    7 * DAY,
    31 * DAY,
    92 * DAY,
    366 * DAY,
    3653 * DAY,
    36_525 * DAY,
    365_243 * DAY,
];

/// From a bound on `date_trunc(unit, local)` to one on `local`.
#[pg_extern(sql = false)]
fn period_bound(bound: i64, upper: bool, inclusive: bool, unit: &[u8]) -> i64 {
    carry_back(bound, upper, inclusive, |bound| {
        let start = calendar::truncate(unit, bound);
        let next = calendar::truncate(unit, start + longest_period(unit));
        match upper {
            true => next - 1,
            false if start == bound => start,
            false => next,
        }
    })
}

/// From a bound on the local time of an instant to one on the instant.
#[pg_extern(sql = false)]
fn instant_bound(bound: i64, upper: bool, inclusive: bool, zone: &[u8]) -> i64 {
    carry_back(bound, upper, inclusive, |local| {
        let [rough_offset, _] = calendar::offsets_at(Timestamptz(local), zone);
        let (least, greatest) = offsets_near(local - rough_offset, zone);
        local - if upper { least } else { greatest }
    })
}

/// From a bound on the instant of a local time to one on the local time.
#[pg_extern(sql = false)]
fn local_bound(bound: i64, upper: bool, inclusive: bool, zone: &[u8]) -> i64 {
    carry_back(bound, upper, inclusive, |instant| {
        let (least, greatest) = offsets_near(instant, zone);
        instant + if upper { greatest } else { least }
    })
}

/// The longest that one `unit` lasts. It is found by trying `date_trunc`, which knows every unit's spellings.
fn longest_period(unit: &[u8]) -> i64 {
    let start = calendar::truncate(unit, 0);
    let reaches_the_next = |length: &i64| calendar::truncate(unit, start + length) > start;
    PERIODS.into_iter().find(reaches_the_next).expect("no unit is longer than a millennium")
}

/// Makes the bound inclusive, keeps it between `EARLIEST` and `LATEST` by widening it, and applies `step`.
fn carry_back(bound: i64, upper: bool, inclusive: bool, step: impl FnOnce(i64) -> i64) -> i64 {
    let inwards = if upper { -1 } else { 1 };
    let bound = if inclusive { bound } else { bound.saturating_add(inwards) };
    match upper {
        true if bound > LATEST => i64::MAX,
        false if bound < EARLIEST => i64::MIN,
        _ => step(bound.clamp(EARLIEST, LATEST)),
    }
}

/// The least and the greatest offset from UTC that a conversion near `instant` may use. Like PostgreSQL's own
/// conversions, this assumes that a zone's offset changes at most once in two days.
fn offsets_near(instant: i64, zone: &[u8]) -> (i64, i64) {
    let extremes = |distances: &[i64]| {
        let times = distances.iter().map(|distance| Timestamptz(instant + distance));
        let offsets = times.flat_map(|at| calendar::offsets_at(at, zone));
        offsets.fold((i64::MAX, i64::MIN), |(least, most), new| (least.min(new), most.max(new)))
    };
    let (least, greatest) = extremes(&[-2 * DAY, -DAY, 0, DAY, 2 * DAY]);
    // Only offsets within `reach` of `instant` matter. Moving the clocks by N hours affects only times within
    // N hours of the change, and `instant` is an estimate that may be off by N more. The extra hour is for
    // `date_trunc('hour', ...)`, whose result keeps the offset of an input up to an hour later.
    let reach = 2 * (greatest - least) + HOUR;
    if least < greatest && reach <= DAY { extremes(&[-reach, reach]) } else { (least, greatest) }
}
