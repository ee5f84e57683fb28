//! Points in time on the two clocks.

use std::fmt;
use std::ops::{Add, Sub};

pub const NS_PER_MS: i64 = 1_000_000;

/// Milliseconds since 1970 on the wall clock, which can be set to anything.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct UnixMs(pub i64);

/// Milliseconds since some start on the steady clock, which nobody sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SteadyMs(pub i64);

impl UnixMs {
    /// The last millisecond that a `timestamptz` holds, in the year 294276.
    pub const LAST: Self = Self(9_224_318_015_999_999);
}

/// Durations are plain `i64` milliseconds. Sums saturate, as a restored reservation may hold any number.
macro_rules! span_arithmetic {
    ($point:ident) => {
        impl Add<i64> for $point {
            type Output = Self;
            fn add(self, span_ms: i64) -> Self {
                Self(self.0.saturating_add(span_ms))
            }
        }

        impl Sub<i64> for $point {
            type Output = Self;
            fn sub(self, span_ms: i64) -> Self {
                Self(self.0.saturating_sub(span_ms))
            }
        }

        impl Sub for $point {
            type Output = i64;
            fn sub(self, earlier: Self) -> i64 {
                self.0.saturating_sub(earlier.0)
            }
        }
    };
}
span_arithmetic!(UnixMs);
span_arithmetic!(SteadyMs);

/// ISO 8601 in UTC, or the plain number where the year would need five digits.
impl fmt::Display for UnixMs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::from_millisecond(self.0) {
            Ok(time) if self.0 % 1000 == 0 => write!(f, "{time}"),
            Ok(time) => write!(f, "{time:.3}"),
            Err(_) => write!(f, "{}", self.0),
        }
    }
}

/// A span as people read it, such as `1h 2s 500ms`.
pub fn span(ms: i64) -> String {
    const DAY_MS: i64 = 86_400_000;
    match ms / DAY_MS {
        0 | 1 => format!("{:#}", jiff::SignedDuration::from_millis(ms)),
        days => format!("{days} days"),
    }
}
