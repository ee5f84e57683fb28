//! SQL functions that draw IDs.

use engine::id::layout::PackedLayout;
use pgrx::prelude::*;

use super::backend::{BACKEND, ready};
use super::host::{Postgres, SHARED};
use super::sys::lastval as session;
use crate::sys::entry::export_function;
use crate::sys::local::MainThread;
use crate::sys::report::OrRaise;

// The SQL function `snowflake_id` is declared with these two symbols as well.
export_function!("snowflake_nextval", without_argument, quickly, carefully);
export_function!("snowflake_nextval_in", with_layout, quickly, carefully);
// Setting `lastval()` can fail, and a quick way must not, so these two always take the careful way.
export_function!("snowflake_serial", without_argument, |_, _| None, serial);
export_function!("snowflake_serial_in", with_layout, |_, _| None, serial);

/// Draws an ID with this backend's permit, which serves nearly every call.
#[inline(always)]
fn quickly(thread: MainThread, layout: &PackedLayout) -> Option<i64> {
    BACKEND.on(thread).draw_quickly(SHARED.attached()?, &Postgres, layout)
}

fn carefully(thread: MainThread, layout: &PackedLayout) -> i64 {
    BACKEND.on(thread).draw(ready().or_raise(), &Postgres, layout.unpack().or_raise()).or_raise()
}

fn serial(thread: MainThread, layout: &PackedLayout) -> i64 {
    let id = quickly(thread, layout).unwrap_or_else(|| carefully(thread, layout));
    session::set(id).or_raise();
    id
}

#[pg_extern(sql = false)]
fn lastval() -> i64 {
    BACKEND.on(MainThread::current()).last_id().or_raise()
}
