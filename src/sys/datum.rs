//! Lets `#[pg_extern]` functions take and return our own types.

use engine::id::Id;
use engine::id::layout::{Layout, PackedLayout};
use pgrx::callconv::{Arg, ArgAbi, BoxRet, FcInfo};
use pgrx::datum::Datum;
use pgrx::pgrx_sql_entity_graph::metadata::{
    ArgumentError, ReturnsError, ReturnsRef, SqlMappingRef, SqlTranslatable, TypeOrigin,
};
use pgrx::{Internal, IntoDatum, impl_sql_translatable, pg_sys};

use super::report::OrRaise;
use super::timestamp::Timestamptz;

/// An argument that is checked to be an ID. Rust lets pgrx's traits be implemented only for this
/// crate's own types, hence this wrapper and the next.
#[derive(Clone, Copy)]
pub struct SqlId(pub Id);

#[derive(Clone, Copy)]
pub struct SqlLayout(pub Layout);

impl_sql_translatable!(SqlId, "bigint");
impl_sql_translatable!(Timestamptz, "timestamptz");
impl_sql_translatable!(SqlLayout, "snowflake_layout");

/// # Safety
/// `datum` must be a `snowflake_layout` that is not null, and lives for `'a`.
#[inline]
pub unsafe fn packed_layout<'a>(datum: pg_sys::Datum) -> &'a PackedLayout {
    // SAFETY: the type is 16 bytes, passed by reference, with no alignment.
    unsafe { &*datum.cast_mut_ptr() }
}

/// A `snowflake_layout` in the current memory context.
pub fn layout_datum(layout: Layout) -> pg_sys::Datum {
    let PackedLayout(bytes) = layout.pack();
    // SAFETY: palloc returns room for the bytes or raises an error.
    unsafe {
        let copy = pg_sys::palloc(bytes.len()).cast::<[u8; 16]>();
        copy.write(bytes);
        copy.into()
    }
}

// SAFETY: the install script declares such an argument as `snowflake_layout`, and its function as STRICT.
unsafe impl<'fcx> ArgAbi<'fcx> for SqlLayout {
    unsafe fn unbox_arg_unchecked(arg: Arg<'_, 'fcx>) -> Self {
        // SAFETY: the argument is a `snowflake_layout`, and STRICT keeps it from being null.
        let packed = unsafe { packed_layout(arg.unbox_arg_using_from_datum().unwrap_unchecked()) };
        Self(packed.unpack().or_raise())
    }
}

// SAFETY: the install script declares such an argument as `bigint`, and its function as STRICT.
unsafe impl<'fcx> ArgAbi<'fcx> for SqlId {
    unsafe fn unbox_arg_unchecked(arg: Arg<'_, 'fcx>) -> Self {
        // SAFETY: the argument is a `bigint`, and STRICT keeps it from being null.
        Self(Id::new(unsafe { arg.unbox_unchecked() }).or_raise())
    }
}

// SAFETY: the install script declares such an argument as `timestamptz`, and its function as STRICT.
unsafe impl<'fcx> ArgAbi<'fcx> for Timestamptz {
    unsafe fn unbox_arg_unchecked(arg: Arg<'_, 'fcx>) -> Self {
        // SAFETY: the argument is not null, and a `timestamptz` datum is an `i64`.
        Self(unsafe { arg.unbox_unchecked() })
    }
}

// SAFETY: the install script declares the matching return type.
unsafe impl BoxRet for SqlLayout {
    unsafe fn box_into<'fcx>(self, fcinfo: &mut FcInfo<'fcx>) -> Datum<'fcx> {
        // SAFETY: the datum lives in the caller's memory context.
        unsafe { fcinfo.return_raw_datum(layout_datum(self.0)) }
    }
}

// SAFETY: the install script declares the matching return type.
unsafe impl BoxRet for Timestamptz {
    unsafe fn box_into<'fcx>(self, fcinfo: &mut FcInfo<'fcx>) -> Datum<'fcx> {
        // SAFETY: a `timestamptz` datum is an `i64`.
        unsafe { self.0.box_into(fcinfo) }
    }
}

impl IntoDatum for Timestamptz {
    fn into_datum(self) -> Option<pg_sys::Datum> {
        self.0.into_datum()
    }

    fn type_oid() -> pg_sys::Oid {
        pg_sys::TIMESTAMPTZOID
    }
}

/// One composite result. Its values must have the types of the function's OUT parameters.
pub struct Row<const N: usize>(pub [Option<pg_sys::Datum>; N]);

// SAFETY: these names only feed pgrx's SQL generator, which `sql = false` turns off.
unsafe impl<const N: usize> SqlTranslatable for Row<N> {
    const TYPE_IDENT: &'static str = "Row";
    const TYPE_ORIGIN: TypeOrigin = TypeOrigin::External;
    const ARGUMENT_SQL: Result<SqlMappingRef, ArgumentError> = Ok(SqlMappingRef::literal("record"));
    const RETURN_SQL: Result<ReturnsRef, ReturnsError> =
        Ok(ReturnsRef::One(SqlMappingRef::literal("record")));
}

// SAFETY: the install script declares OUT parameters of the values' types.
unsafe impl<const N: usize> BoxRet for Row<N> {
    unsafe fn box_into<'fcx>(self, fcinfo: &mut FcInfo<'fcx>) -> Datum<'fcx> {
        let mut nulls = self.0.map(|value| value.is_none());
        let mut values = self.0.map(|value| value.unwrap_or(pg_sys::Datum::null()));
        // SAFETY: `fcinfo` is the running call's. The row type is looked up once per call site and
        // kept in `fn_extra`, which nothing else uses, in memory that lives as long.
        unsafe {
            let site = (*fcinfo.as_mut_ptr()).flinfo;
            if (*site).fn_extra.is_null() {
                let callers = pg_sys::MemoryContextSwitchTo((*site).fn_mcxt);
                let mut found = std::ptr::null_mut();
                pg_sys::get_call_result_type(fcinfo.as_mut_ptr(), std::ptr::null_mut(), &mut found);
                assert!(!found.is_null() && (*found).natts as usize == N, "wrong OUT parameters");
                (*site).fn_extra = pg_sys::BlessTupleDesc(found).cast();
                pg_sys::MemoryContextSwitchTo(callers);
            }
            let row_type = (*site).fn_extra.cast();
            let tuple = pg_sys::heap_form_tuple(row_type, values.as_mut_ptr(), nulls.as_mut_ptr());
            fcinfo.return_raw_datum(pg_sys::HeapTupleHeaderGetDatum((*tuple).t_data))
        }
    }
}

/// The next bytes of the message that a type's receive function was given.
pub fn receive_bytes<const N: usize>(message: Internal) -> [u8; N] {
    let message = message.unwrap().expect("a STRICT function gets no null");
    // SAFETY: a receive function's argument is a StringInfo. A short one raises an error.
    unsafe { *pg_sys::pq_getmsgbytes(message.cast_mut_ptr(), N as i32).cast() }
}
