//! Exports the symbols that PostgreSQL looks up by name.
//!
//! The functions that draw IDs are exported by hand, because `#[pg_extern]` would add a tenth or more to the
//! cost of a call. Each has a *quick way*, which runs without pgrx's error guard and must not fail, and a
//! *careful way* for when the quick one gives `None`. The quick way is passed as a `fn`, since the compiler
//! left an extra call in place when it was an `impl FnOnce`.

use engine::id::layout::{Layout, PackedLayout};
use pgrx::pg_sys::panic::pgrx_extern_c_guard;
use pgrx::pg_sys::{self, Datum, FunctionCallInfo, Pg_finfo_record};
use pgrx::varlena::{varatt_is_1b_e, varatt_is_4b_c, varlena_to_byte_slice};

use super::datum::packed_layout;
use super::local::MainThread;
use super::text;

pub static CALLING_CONVENTION: Pg_finfo_record = Pg_finfo_record { api_version: 1 };

/// Exports a C function for SQL. `$run` is `without_argument`, `with_layout` or `with_text`, and `$ways` are
/// the quick way and the careful way.
macro_rules! export_function {
    ($symbol:literal, $run:ident, $($ways:expr),+) => {
        #[allow(unsafe_code)]
        const _: () = {
            use ::pgrx::pg_sys::{Datum, FunctionCallInfo, Pg_finfo_record};

            // SAFETY: no other library exports `$symbol`, with or without this prefix.
            #[unsafe(export_name = concat!("pg_finfo_", $symbol))]
            extern "C" fn convention() -> &'static Pg_finfo_record {
                &$crate::sys::entry::CALLING_CONVENTION
            }

            #[unsafe(export_name = $symbol)]
            unsafe extern "C-unwind" fn function(call: FunctionCallInfo) -> Datum {
                // SAFETY: PostgreSQL makes the call, as the install script has declared it.
                unsafe { $crate::sys::entry::$run(call, $($ways),+) }
            }
        };
    };
}

macro_rules! export_worker {
    ($symbol:literal, $run:path) => {
        #[allow(unsafe_code)]
        const _: () = {
            // SAFETY: no other library exports this name.
            #[unsafe(export_name = $symbol)]
            extern "C-unwind" fn start(_: ::pgrx::pg_sys::Datum) {
                // SAFETY: an error leaves by longjmp, and this frame has nothing to drop.
                unsafe { ::pgrx::pg_sys::panic::pgrx_extern_c_guard($run) }
            }
        };
    };
}

pub(crate) use {export_function, export_worker};

/// Runs `draw` under pgrx's error guard, which turns a panic into a PostgreSQL error.
#[cold]
#[inline(never)]
fn guarded(draw: impl FnOnce() -> i64 + Copy) -> i64 {
    // SAFETY: an error leaves by longjmp, and no frame between here and C has anything to drop.
    unsafe { pgrx_extern_c_guard(draw) }
}

/// # Safety
/// PostgreSQL must be the caller.
#[inline(always)]
unsafe fn draw(
    layout: &PackedLayout,
    quickly: fn(MainThread, &PackedLayout) -> Option<i64>,
    carefully: impl FnOnce(MainThread, &PackedLayout) -> i64 + Copy,
) -> Datum {
    // SAFETY: as the caller promises.
    let thread = unsafe { MainThread::unchecked() };
    quickly(thread, layout).unwrap_or_else(|| guarded(move || carefully(thread, layout))).into()
}

/// # Safety
/// PostgreSQL must be the caller.
#[inline(always)]
pub unsafe fn without_argument(
    _: FunctionCallInfo,
    quickly: fn(MainThread, &PackedLayout) -> Option<i64>,
    carefully: impl FnOnce(MainThread, &PackedLayout) -> i64 + Copy,
) -> Datum {
    // SAFETY: as the caller promises.
    unsafe { draw(&const { Layout::TWITTER.pack() }, quickly, carefully) }
}

/// # Safety
/// `call` must be PostgreSQL's call of a STRICT function with one argument, a layout.
#[inline(always)]
pub unsafe fn with_layout(
    call: FunctionCallInfo,
    quickly: fn(MainThread, &PackedLayout) -> Option<i64>,
    carefully: impl FnOnce(MainThread, &PackedLayout) -> i64 + Copy,
) -> Datum {
    // SAFETY: as the caller promises.
    unsafe { draw(packed_layout((*(*call).args.as_ptr()).value), quickly, carefully) }
}

/// Passes the text argument to `quickly` or `carefully` in UTF-8.
///
/// # Safety
/// `call` must be PostgreSQL's call of a STRICT function with one argument, a text.
#[inline(always)]
pub unsafe fn with_text(
    call: FunctionCallInfo,
    quickly: fn(MainThread, &[u8]) -> Option<i64>,
    carefully: impl FnOnce(MainThread, &[u8]) -> i64 + Copy,
) -> Datum {
    // SAFETY: the caller promises a text that is not null. Its bytes are read in place only if it is neither
    // stored out of line nor compressed.
    unsafe {
        let thread = MainThread::unchecked();
        let argument = (*(*call).args.as_ptr()).value.cast_mut_ptr::<pg_sys::varlena>();
        let is_in_place = !varatt_is_1b_e(argument) && !varatt_is_4b_c(argument);
        // Only ASCII may go the quick way: it needs no conversion, whatever the database's encoding.
        let ascii = is_in_place.then(|| varlena_to_byte_slice(argument)).filter(|b| b.is_ascii());
        let whole = move || varlena_to_byte_slice(pg_sys::pg_detoast_datum_packed(argument));
        let careful = move || carefully(thread, text::read(whole()).as_bytes());
        ascii.and_then(|key| quickly(thread, key)).unwrap_or_else(|| guarded(careful)).into()
    }
}
