//! The durable record that lets a database start above its own IDs, and a backend's copy of it.
//!
//! No ID is returned unless a flushed record lies beyond its date. The record runs a window ahead,
//! so that it costs about two flushes a second at any rate, and none at rest.

use std::cell::Cell;

use super::event::Event;
use super::host::{Database, Page, Record};
use super::refusal::Refusal;
use super::shared::Shared;
use crate::engine::base::time::{SteadyMs, UnixMs};

pub const WINDOW_MS: i64 = 1000;

/// With this much left, one backend renews while the others go on under the old record.
const RENEW_MS: i64 = WINDOW_MS / 2;

/// One backend's knowledge of its database's record.
#[derive(Default)]
pub struct Reservation(Cell<Option<Known>>);

#[derive(Clone, Copy)]
struct Known {
    /// A rewind lowers the record, and moves the generation.
    generation: i64,
    /// A restore can raise the record at any time, so it is read again every window.
    read_at: SteadyMs,
    flushed: UnixMs,
    inherited: UnixMs,
}

/// What a record says of IDs that this life's generator does not know: those of an earlier life,
/// of a former primary, or of a restored dump. Our own records say nothing new, and taking them up
/// would make each new connection jump a window ahead.
pub fn inherited(record: Record, shared: &Shared) -> UnixMs {
    if record.incarnation == shared.incarnation() { UnixMs(0) } else { record.until }
}

impl Reservation {
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    /// For when the record's relation has changed or gone.
    pub fn forget(&self) {
        self.0.set(None);
    }

    fn known(&self, generation: i64) -> Option<Known> {
        self.0.get().filter(|known| known.generation == generation)
    }

    fn flushed(&self, generation: i64) -> UnixMs {
        self.known(generation).map_or(UnixMs(0), |known| known.flushed)
    }

    /// [`inherited`], for this database's record.
    pub fn inherited(
        &self,
        shared: &Shared,
        db: &impl Database,
        generation: i64,
        steady: SteadyMs,
    ) -> UnixMs {
        if let Some(known) =
            self.known(generation).filter(|known| steady - known.read_at < WINDOW_MS)
        {
            return known.inherited;
        }
        let inherited = inherited(db.page().read(), shared);
        let flushed = self.flushed(generation);
        self.0.set(Some(Known { generation, read_at: steady, flushed, inherited }));
        inherited
    }

    /// Makes the record safe for an ID dated `time`, and returns the time it is safe until.
    /// `None` means that what the caller knew is out of date, and it must start again.
    pub fn cover(
        &self,
        shared: &Shared,
        db: &impl Database,
        generation: i64,
        time: UnixMs,
    ) -> Option<UnixMs> {
        if self.flushed(generation) - time > RENEW_MS {
            return Some(self.flushed(generation));
        }
        let mut page = db.page();
        let mut record = page.read();
        // Writing over an inherited record would hide it from every other call.
        if inherited(record, shared) > shared.floor() || !shared.is_at(generation) {
            self.forget();
            return None;
        }
        // Only now, as taking the page may have shown that the relation is a new one.
        let flushed = self.flushed(generation);
        let renewing = record.until - time <= RENEW_MS;
        if renewing {
            record = Record { until: time + WINDOW_MS, incarnation: shared.incarnation() };
            page.write(record);
        }
        let lsn = page.lsn();
        drop(page);
        if !renewing && time < flushed && !db.is_flushed(lsn) {
            return Some(flushed);
        }
        // Even if another backend wrote the record: it may not have flushed yet, and neither its
        // transaction nor ours need ever commit.
        db.flush(lsn);
        self.0.set(self.0.get().map(|known| Known { flushed: record.until, ..known }));
        Some(record.until)
    }
}

/// Moves the generator and this database's record back to the clock.
pub fn rewind(shared: &Shared, db: &impl Database) -> Result<(), Refusal> {
    // Both under the page's lock, or a concurrent call would carry the old time from one to the other.
    let mut page = db.page();
    let now = shared.rewind(db)?;
    if page.read().until > now + 1 {
        // As no life's, so that the next call starts above it.
        page.write(Record { until: now + 1, incarnation: 0 });
    }
    let lsn = page.lsn();
    drop(page);
    db.flush(lsn);
    db.log(&Event::Rewound(now));
    Ok(())
}
