//! The SQL functions that a rewritten condition calls for the ends of its range.
//!
//! Where no ID qualifies they give null, so that no row matches. `snowflake_min_id` would not do: past a
//! layout's end it gives the largest `bigint`, which is a valid ID in a layout of 63 bits.

use engine::id::Id;
use engine::id::layout::Layout;

use crate::sys::entry::export_function;
use crate::sys::timestamp::Timestamptz;
use crate::time_query::sys::calendar::{instant_of_date, instant_of_timestamp};
use crate::time_query::sys::time_range::TimeRange;

export_function!(
    first_id_wrapper = first_id(at, inclusive, layout),
    last_id_wrapper = last_id(at, inclusive, layout),
    first_id_in_wrapper = first_id_in(times, layout),
    last_id_in_wrapper = last_id_in(times, layout),
    instant_of_date_wrapper = instant_of_date(date),
    instant_of_timestamp_wrapper = instant_of_timestamp(local),
);

fn first_id(at: Timestamptz, inclusive: bool, layout: Layout) -> Option<i64> {
    Id::first_from(if inclusive { at.ceil() } else { at.floor() + 1 }, layout).map(Id::get)
}

fn last_id(at: Timestamptz, inclusive: bool, layout: Layout) -> Option<i64> {
    match first_id(at, !inclusive, layout) {
        Some(0) => None,
        Some(first_too_late) => Some(first_too_late - 1),
        None => Some(layout.max_id()),
    }
}

fn first_id_in(times: TimeRange, layout: Layout) -> Option<i64> {
    let [lower, _] = times.0?;
    first_id(lower.at, lower.inclusive, layout)
}

fn last_id_in(times: TimeRange, layout: Layout) -> Option<i64> {
    let [_, upper] = times.0?;
    last_id(upper.at, upper.inclusive, layout)
}
