//! The `snowflake_layout` type.

use std::ffi::{CStr, CString};

use engine::id::layout::{Field, PackedLayout};
use pgrx::prelude::*;
use pgrx::{AnyNumeric, Internal};

use crate::sys::datum::SqlLayout;
use crate::sys::report::OrRaise;
use crate::sys::timestamp::Timestamptz;
use crate::sys::{datum, text};

#[pg_extern(sql = false)]
fn layout_in(input: &CStr) -> SqlLayout {
    SqlLayout(text::read(input.to_bytes()).parse().or_raise())
}

#[pg_extern(sql = false)]
fn layout_out(layout: SqlLayout) -> CString {
    CString::new(layout.0.to_string()).expect("a layout's text has no NUL")
}

#[pg_extern(sql = false)]
fn layout_recv(message: Internal) -> SqlLayout {
    SqlLayout(PackedLayout(datum::receive_bytes(message)).unpack().or_raise())
}

#[pg_extern(sql = false)]
fn layout_info(layout: SqlLayout) -> datum::Row<6> {
    let layout = layout.0;
    datum::Row([
        (layout.max(Field::Datacenter) + 1).into_datum(),
        (layout.max(Field::Worker) + 1).into_datum(),
        AnyNumeric::from(layout.ids_per_second()).into_datum(),
        Timestamptz::from(layout.epoch()).into_datum(),
        Timestamptz::from(layout.end()).into_datum(),
        layout.is_javascript_safe().into_datum(),
    ])
}
