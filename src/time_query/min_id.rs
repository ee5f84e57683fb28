//! `snowflake_min_id`. The planner replaces a call with constant arguments by its result, so each call
//! leaves a note, from which `refusals` learns that the constant stands for a time.

use engine::id::Id;
use engine::id::layout::Layout;
use pgrx::pg_sys::{Datum, FunctionCallInfo};

use super::sys::statement;
use crate::sys::datum::layout_datum;
use crate::sys::entry::export_function;
use crate::sys::timestamp::Timestamptz;

export_function!(
    min_id_wrapper = min_id(at, layout) + call,
    default_layout_wrapper = default_layout(),
);

fn min_id(at: Timestamptz, layout: Layout, call: FunctionCallInfo) -> i64 {
    let id = Id::first_from(at.ceil(), layout).map_or(i64::MAX, Id::get);
    statement::note_bound(call, layout, id);
    id
}

/// The SQL default of `snowflake_min_id`'s layout. It is a function so that it can note a left-out layout.
fn default_layout() -> Datum {
    statement::note_default_layout();
    layout_datum(Layout::TWITTER)
}
