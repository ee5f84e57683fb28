//! Lets a query on an ID's time use the key's indexes, partitions and statistics.
//!
//! Conditions on the time become ranges of the key (`ranges`), and scans in the order of the key count as
//! scans in the order of its time (`sys::order`). A statement that would get wrong times, from a counter key
//! or from a layout that is left out, is stopped (`refusals`).

mod decoded_time;
mod min_id;
mod ranges;
mod refusals;
#[allow(unsafe_code)]
mod sys;

use pgrx::Internal;
use pgrx::prelude::*;

use self::ranges::{budget, rewrite, scans};
use self::sys::Visitor;

pub fn install() {
    let about = c"Whether the planner uses the key for queries on an ID's time.";
    sys::define_switch(c"snowflake_id.time_queries", about);
    let visitor = Visitor {
        rewrite_filters: rewrite::filters,
        review_inheritance: budget::withhold_costly_ranges,
        review_scans: scans::review,
        rises_with: decoded_time::rises_with,
    };
    sys::install_hooks(visitor, refusals::review);
}

/// The decoders' support function. It returns a null pointer, which leaves the call as it is.
#[pg_extern(sql = false)]
fn time_support(request: Internal) -> i64 {
    sys::statement::review_for(&request);
    sys::mark_query(request);
    0
}
