//! SQL functions between an ID and its parts.

use pgrx::prelude::*;

use super::sys::datum::Row;
use super::sys::planner::statement;
use super::sys::report::OrRaise;
use super::sys::timestamp::Timestamptz;
use crate::engine::id::layout::Layout;
use crate::engine::id::{Id, IdFields};

#[pg_extern(sql = false)]
fn decode(id: Id, layout: Layout) -> Row<4> {
    let parts = id.decode(layout).or_raise();
    Row([
        Timestamptz::from(parts.created_at).into_datum(),
        // A layout gives each of these at most 31 bits.
        (parts.datacenter as i32).into_datum(),
        (parts.worker as i32).into_datum(),
        parts.sequence.into_datum(),
    ])
}

#[pg_extern(sql = false)]
fn encode(at: Timestamptz, datacenter: i32, worker: i32, sequence: i64, layout: Layout) -> i64 {
    let (datacenter, worker) = (datacenter.into(), worker.into());
    let parts = IdFields { created_at: at.floor(), datacenter, worker, sequence };
    Id::encode(parts, layout).or_raise().get()
}

#[pg_extern(sql = false)]
fn time(id: Id, layout: Layout) -> Timestamptz {
    id.decode(layout).or_raise().created_at.into()
}

#[pg_extern(sql = false)]
fn min_id(at: Timestamptz, layout: Layout, call: pg_sys::FunctionCallInfo) -> i64 {
    let id = Id::first_from(at.ceil(), layout).map_or(i64::MAX, Id::get);
    statement::note_bound(call, layout, id);
    id
}

/// The default of `snowflake_min_id`'s layout. A constant would look like a layout that was written.
#[pg_extern(sql = false)]
fn default_layout() -> Layout {
    statement::note_default_layout();
    Layout::TWITTER
}
