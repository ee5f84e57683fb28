//! The entry points that draw IDs. They are written by hand, because `#[pg_extern]` would add a
//! tenth or more to the cost of a call.

use pgrx::pg_sys::panic::pgrx_extern_c_guard;
use pgrx::pg_sys::{self, Datum, FunctionCallInfo, Pg_finfo_record};
use pgrx::varlena::{varatt_is_1b_e, varatt_is_4b_c, varlena_to_byte_slice};

use crate::engine::id::layout::{Layout, PackedLayout};
use crate::pg::sys::datum::packed_layout;
use crate::pg::sys::lastval;
use crate::pg::sys::report::OrRaise;
use crate::pg::{daily, generate};

static CALLING_CONVENTION: Pg_finfo_record = Pg_finfo_record { api_version: 1 };

/// Turns a Rust error into PostgreSQL's. The quick paths cannot fail, so they go without it.
#[cold]
#[inline(never)]
fn guarded(draw: impl FnOnce() -> i64 + Copy) -> i64 {
    // SAFETY: an error leaves by longjmp, and no frame between here and C has anything to drop.
    unsafe { pgrx_extern_c_guard(draw) }
}

#[inline(always)]
fn nextval(layout: &PackedLayout) -> i64 {
    generate::quickly(layout).unwrap_or_else(|| guarded(move || generate::carefully(layout)))
}

fn serial(layout: &PackedLayout) -> i64 {
    let id = nextval(layout);
    guarded(move || lastval::set(id).map(|()| id).or_raise())
}

// SAFETY: no other library exports this name, or any of those below.
#[unsafe(no_mangle)]
extern "C" fn pg_finfo_snowflake_nextval() -> &'static Pg_finfo_record {
    &CALLING_CONVENTION
}

#[unsafe(no_mangle)]
extern "C-unwind" fn snowflake_nextval(_: FunctionCallInfo) -> Datum {
    nextval(&const { Layout::TWITTER.pack() }).into()
}

#[unsafe(no_mangle)]
extern "C" fn pg_finfo_snowflake_nextval_in() -> &'static Pg_finfo_record {
    &CALLING_CONVENTION
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn snowflake_nextval_in(call: FunctionCallInfo) -> Datum {
    // SAFETY: the install script declares one argument, a layout, and STRICT.
    nextval(unsafe { packed_layout((*(*call).args.as_ptr()).value) }).into()
}

#[unsafe(no_mangle)]
extern "C" fn pg_finfo_snowflake_serial() -> &'static Pg_finfo_record {
    &CALLING_CONVENTION
}

#[unsafe(no_mangle)]
extern "C-unwind" fn snowflake_serial(_: FunctionCallInfo) -> Datum {
    serial(&const { Layout::TWITTER.pack() }).into()
}

#[unsafe(no_mangle)]
extern "C" fn pg_finfo_snowflake_serial_in() -> &'static Pg_finfo_record {
    &CALLING_CONVENTION
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn snowflake_serial_in(call: FunctionCallInfo) -> Datum {
    // SAFETY: the install script declares one argument, a layout, and STRICT.
    serial(unsafe { packed_layout((*(*call).args.as_ptr()).value) }).into()
}

#[unsafe(no_mangle)]
extern "C" fn pg_finfo_snowflake_daily_nextval() -> &'static Pg_finfo_record {
    &CALLING_CONVENTION
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn snowflake_daily_nextval(call: FunctionCallInfo) -> Datum {
    // SAFETY: the install script declares one argument, a text, and STRICT. Its bytes are read in
    // place only if it is neither stored elsewhere nor compressed.
    unsafe {
        let text = (*(*call).args.as_ptr()).value.cast_mut_ptr::<pg_sys::varlena>();
        let is_in_place = !varatt_is_1b_e(text) && !varatt_is_4b_c(text);
        let key = is_in_place.then(|| varlena_to_byte_slice(text)).filter(|key| key.is_ascii());
        let whole = move || varlena_to_byte_slice(pg_sys::pg_detoast_datum_packed(text));
        let careful = move || daily::carefully(whole());
        key.and_then(daily::quickly).unwrap_or_else(|| guarded(careful)).into()
    }
}
