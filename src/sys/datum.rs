//! Reads the arguments, and builds the results, of the functions that `export_function!` exports.

use std::cell::Cell;
use std::ffi::c_void;

use engine::id::Id;
use engine::id::forms::text::Digits;
use engine::id::layout::{Layout, PackedLayout};
use pgrx::pg_sys::{self, Datum, FunctionCallInfo, HeapTuple, HeapTupleHeader, TupleDesc};
use pgrx::varlena::{set_varsize_4b, varatt_is_1b_e, varatt_is_4b_c, varlena_to_byte_slice};
use uuid::Uuid;

use super::entry::guarded;
use super::local::{Local, MainThread};
use super::report::OrRaise;
use super::text::Text;
use super::timestamp::Timestamptz;

// Declared here because pgrx's bindings wrap each call in an error guard, which costs more than the call.
unsafe extern "C-unwind" {
    fn palloc(size: usize) -> *mut c_void;
    fn heap_form_tuple(row: TupleDesc, values: *const Datum, nulls: *const bool) -> HeapTuple;
    fn HeapTupleHeaderGetDatum(tuple: HeapTupleHeader) -> Datum;
}

/// It is read under the error guard, so it may raise an error.
pub trait Argument {
    /// # Safety
    /// `datum` must be an argument of the running call, of the matching SQL type and not null.
    unsafe fn read(datum: Datum) -> Self;
}

/// It is written outside the error guard, so it must not panic. It is `Copy`, and so has nothing to drop if
/// an error of PostgreSQL's jumps over it.
pub trait Output: Copy {
    /// # Safety
    /// `call` must be the running call of a function that returns the matching SQL type.
    unsafe fn write(self, call: FunctionCallInfo) -> Datum;
}

/// Implements both traits for a type that fits into a datum.
macro_rules! by_value {
    ($($type:ty: $read:expr, $write:expr;)+) => {$(
        impl Argument for $type {
            #[inline(always)]
            unsafe fn read(datum: Datum) -> Self {
                $read(datum.value())
            }
        }

        impl Output for $type {
            #[inline(always)]
            unsafe fn write(self, _: FunctionCallInfo) -> Datum {
                Datum::from($write(self))
            }
        }
    )+};
}

by_value! {
    bool: |bits| bits != 0, |value| value;
    i16: |bits| bits as i16, |value| value;
    i32: |bits| bits as i32, |value| value;
    i64: |bits| bits as i64, |value| value;
    Datum: Datum::from, |value| value;
    pg_sys::Oid: |bits| pg_sys::Oid::from(bits as u32), |value| value;
    Id: |bits| Id::new(bits as i64).or_raise(), Id::get;
    Timestamptz: |bits| Timestamptz(bits as i64), |Timestamptz(value)| value;
}

/// # Safety
/// `datum` must be a `snowflake_layout` that is not null, and lives for `'a`.
#[inline]
pub unsafe fn packed_layout<'a>(datum: Datum) -> &'a PackedLayout {
    // SAFETY: the type is 16 bytes, passed by reference, with no alignment.
    unsafe { &*datum.cast_mut_ptr() }
}

/// A `snowflake_layout` in the current memory context. Call it under the error guard.
pub fn layout_datum(layout: Layout) -> Datum {
    // SAFETY: the boundary turns an error of `palloc` into a panic, and the closure has nothing to drop.
    unsafe { pg_sys::ffi::pg_guard_ffi_boundary(|| copy(layout.pack().0)) }
}

/// # Safety
/// An error may jump over the caller.
#[inline(always)]
unsafe fn copy(bytes: [u8; 16]) -> Datum {
    // SAFETY: palloc returns room for the bytes or raises an error.
    unsafe {
        let copy = palloc(bytes.len()).cast::<[u8; 16]>();
        copy.write(bytes);
        copy.into()
    }
}

/// The bytes of a `text` or `bytea`, unless it is stored out of line or compressed.
///
/// # Safety
/// `datum` must be such a value that is not null, and lives for `'a`.
#[inline(always)]
pub unsafe fn bytes_in_place<'a>(datum: Datum) -> Option<&'a [u8]> {
    let value = datum.cast_mut_ptr::<pg_sys::varlena>();
    // SAFETY: as the caller promises.
    unsafe {
        (!varatt_is_1b_e(value) && !varatt_is_4b_c(value)).then(|| varlena_to_byte_slice(value))
    }
}

#[cold]
unsafe fn detoast<'a>(datum: Datum) -> &'a [u8] {
    // SAFETY: the caller passes a `text` or `bytea`. Its copy lasts as long as the call's memory context.
    unsafe { varlena_to_byte_slice(pg_sys::pg_detoast_datum_packed(datum.cast_mut_ptr())) }
}

impl Argument for &[u8] {
    #[inline(always)]
    unsafe fn read(datum: Datum) -> Self {
        // SAFETY: as the caller promises.
        unsafe { bytes_in_place(datum).unwrap_or_else(|| detoast(datum)) }
    }
}

