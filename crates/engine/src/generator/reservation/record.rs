//! What a database stores of its reservation.

use crate::base::time::UnixMs;

/// A stamp that marks a record as trusted, yet matches no incarnation, so the next call starts above it.
pub const NO_INCARNATION: i64 = i64::MIN;

/// In the stamp of the copy and of the seal, these bits hold the length of the window in seconds.
const WINDOW_BITS: i64 = 0xff;

/// A stored promise that no ID of this database is dated at or after `until`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub until: UnixMs,
    /// The incarnation that wrote the record, a negative number. `setval` and a restore leave zero or more.
    pub stamp: i64,
}

impl Record {
    pub fn with_window(until: UnixMs, incarnation: i64, window_ms: i64) -> Self {
        Self { until, stamp: incarnation & !WINDOW_BITS | (window_ms / 1000) }
    }

    /// The latest of the `records` that the generator wrote, or the default if it wrote none of them.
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

/// The four places where a database stores its record. A place that does not exist holds the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Records {
    /// The columns of `snowflake_reservation`. A role with a right on it can set them to anything.
    pub main: Record,
    /// The columns of a second sequence, which dumps leave out.
    pub copy: Record,
    /// A record on the sequence's page but outside its columns, so that no SQL command can write it.
    pub seal: Record,
    /// If this transaction has altered or dropped the sequences, a rollback brings their old files back. This
    /// is the latest record that the generator wrote in those files.
    pub replaced: Record,
}

impl Records {
    /// In the stored format, the main record's stamp is exactly the incarnation, without the window's length.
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

    /// Like [`Records::until`], but counts only the records that the generator wrote.
    pub fn vouched_until(self) -> UnixMs {
        Record::latest_vouched(self.all()).until
    }

    /// The length of the window when the generator last wrote the records, or zero if that is not known.
    pub fn window_ms(self) -> i64 {
        (Record::latest_vouched([self.copy, self.seal]).stamp & WINDOW_BITS) * 1000
    }
}
