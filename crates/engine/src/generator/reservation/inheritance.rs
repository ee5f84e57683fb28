//! What a database's records say of IDs that this incarnation does not know: those of an earlier
//! incarnation, of a former primary, or of a restored dump.
//!
//! A stored time is *vouched for* if the generator wrote it or a superuser accepted it. Such a time raises
//! the floor of the whole server, even ahead of the clock. Any other time may come from an ordinary role's
//! `setval`. That time never dates an ID ahead: it only stops the calls in its own database until the clock
//! has passed it.

use super::record::{Record, Records};
use super::window;
use crate::base::time::UnixMs;
use crate::generator::bookkeeping::Bookkeeping;
use crate::generator::clock::Now;
use crate::generator::refusal::Refusal;
use crate::generator::settings::{LONGEST_TICK_MS, Settings};
use crate::generator::shared::Shared;

#[derive(Clone, Copy)]
pub struct Inheritance {
    /// The latest inherited time that the generator wrote or a superuser accepted.
    pub until: UnixMs,
    /// A still later time that `setval`, `nextval` or a restore has stored, or zero if there is none.
    pub unvouched: UnixMs,
    window_ms: i64,
}

impl Inheritance {
    pub const NONE: Self =
        Self { until: UnixMs(0), unvouched: UnixMs(0), window_ms: window::SHORTEST_MS };

    pub fn of(records: Records, shared: &Shared, bookkeeping: &Bookkeeping) -> Self {
        let unknown_until = |record: Record| match bookkeeping.handover() {
            // Ignore this incarnation's own record, as the server knows those IDs. Otherwise each new
            // connection would raise the floor to the reservation's end, a whole window ahead.
            _ if record.is_of(shared.incarnation()) => UnixMs(0),
            Some(last) if record.is_of(last.incarnation) => record.until.min(last.high_water),
            _ => record.until,
        };
        let vouched = records.all().filter(|record| !record.is_from_outside());
        let is_all_vouched = records.until() == records.vouched_until();
        Self {
            until: vouched.map(unknown_until).fold(UnixMs(0), Ord::max),
            unvouched: if is_all_vouched { UnixMs(0) } else { records.until() },
            window_ms: records.window_ms().max(window::SHORTEST_MS),
        }
    }

    /// No ID may be drawn until the server's floor has reached this.
    pub fn latest(&self) -> UnixMs {
        self.until.max(self.unvouched)
    }

    /// How far a reservation can lie ahead of a clock that was always right. A larger gap means a step back.
    pub fn healthy_gap_ms(&self, settings: &Settings) -> i64 {
        self.window_ms + settings.max_lead_ms
    }

    /// The time from which `unvouched` may become the server's floor. By then every layout is in a later
    /// tick, so the new floor changes the date of no ID in another database, and makes no call wait.
    pub fn harmless_from(&self) -> UnixMs {
        self.unvouched + LONGEST_TICK_MS
    }

    /// Refuses the call if `unvouched` lies further ahead of the clock than a fresh dump's reservation could.
    pub fn check(
        &self,
        shared: &Shared,
        bookkeeping: &Bookkeeping,
        now: &Now,
    ) -> Result<(), Refusal> {
        // Allow for this server's window too: the dump may come from another of its databases.
        let window_ms = self.window_ms.max(window::length_ms(bookkeeping, now.reading.steady()));
        let explained = now.time + Self { window_ms, ..*self }.healthy_gap_ms(&shared.settings());
        if self.unvouched > explained.max(shared.floor()) {
            return Err(Refusal::Unvouched { until: self.unvouched, now: now.time });
        }
        Ok(())
    }
}
