//! What a database stores of its reservation.

use crate::engine::base::time::UnixMs;

/// The stamp of a record that the generator vouches for, but that the next call must start above.
pub const NO_INCARNATION: i64 = i64::MIN;

/// In the copy's stamp, these bits hold the length of the window in seconds.
const WINDOW_BITS: i64 = 0xff;

/// "No ID of this database is dated at or after `until`."
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub until: UnixMs,
    /// The incarnation that wrote it, which is negative. `setval` and a restore leave zero or more.
    pub stamp: i64,
}

impl Record {
    pub fn is_from_outside(self) -> bool {
        self.stamp >= 0
    }

    pub fn is_of(self, incarnation: i64) -> bool {
        self.stamp | WINDOW_BITS == incarnation | WINDOW_BITS
    }
}

/// Every place where a database has its record. One that does not exist holds the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Records {
    /// The one that dumps carry. A restore can lower it.
    pub main: Record,
    /// The one that dumps leave out, so that a restore cannot lower the reservation.
    pub copy: Record,
    /// The highest that would come back if the current transaction were rolled back.
    pub replaced: Record,
}

impl Records {
    /// The main record's stamp must be the incarnation exactly, since release 1.0.0 compares it.
    pub fn new(until: UnixMs, incarnation: i64, window_ms: i64) -> Self {
        let main = Record { until, stamp: incarnation };
        let copy = Record { until, stamp: incarnation & !WINDOW_BITS | (window_ms / 1000) };
        Self { main, copy, replaced: main }
    }

    pub fn all(self) -> impl Iterator<Item = Record> {
        [self.main, self.copy, self.replaced].into_iter()
    }

    pub fn until(self) -> UnixMs {
        latest(self.all())
    }

    /// [`Records::until`], of those alone that the generator wrote.
    pub fn vouched_until(self) -> UnixMs {
        latest(self.all().filter(|record| !record.is_from_outside()))
    }

    /// How far ahead of its ID the generator last reserved, or zero if that is not known.
    pub fn window_ms(self) -> i64 {
        if self.copy.is_from_outside() { 0 } else { (self.copy.stamp & WINDOW_BITS) * 1000 }
    }
}

fn latest(records: impl Iterator<Item = Record>) -> UnixMs {
    records.map(|record| record.until).fold(UnixMs(0), Ord::max)
}
