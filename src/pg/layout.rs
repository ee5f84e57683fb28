//! The `snowflake_layout` type.

use std::ffi::{CStr, CString};

use pgrx::prelude::*;
use pgrx::{AnyNumeric, Internal};

use super::sys::report::OrRaise;
use super::sys::timestamp::Timestamptz;
use super::sys::{datum, text};
use crate::engine::id::layout::{Field, Layout, PackedLayout};

#[pg_extern(sql = false)]
fn layout_in(input: &CStr) -> Layout {
    text::read(input.to_bytes()).parse().or_raise()
}

#[pg_extern(sql = false)]
fn layout_out(layout: Layout) -> CString {
    CString::new(layout.to_string()).expect("a layout's text has no NUL")
}

#[pg_extern(sql = false)]
fn layout_recv(message: Internal) -> Layout {
    PackedLayout(datum::receive_bytes(message)).unpack().or_raise()
}

#[pg_extern(sql = false)]
fn layout_info(layout: Layout) -> datum::Row<6> {
    datum::Row([
        (layout.max(Field::Datacenter) + 1).into_datum(),
        (layout.max(Field::Worker) + 1).into_datum(),
        AnyNumeric::from(layout.ids_per_second()).into_datum(),
        Timestamptz::from(layout.epoch()).into_datum(),
        Timestamptz::from(layout.end()).into_datum(),
        layout.is_javascript_safe().into_datum(),
    ])
}
