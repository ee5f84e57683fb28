//! PostgreSQL's calendar and time zones, for results that must agree with its own.

use std::ffi::CString;
use std::ptr::null_mut;

use pgrx::{IntoDatum, direct_function_call, pg_sys};

use crate::sys::timestamp::Timestamptz;

/// Converts as PostgreSQL does when it compares a `date` with a `timestamptz`. Unlike the cast, this gives an
/// infinity and no error for a value out of range. `instant_of_timestamp` does the same for a `timestamp`.
pub fn instant_of_date(date: pg_sys::DateADT) -> Timestamptz {
    // SAFETY: the function takes any date, and only writes the flag.
    saturating(|overflow| unsafe { pg_sys::date2timestamptz_opt_overflow(date, overflow) })
}

pub fn instant_of_timestamp(local: pg_sys::Timestamp) -> Timestamptz {
    // SAFETY: the function takes any timestamp, and only writes the flag.
    saturating(|overflow| unsafe { pg_sys::timestamp2timestamptz_opt_overflow(local, overflow) })
}

fn saturating(convert: impl FnOnce(&mut i32) -> i64) -> Timestamptz {
    let mut overflow = 0;
    let instant = convert(&mut overflow);
    Timestamptz(match overflow {
        ..0 => i64::MIN,
        0 => instant,
        1.. => i64::MAX,
    })
}

/// `date_trunc` of a `timestamp`. It raises PostgreSQL's error for an unknown unit.
pub fn truncate(unit: &[u8], local: pg_sys::Timestamp) -> pg_sys::Timestamp {
    let arguments = [unit.into_datum(), local.into_datum()];
    // SAFETY: a `text` is stored like a `bytea`, and a `timestamp` datum is an `i64`.
    unsafe { direct_function_call(pg_sys::timestamp_trunc, &arguments) }.expect("never null")
}

/// How many microseconds a zone's clocks are ahead of UTC: first as `AT TIME ZONE` sees it, then as
/// `date_trunc` does. They can differ for an abbreviation whose meaning has changed, such as `MSK`, because
/// `date_trunc` uses the zone that defines the abbreviation. The empty name is the session's zone.
pub fn offsets_at(at: Timestamptz, zone: &[u8]) -> [i64; 2] {
    if zone.is_empty() {
        // SAFETY: a plain variable of this process.
        return [offset_in(at, unsafe { pg_sys::session_timezone }); 2];
    }
    let arguments = [zone.into_datum(), Some(at.into())];
    // SAFETY: a `text` is stored like a `bytea`, and the `timestamp` that is returned is an `i64`.
    let local: Option<i64> = unsafe { direct_function_call(pg_sys::timestamptz_zone, &arguments) };
    let offset = local.expect("never null") - at.0;
    [offset, zone_behind(zone).map_or(offset, |zone| offset_in(at, zone))]
}

fn offset_in(at: Timestamptz, zone: *mut pg_sys::pg_tz) -> i64 {
    let (mut seconds_behind, mut fields, mut fraction) = (0, pg_sys::pg_tm::default(), 0);
    let no_name = null_mut();
    // SAFETY: PostgreSQL never frees a zone, and the function only writes to the three variables.
    unsafe {
        pg_sys::timestamp2tm(at.0, &mut seconds_behind, &mut fields, &mut fraction, no_name, zone)
    };
    i64::from(seconds_behind) * -1_000_000
}

/// The zone that defines `name`, if that is an abbreviation whose meaning has changed over time.
fn zone_behind(name: &[u8]) -> Option<*mut pg_sys::pg_tz> {
    let name = CString::new(name.to_ascii_lowercase()).ok()?;
    let (mut offset, mut zone) = (0, null_mut());
    // SAFETY: the function only reads the name, and writes to the two variables.
    #[cfg(any(feature = "pg14", feature = "pg15"))]
    let has_changed = unsafe {
        pg_sys::DecodeTimezoneAbbrev(0, name.as_ptr().cast_mut(), &mut offset, &mut zone)
    } == pg_sys::DYNTZ as i32;
    // SAFETY: the function only reads the name, and writes to the two variables.
    #[cfg(not(any(feature = "pg14", feature = "pg15")))]
    let has_changed = unsafe { pg_sys::DecodeTimezoneName(name.as_ptr(), &mut offset, &mut zone) }
        == pg_sys::TZNAME_DYNTZ as i32;
    has_changed.then_some(zone)
}
