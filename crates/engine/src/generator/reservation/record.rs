//! What a database stores of its reservation.

use crate::base::time::UnixMs;

/// The stamp of a record that the generator vouches for, but that the next call must start above.
pub const NO_INCARNATION: i64 = i64::MIN;

/// In the stamp of the copy and of the seal, these bits hold the length of the window in seconds.
const WINDOW_BITS: i64 = 0xff;

/// "No ID of this database is dated at or after `until`."
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub until: UnixMs,
    /// The incarnation that wrote it, which is negative. `setval` and a restore leave zero or more.
    pub stamp: i64,
}

impl Record {
    /// A record whose stamp also tells the length of the window.
    pub fn with_window(until: UnixMs, incarnation: i64, window_ms: i64) -> Self {
        Self { until, stamp: incarnation & !WINDOW_BITS | (window_ms / 1000) }
    }

    /// The latest of those that the generator wrote.
    pub fn latest_vouched(records: impl IntoIterator<Item = Self>) -> Self {
        let vouched = records.into_iter().filter(|record| !record.is_from_outside());
        vouched.max_by_key(|record| record.until).unwrap_or_default()
    }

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
    /// The columns of `snowflake_reservation`. A role with a right on it can set them to anything.
    pub main: Record,
    /// The columns of a second sequence, which dumps leave out.
    pub copy: Record,
    /// The one that no SQL command can write, whatever was granted.
    pub seal: Record,
    /// The generator's latest that would come back if the current transaction were rolled back.
    pub replaced: Record,
}

impl Records {
    /// The main record's stamp must be the incarnation exactly, since release 1.0.0 compares it.
    pub fn new(until: UnixMs, incarnation: i64, window_ms: i64) -> Self {
        let seal = Record::with_window(until, incarnation, window_ms);
        Self { main: Record { until, stamp: incarnation }, copy: seal, seal, replaced: seal }
    }

    pub fn all(self) -> impl Iterator<Item = Record> {
        [self.main, self.copy, self.seal, self.replaced].into_iter()
    }

    pub fn until(self) -> UnixMs {
        self.all().map(|record| record.until).fold(UnixMs(0), Ord::max)
    }

    /// [`Records::until`], of those alone that the generator wrote.
    pub fn vouched_until(self) -> UnixMs {
        Record::latest_vouched(self.all()).until
    }

    /// How far ahead of its ID the generator last reserved, or zero if that is not known.
    pub fn window_ms(self) -> i64 {
        (Record::latest_vouched([self.copy, self.seal]).stamp & WINDOW_BITS) * 1000
    }
}
