//! The `snowflake_layout` type.

use std::ffi::CString;

use engine::id::layout::{Field, Layout, PackedLayout};
use pgrx::pg_sys::Datum;
use pgrx::{AnyNumeric, IntoDatum};

use crate::sys::datum::{Received, Row, TypedText, layout_datum};
use crate::sys::entry::export_function;
use crate::sys::report::OrRaise;
use crate::sys::timestamp::Timestamptz;

export_function!(
    layout_in_wrapper = layout_in(typed),
    layout_out_wrapper = layout_out(layout),
    layout_recv_wrapper = layout_recv(message),
    layout_info_wrapper = layout_info(layout),
);

fn layout_in(TypedText(typed): TypedText) -> Datum {
    layout_datum(typed.parse().or_raise())
}

fn layout_out(layout: Layout) -> Option<Datum> {
    CString::new(layout.to_string()).expect("a layout's text has no NUL").into_datum()
}

fn layout_recv(Received(bytes): Received<16>) -> Datum {
    layout_datum(PackedLayout(bytes).unpack().or_raise())
}

fn layout_info(layout: Layout) -> Row<6> {
    Row([
        (layout.max(Field::Datacenter) + 1).into_datum(),
        (layout.max(Field::Worker) + 1).into_datum(),
        AnyNumeric::from(layout.ids_per_second()).into_datum(),
        Some(Timestamptz::from(layout.epoch()).into()),
        Some(Timestamptz::from(layout.end()).into()),
        layout.is_javascript_safe().into_datum(),
    ])
}
