//! SQL functions that draw IDs.

use engine::id::layout::PackedLayout;

use super::backend::{BACKEND, ready};
use super::host::{Postgres, SHARED};
use super::sys::lastval::LastvalSequence;
use crate::sys::entry::{export_function, export_generator};
use crate::sys::local::MainThread;
use crate::sys::report::OrRaise;

// The SQL function `snowflake_id` is declared with the first two symbols as well.
export_generator!(snowflake_nextval, without_argument, quickly, carefully);
export_generator!(snowflake_nextval_in, with_layout, quickly, carefully);
export_generator!(snowflake_serial, without_argument, serial_quickly, serial_carefully);
export_generator!(snowflake_serial_in, with_layout, serial_quickly, serial_carefully);
export_function!(lastval_wrapper = lastval());

/// Draws an ID with this backend's permit, which serves nearly every call.
#[inline(always)]
fn quickly(thread: MainThread, layout: &PackedLayout) -> Option<i64> {
    BACKEND.on(thread).draw_quickly(SHARED.attached()?, &Postgres, layout)
}

fn carefully(thread: MainThread, layout: &PackedLayout) -> i64 {
    BACKEND.on(thread).draw(ready().or_raise(), &Postgres, layout.unpack().or_raise()).or_raise()
}

#[inline(always)]
fn serial_quickly(thread: MainThread, layout: &PackedLayout) -> Option<i64> {
    LastvalSequence::known(thread)?.set_quickly(thread, quickly(thread, layout)?)
}

fn serial_carefully(thread: MainThread, layout: &PackedLayout) -> i64 {
    let id = quickly(thread, layout).unwrap_or_else(|| carefully(thread, layout));
    LastvalSequence::find_and_set(thread, id).or_raise();
    id
}

fn lastval() -> i64 {
    BACKEND.on(MainThread::current()).last_id().or_raise()
}
