//! Reads an argument of type `tstzrange`.

use pgrx::datum::{Range, RangeBound};
use pgrx::{FromDatum, pg_sys};

use crate::sys::datum::Argument;
use crate::sys::timestamp::Timestamptz;

/// The lower and upper end, unless the range is empty.
pub struct TimeRange(pub Option<[RangeEnd; 2]>);

/// An unbounded end is at an infinity.
pub struct RangeEnd {
    pub at: Timestamptz,
    pub inclusive: bool,
}

impl Argument for TimeRange {
    unsafe fn read(datum: pg_sys::Datum) -> Self {
        // SAFETY: a range value names its own type, and each `timestamptz` bound is an `i64`.
        let range = unsafe { Range::<i64>::from_datum(datum, false) }.expect("it is not null");
        let end = |bound: &RangeBound<i64>, infinity| RangeEnd {
            at: Timestamptz(bound.get().copied().unwrap_or(infinity)),
            inclusive: bound.is_inclusive(),
        };
        Self(range.as_ref().map(|(lower, upper)| [end(lower, i64::MIN), end(upper, i64::MAX)]))
    }
}
