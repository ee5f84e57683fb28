//! Functions in the catalog: PostgreSQL's own by their fixed OIDs, and ours by the C code they run.
//!
//! A name proves nothing, as anyone may create a `snowflake_time`. None of our OIDs is remembered,
//! as dropping and creating the extension changes them all.

use std::ffi::CStr;

use pgrx::{IntoDatum, direct_function_call, pg_sys};

use super::expr::Expr;

/// The C function behind an SQL function.
pub type Entry = unsafe extern "C-unwind" fn(pg_sys::FunctionCallInfo) -> pg_sys::Datum;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Function(pub(super) pg_sys::Oid);

/// An *instant* is a `timestamptz`, and a *local* time is a `timestamp`.
impl Function {
    pub const DATE_OF_INSTANT: Self = Self::built_in(pg_sys::F_DATE_TIMESTAMPTZ);
    pub const DATE_OF_LOCAL: Self = Self::built_in(pg_sys::F_DATE_TIMESTAMP);
    pub const LOCAL_OF_DATE: Self = Self::built_in(pg_sys::F_TIMESTAMP_DATE);
    pub const LOCAL_OF_INSTANT: Self = Self::built_in(pg_sys::F_TIMESTAMP_TIMESTAMPTZ);
    pub const INSTANT_OF_DATE: Self = Self::built_in(pg_sys::F_TIMESTAMPTZ_DATE);
    pub const INSTANT_OF_LOCAL: Self = Self::built_in(pg_sys::F_TIMESTAMPTZ_TIMESTAMP);
    pub const INSTANT_AT_ZONE: Self = Self::built_in(pg_sys::F_TIMEZONE_TEXT_TIMESTAMPTZ);
    pub const LOCAL_AT_ZONE: Self = Self::built_in(pg_sys::F_TIMEZONE_TEXT_TIMESTAMP);
    pub const TRUNCATE_LOCAL: Self = Self::built_in(pg_sys::F_DATE_TRUNC_TEXT_TIMESTAMP);
    pub const TRUNCATE_INSTANT: Self = Self::built_in(pg_sys::F_DATE_TRUNC_TEXT_TIMESTAMPTZ);
    pub const TRUNCATE_IN_ZONE: Self = Self::built_in(pg_sys::F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT);
    pub const EARLIER_DATE: Self = Self::built_in(pg_sys::F_DATE_SMALLER);
    pub const BIGINT_OF_SMALLINT: Self = Self::built_in(pg_sys::F_INT8_INT2);
    pub const BIGINT_OF_INTEGER: Self = Self::built_in(pg_sys::F_INT8_INT4);
    pub const SMALLER_BIGINT: Self = Self::built_in(pg_sys::F_INT8SMALLER);
    pub const LARGER_BIGINT: Self = Self::built_in(pg_sys::F_INT8LARGER);
    pub const ADD_BIGINTS: Self = Self::built_in(pg_sys::F_INT8PL);

    const fn built_in(oid: u32) -> Self {
        Self(pg_sys::Oid::from_u32(oid))
    }
}

impl Function {
    /// Test this before [`Function::runs`], which would load the library of any unrelated C function.
    pub fn has_support(self) -> bool {
        // SAFETY: a plain catalog look-up.
        unsafe { pg_sys::get_func_support(self.0) != pg_sys::InvalidOid }
    }

    pub fn runs(self, entry: Entry) -> bool {
        self.position_in(&[entry]).is_some()
    }

    /// Which of `entries` it runs.
    pub fn position_in(self, entries: &[Entry]) -> Option<usize> {
        let mut info = pg_sys::FmgrInfo::default();
        // SAFETY: this fills in `info`, or raises an error.
        unsafe { pg_sys::fmgr_info(self.0, &mut info) };
        let found = info.fn_addr?;
        entries.iter().position(|&entry| std::ptr::fn_addr_eq(found, entry))
    }

    pub fn is_permitted(self) -> bool {
        let arguments = [self.0.into_datum(), "execute".into_datum()];
        // SAFETY: the function takes an OID and a text, and returns a boolean.
        unsafe { direct_function_call(pg_sys::has_function_privilege_id, &arguments) == Some(true) }
    }

    /// Builds a call of the function `name` in this function's schema. `None` unless that function takes
    /// exactly these arguments, runs `entry`, and may be called by the current role.
    pub fn call_sibling<'p>(
        self,
        name: &CStr,
        entry: Entry,
        arguments: &[Expr<'p>],
    ) -> Option<Expr<'p>> {
        let types: Vec<_> = arguments.iter().map(|argument| argument.result_type().0).collect();
        // SAFETY: a plain catalog look-up.
        let schema = unsafe { pg_sys::get_func_namespace(self.0) };
        let sibling =
            Self::find(schema, name, entry, &types).filter(|found| found.is_permitted())?;
        Some(sibling.call(arguments))
    }

    pub(super) fn find(
        schema: pg_sys::Oid,
        name: &CStr,
        entry: Entry,
        types: &[pg_sys::Oid],
    ) -> Option<Self> {
        // SAFETY: this cache's keys are a name, a vector of types and a schema.
        let found = Self(unsafe {
            pg_sys::GetSysCacheOid(
                pg_sys::SysCacheIdentifier::PROCNAMEARGSNSP as i32,
                pg_sys::Anum_pg_proc_oid as i16,
                name.as_ptr().into(),
                pg_sys::buildoidvector(types.as_ptr(), types.len() as i32).into(),
                schema.into(),
                pg_sys::Datum::null(),
            )
        });
        (found.0 != pg_sys::InvalidOid && found.runs(entry)).then_some(found)
    }

    /// Panics unless the arguments have the function's types.
    pub fn call<'p>(self, arguments: &[Expr<'p>]) -> Expr<'p> {
        let (none, form) = (pg_sys::InvalidOid, pg_sys::CoercionForm::COERCE_EXPLICIT_CALL);
        let (mut types, mut count) = (std::ptr::null_mut(), 0);
        // SAFETY: the catalog gives `count` types, and the call is made only if they are right.
        unsafe {
            let result = pg_sys::get_func_signature(self.0, &mut types, &mut count);
            let expected = std::slice::from_raw_parts(types, count as usize).iter().copied();
            assert!(expected.eq(arguments.iter().map(|argument| argument.result_type().0)));
            Expr::new(pg_sys::makeFuncExpr(self.0, result, Expr::list(arguments), none, none, form))
        }
    }
}
