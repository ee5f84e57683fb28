//! Exports the symbols that PostgreSQL looks up by name.
//!
//! `#[pg_extern]` costs more than most of our functions do, so those that may run for each row are exported
//! here. A generator has a *quick way*, which runs without pgrx's error guard and must not panic, and a
//! *careful way* for when the quick one gives `None`. The quick way is passed as a `fn`, since the compiler
//! left an extra call in place when it was an `impl FnOnce`.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use engine::id::layout::{Layout, PackedLayout};
use pgrx::pg_sys::panic::pgrx_extern_c_guard;
use pgrx::pg_sys::{Datum, FunctionCallInfo, NullableDatum, Pg_finfo_record};

use super::datum::{Argument, Output, bytes_in_place, packed_layout};
use super::local::MainThread;
use super::text::Text;

pub static CALLING_CONVENTION: Pg_finfo_record = Pg_finfo_record { api_version: 1 };

/// Exports the C function `$symbol`, whose body gets PostgreSQL's call under the name `$call`.
macro_rules! export_symbol {
    ($symbol:ident, |$call:ident| $body:expr) => {
        #[allow(unsafe_code)]
        const _: () = {
            // SAFETY: PostgreSQL looks both names up in this library alone.
            #[unsafe(export_name = concat!("pg_finfo_", stringify!($symbol)))]
            extern "C" fn convention() -> &'static ::pgrx::pg_sys::Pg_finfo_record {
                &$crate::sys::entry::CALLING_CONVENTION
            }
        };

        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $symbol(
            $call: ::pgrx::pg_sys::FunctionCallInfo,
        ) -> ::pgrx::pg_sys::Datum {
            // SAFETY: PostgreSQL makes the call, as the install script has declared it.
            unsafe { $body }
        }
    };
}

/// Exports a generator. `$run` is `without_argument`, `with_layout` or `with_text`.
macro_rules! export_generator {
    ($symbol:ident, $run:ident, $quickly:expr, $carefully:expr) => {
        $crate::sys::entry::export_symbol!($symbol, |call| $crate::sys::entry::$run(
            call, $quickly, $carefully
        ));
    };
}

/// Exports functions as in `export_function!(time_wrapper = time(id, layout))`. The SQL function must be
/// STRICT, and have the matching types. After `+ call`, the Rust function gets PostgreSQL's call as well.
macro_rules! export_function {
    ($($symbol:ident = $function:ident($($argument:ident),*) $(+ $call:ident)?),+ $(,)?) => {$(
        $crate::sys::entry::export_symbol!($symbol, |call| $crate::sys::entry::compute(call, |_arguments| {
            $(let $argument = _arguments.read();)*
            $(let $call = call;)?
            $function($($argument,)* $($call)?)
        }));
    )+};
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

pub(crate) use {export_function, export_generator, export_symbol, export_worker};

/// Runs `work` under pgrx's error guard, which turns a panic into a PostgreSQL error.
///
/// # Safety
/// An error leaves by longjmp, so no frame between here and C may have anything to drop.
#[cold]
#[inline(never)]
pub(super) unsafe fn guarded<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: as the caller promises.
    unsafe { pgrx_extern_c_guard(work) }
}

/// The arguments of a call that have not been read yet.
pub struct Arguments(*const NullableDatum);

impl Arguments {
    /// # Safety
    /// There must be a further argument, of the matching type and not null.
    #[inline(always)]
    pub unsafe fn read<T: Argument>(&mut self) -> T {
        // SAFETY: as the caller promises.
        unsafe {
            let argument = (*self.0).value;
            self.0 = self.0.add(1);
            T::read(argument)
        }
    }
}

/// Catching a panic costs nothing until there is one, and only then is pgrx's guard needed.
///
/// # Safety
/// `call` must be PostgreSQL's call of a function that returns the SQL type of `T`.
#[inline(always)]
pub unsafe fn compute<T: Output>(
    call: FunctionCallInfo,
    function: impl FnOnce(&mut Arguments) -> T,
) -> Datum {
    // SAFETY: as the caller promises. The panic is moved into the guard, so nothing is left to drop.
    unsafe {
        let mut arguments = Arguments((*call).args.as_ptr());
        match catch_unwind(AssertUnwindSafe(|| function(&mut arguments))) {
            Ok(result) => result.write(call),
            Err(panic) => report(panic),
        }
    }
}

/// # Safety
/// The same as for [`guarded`].
#[cold]
unsafe fn report(panic: Box<dyn std::any::Any + Send>) -> Datum {
    // SAFETY: as the caller promises.
    unsafe { guarded(|| resume_unwind(panic)) }
}

/// # Safety
/// PostgreSQL must be the caller.
#[inline(always)]
unsafe fn draw(
    layout: &PackedLayout,
    quickly: fn(MainThread, &PackedLayout) -> Option<i64>,
    carefully: impl FnOnce(MainThread, &PackedLayout) -> i64 + Copy,
) -> Datum {
    // SAFETY: as the caller promises. No frame has anything to drop.
    unsafe {
        let thread = MainThread::unchecked();
        quickly(thread, layout).unwrap_or_else(|| guarded(move || carefully(thread, layout))).into()
    }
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
    // SAFETY: the caller promises a text that is not null. No frame has anything to drop.
    unsafe {
        let (thread, argument) = (MainThread::unchecked(), (*(*call).args.as_ptr()).value);
        // Only ASCII may go the quick way: it needs no conversion, whatever the database's encoding.
        let ascii = bytes_in_place(argument).filter(|bytes| bytes.is_ascii());
        let careful = move || carefully(thread, Text::read(argument).as_bytes());
        ascii.and_then(|key| quickly(thread, key)).unwrap_or_else(|| guarded(careful)).into()
    }
}
