//! Lets `#[pg_extern]` functions take a `tstzrange`.

use pgrx::callconv::{Arg, ArgAbi};
use pgrx::datum::{Range, RangeBound};
use pgrx::impl_sql_translatable;

use crate::sys::timestamp::Timestamptz;

/// The lower and upper end, unless the range is empty.
pub struct TimeRange(pub Option<[RangeEnd; 2]>);

/// An unbounded end is at an infinity.
pub struct RangeEnd {
    pub at: Timestamptz,
    pub inclusive: bool,
}

impl_sql_translatable!(TimeRange, "tstzrange");

// SAFETY: the install script declares `tstzrange`, and STRICT.
unsafe impl<'fcx> ArgAbi<'fcx> for TimeRange {
    unsafe fn unbox_arg_unchecked(arg: Arg<'_, 'fcx>) -> Self {
        // SAFETY: a range value names its own type, and each `timestamptz` bound is an `i64`.
        let range: Range<i64> = unsafe { arg.unbox_unchecked() };
        let end = |bound: &RangeBound<i64>, infinity| RangeEnd {
            at: Timestamptz(bound.get().copied().unwrap_or(infinity)),
            inclusive: bound.is_inclusive(),
        };
        Self(range.as_ref().map(|(lower, upper)| [end(lower, i64::MIN), end(upper, i64::MAX)]))
    }
}