impl Argument for Text<'_> {
    #[inline(always)]
    unsafe fn read(datum: Datum) -> Self {
        // SAFETY: a `text` is stored like a `bytea`.
        Self::new(unsafe { Argument::read(datum) })
    }
}

impl Argument for Layout {
    #[inline(always)]
    unsafe fn read(datum: Datum) -> Self {
        // SAFETY: as the caller promises.
        let (packed, last) =
            unsafe { (packed_layout(datum), LAST_LAYOUT.on(MainThread::unchecked())) };
        if last.get().0 != *packed {
            unpack_into(last, packed);
        }
        last.get().1
    }
}

/// Checking a layout costs more than decoding an ID, and most statements pass the same layout for each row.
static LAST_LAYOUT: Local<Cell<(PackedLayout, Layout)>> =
    Local::new(Cell::new((Layout::TWITTER.pack(), Layout::TWITTER)));

#[inline(never)]
fn unpack_into(last: &Cell<(PackedLayout, Layout)>, packed: &PackedLayout) {
    last.set((*packed, packed.unpack().or_raise()));
}

impl Argument for Uuid {
    #[inline(always)]
    unsafe fn read(datum: Datum) -> Self {
        // SAFETY: a `uuid` is 16 bytes, passed by reference.
        Self::from_bytes(unsafe { *datum.cast_mut_ptr() })
    }
}

/// The `cstring` that a type's input function is given.
pub struct TypedText(pub String);

impl Argument for TypedText {
    unsafe fn read(datum: Datum) -> Self {
        // SAFETY: a `cstring` ends in a zero.
        let typed = unsafe { std::ffi::CStr::from_ptr(datum.cast_mut_ptr()) };
        Self(super::text::read(typed.to_bytes()))
    }
}

/// The next bytes of the message that a type's receive function is given.
pub struct Received<const N: usize>(pub [u8; N]);

impl<const N: usize> Argument for Received<N> {
    unsafe fn read(datum: Datum) -> Self {
        // SAFETY: a receive function's argument is a StringInfo. A short one raises an error.
        Self(unsafe { *pg_sys::pq_getmsgbytes(datum.cast_mut_ptr(), N as i32).cast() })
    }
}

impl<T: Output> Output for Option<T> {
    #[inline(always)]
    unsafe fn write(self, call: FunctionCallInfo) -> Datum {
        // SAFETY: as the caller promises.
        unsafe {
            (*call).isnull = self.is_none();
            self.map_or(Datum::null(), |value| value.write(call))
        }
    }
}

impl Output for Uuid {
    #[inline(always)]
    unsafe fn write(self, _: FunctionCallInfo) -> Datum {
        // SAFETY: an output has nothing to drop.
        unsafe { copy(self.into_bytes()) }
    }
}

impl Output for Digits {
    #[inline(always)]
    unsafe fn write(self, _: FunctionCallInfo) -> Datum {
        // SAFETY: palloc returns room for the header and all of the buffer, or raises an error. Digits are
        // ASCII, which is valid in every server encoding.
        unsafe {
            let text = palloc(pg_sys::VARHDRSZ + self.buffer.len()).cast::<u8>();
            set_varsize_4b(text.cast(), (pg_sys::VARHDRSZ + self.width) as i32);
            text.add(pg_sys::VARHDRSZ).copy_from(self.buffer.as_ptr(), self.buffer.len());
            text.into()
        }
    }
}

/// One composite result. Its values must have the types of the function's OUT parameters.
#[derive(Clone, Copy)]
pub struct Row<const N: usize>(pub [Option<Datum>; N]);

impl<const N: usize> Output for Row<N> {
    #[inline(always)]
    unsafe fn write(self, call: FunctionCallInfo) -> Datum {
        let nulls = self.0.map(|value| value.is_none());
        let values = self.0.map(|value| value.unwrap_or(Datum::null()));
        // SAFETY: `call` is the running one. The row type is looked up once per call site and kept in
        // `fn_extra`, which nothing else uses, in memory that lives as long.
        unsafe {
            let site = (*call).flinfo;
            if (*site).fn_extra.is_null() {
                (*site).fn_extra = guarded(|| row_type(call, N)).cast();
            }
            let tuple = heap_form_tuple((*site).fn_extra.cast(), values.as_ptr(), nulls.as_ptr());
            HeapTupleHeaderGetDatum((*tuple).t_data)
        }
    }
}

/// # Safety
/// `call` must be the running call.
unsafe fn row_type(call: FunctionCallInfo, columns: usize) -> TupleDesc {
    // SAFETY: as the caller promises. The descriptor is read only if one was found.
    unsafe {
        let callers = pg_sys::MemoryContextSwitchTo((*(*call).flinfo).fn_mcxt);
        let mut found = std::ptr::null_mut();
        pg_sys::get_call_result_type(call, std::ptr::null_mut(), &mut found);
        assert!(!found.is_null() && (*found).natts as usize == columns, "wrong OUT parameters");
        let blessed = pg_sys::BlessTupleDesc(found);
        pg_sys::MemoryContextSwitchTo(callers);
        blessed
    }
}
