//! `snowflake_min_id`. The planner replaces a call with constant arguments by its result, so each call
//! leaves a note, from which `refusals` learns that the constant stands for a time.

use engine::id::Id;
use engine::id::layout::Layout;
use pgrx::prelude::*;

use super::sys::statement;
use crate::sys::datum::SqlLayout;
use crate::sys::timestamp::Timestamptz;

#[pg_extern(sql = false)]
fn min_id(at: Timestamptz, layout: SqlLayout, call: pg_sys::FunctionCallInfo) -> i64 {
    let id = Id::first_from(at.ceil(), layout.0).map_or(i64::MAX, Id::get);
    statement::note_bound(call, layout.0, id);
    id
}

/// The SQL default of `snowflake_min_id`'s layout. It is a function so that it can note a left-out layout.
#[pg_extern(sql = false)]
fn default_layout() -> SqlLayout {
    statement::note_default_layout();
    SqlLayout(Layout::TWITTER)
}
