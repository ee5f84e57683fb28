//! How a backend keeps its database's record ahead of its IDs.
//!
//! The next record is written early, and flushed by the next commit or by the WAL writer. Calls go on under
//! the old record meanwhile, so normally only the first call after an idle period has to wait for a flush.

use std::cell::Cell;

use super::inheritance::Inheritance;
use super::record::Records;
use super::window;
use crate::base::time::{SteadyMs, UnixMs};
use crate::generator::host::{Database, Lsn, Page};
use crate::generator::shared::Shared;

/// A restore can raise the record at any time, so it is read again after this long.
const REREAD_MS: i64 = 1000;

#[derive(Default)]
pub struct Reservation(Cell<Option<Known>>);

#[derive(Clone, Copy)]
struct Known {
    /// The generation when the record was read. A rewind lowers the record, so a new generation voids this.
    generation: i64,
    read_at: SteadyMs,
    inheritance: Inheritance,
    /// IDs dated before this are under a flushed record, which needs no renewal yet.
    covered: UnixMs,
}

impl Reservation {
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    /// Call this when the record's relation has changed or gone.
    pub fn forget(&self) {
        self.0.set(None);
    }

    fn known(&self, generation: i64, steady: SteadyMs) -> Option<Known> {
        let is_fresh = |known: &Known| steady - known.read_at < REREAD_MS;
        self.0.get().filter(|known| known.generation == generation).filter(is_fresh)
    }

    pub fn inheritance(
        &self,
        shared: &Shared,
        db: &impl Database,
        generation: i64,
        steady: SteadyMs,
    ) -> Inheritance {
        if let Some(known) = self.known(generation, steady) {
            return known.inheritance;
        }
        let bookkeeping = db.bookkeeping();
        let inheritance = Inheritance::of(db.page().read(), shared, bookkeeping);
        self.0.set(Some(Known { generation, read_at: steady, inheritance, covered: UnixMs(0) }));
        inheritance
    }

    /// Makes sure that a flushed record lies beyond `time`. IDs dated before the returned time need no
    /// further call of this method. `None` means that the attempt is stale and must start again.
    pub fn cover(
        &self,
        shared: &Shared,
        db: &impl Database,
        (generation, steady): (i64, SteadyMs),
        time: UnixMs,
    ) -> Option<UnixMs> {
        if let Some(known) = self.known(generation, steady).filter(|known| time < known.covered) {
            return Some(known.covered);
        }
        let bookkeeping = db.bookkeeping();
        let mut page = db.page();
        let records = page.read();
        let inheritance = Inheritance::of(records, shared, bookkeeping);
        // Retry if an inherited time is above the floor. Once overwritten, it could never raise the floor.
        if inheritance.latest() > shared.floor() || !shared.is_at(generation) {
            self.forget();
            return None;
        }

        let window_ms = window::length_ms(bookkeeping, steady);
        // Renew with 625 ms of a second left. By default the WAL writer takes at most 600 ms to flush.
        let renewal_time = |until: UnixMs| until - window_ms * 5 / 8;
        let mut until = records.until();
        let mut flushed = flushed_until(db, page.lsn(), until);
        let is_renewal_under_way = time < flushed && flushed < until;
        // Renew when the main record runs low, which includes a restore having lowered it. Also renew if this
        // incarnation did not write it: the note left at shutdown covers only this incarnation's records, so
        // any other record would make calls wait needlessly after a restart.
        let is_due =
            time >= renewal_time(records.main.until) || !records.main.is_of(shared.incarnation());
        let renews = is_due && !is_renewal_under_way;
        if renews {
            // If the stored time lies beyond the new window, keep both that time and its window length. After
            // a restart, the length shows that a long window, and not a step back, put the time so far ahead.
            let stored_ms = if until > time + window_ms { records.window_ms() } else { window_ms };
            until = until.max(time + window_ms);
            page.write(Records::new(until, shared.incarnation(), stored_ms));
            let _lock = db.lock();
            bookkeeping.flushed_before.put(page.lsn() as i64, flushed.0);
        }
        let lsn = page.lsn();
        drop(page);

        if time >= flushed {
            // Flush even if another backend wrote the record. A commit would flush it too, but neither that
            // backend's transaction nor this one is sure to commit.
            let began = db.steady();
            db.flush(lsn);
            window::note_flush(bookkeeping, began, db.steady());
            flushed = until;
        } else if renews {
            db.flush_soon(lsn);
        }
        let covered = flushed.min(renewal_time(until).max(time + window_ms / 8));
        assert!(time < covered && covered <= until, "an ID would lie outside the reservation");
        self.0.set(Some(Known { generation, read_at: steady, inheritance, covered }));
        Some(covered)
    }
}

/// The reserved time known to be on disk: `written` if the log is flushed to `lsn`, else an earlier time.
fn flushed_until(db: &impl Database, lsn: Lsn, written: UnixMs) -> UnixMs {
    if db.is_flushed(lsn) {
        return written;
    }
    let _lock = db.lock();
    UnixMs(db.bookkeeping().flushed_before.get(lsn as i64).unwrap_or(0))
}
