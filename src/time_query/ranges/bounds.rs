//! The SQL functions that a rewritten condition calls for the ends of its range.
//!
//! Where no ID qualifies they give null, so that no row matches. `snowflake_min_id` would not do: past a
//! layout's end it gives the largest `bigint`, which is a valid ID in a layout of 63 bits.

use engine::id::Id;
use pgrx::prelude::*;

use crate::sys::datum::SqlLayout;
use crate::sys::timestamp::Timestamptz;
use crate::time_query::sys::calendar;
use crate::time_query::sys::time_range::TimeRange;

#[pg_extern(sql = false)]
fn first_id(at: Timestamptz, inclusive: bool, layout: SqlLayout) -> Option<i64> {
    Id::first_from(if inclusive { at.ceil() } else { at.floor() + 1 }, layout.0).map(Id::get)
}

#[pg_extern(sql = false)]
fn last_id(at: Timestamptz, inclusive: bool, layout: SqlLayout) -> Option<i64> {
    match first_id(at, !inclusive, layout) {
        Some(0) => None,
        Some(first_too_late) => Some(first_too_late - 1),
        None => Some(layout.0.max_id()),
    }
}

#[pg_extern(sql = false)]
fn first_id_in(times: TimeRange, layout: SqlLayout) -> Option<i64> {
    let [lower, _] = times.0?;
    first_id(lower.at, lower.inclusive, layout)
}

#[pg_extern(sql = false)]
fn last_id_in(times: TimeRange, layout: SqlLayout) -> Option<i64> {
    let [_, upper] = times.0?;
    last_id(upper.at, upper.inclusive, layout)
}

/// The SQL argument is a `date`, whose datum is an `i32`.
#[pg_extern(sql = false)]
fn instant_of_date(date: i32) -> Timestamptz {
    calendar::instant_of_date(date)
}

/// The SQL argument is a `timestamp`, whose datum is an `i64`.
#[pg_extern(sql = false)]
fn instant_of_timestamp(local: i64) -> Timestamptz {
    calendar::instant_of_timestamp(local)
}
