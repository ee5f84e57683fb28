//! The seconds of the `daily` layout, and the UTC days that they fall on.

use std::fmt;

use super::limits::MAX_COUNTER;
use crate::base::time::UnixMs;
use crate::id::layout::Layout;

const SECONDS_PER_DAY: i64 = 86_400;

/// Counted from the layout's epoch, which is a UTC midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Second(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(i64);

impl Second {
    pub fn at(time: UnixMs) -> Self {
        Self(Layout::DAILY.tick_at(time))
    }

    pub fn first_from(time: UnixMs) -> Self {
        Self(Layout::DAILY.first_tick_from(time))
    }

    #[inline]
    pub fn of_id(id: i64) -> Self {
        Self(id >> MAX_COUNTER.count_ones())
    }

    #[inline]
    pub fn id(self, counter: i64) -> i64 {
        self.0 << MAX_COUNTER.count_ones() | counter
    }

    pub fn start(self) -> UnixMs {
        Layout::DAILY.start_of(self.0)
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    #[inline]
    pub fn day(self) -> Day {
        Day(self.0 / SECONDS_PER_DAY)
    }
}

/// As `yyyyMMdd`.
impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let UnixMs(midnight) = Second(self.0 * SECONDS_PER_DAY).start();
        let midnight = jiff::Timestamp::from_millisecond(midnight).map_err(|_| fmt::Error)?;
        write!(f, "{}", midnight.strftime("%Y%m%d"))
    }
}
