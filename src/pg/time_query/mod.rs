//! Lets a query on an ID's time use the key's indexes, partitions and statistics.
//!
//! Conditions on the time become ranges of the key (`rewrite`), and scans in the order of the key
//! count as scans in the order of its time (`sys::planner`). A statement that would take an ID for
//! a time that it does not have is stopped (`refusals`).

mod bounds;
mod budget;
mod calendar;
mod calendar_bounds;
mod conditions;
mod decoded_time;
mod filter;
mod key_range;
mod refusals;
mod rewrite;
mod scans;

use pgrx::Internal;
use pgrx::prelude::*;

use crate::pg::sys::planner::{self, Visitor};

pub fn install() {
    planner::install_hooks(Visitor {
        rewrite_filters: rewrite::filters,
        review_inheritance: budget::withhold_costly_ranges,
        review_scans: scans::review,
        rises_with: decoded_time::rises_with,
    });
    planner::statement::install_reviewer(refusals::review);
}

/// The decoders' support function. It returns a null pointer, which leaves the call as it is.
#[pg_extern(sql = false)]
fn time_support(request: Internal) -> i64 {
    planner::statement::review_for(&request);
    planner::mark_query(request);
    0
}
