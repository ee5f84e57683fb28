//! What a database's records say of IDs that this incarnation does not know: those of an earlier
//! incarnation, of a former primary, or of a restored dump.
//!
//! A time that the generator wrote, or that a superuser vouched for, holds for the whole server, even
//! if the clock is behind it. Any other time may be an ordinary role's. It holds back the calls in its
//! own database until the clock has passed it, and so never dates an ID ahead.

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
    /// The IDs that the generator or a superuser vouches for are all dated before this.
    pub until: UnixMs,
    /// A time past all the generator's records, from `setval`, `nextval` or a restore, or else zero.
    pub unvouched: UnixMs,
    window_ms: i64,
}

impl Inheritance {
    pub const NONE: Self =
        Self { until: UnixMs(0), unvouched: UnixMs(0), window_ms: window::SHORTEST_MS };

    pub fn of(records: Records, shared: &Shared, bookkeeping: &Bookkeeping) -> Self {
        let unknown_until = |record: Record| match bookkeeping.handover() {
            // Taking up our own record would make each new connection jump a window ahead.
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

    /// The furthest that such a time can lie ahead of a clock that has always been right.
    pub fn healthy_gap_ms(&self, settings: &Settings) -> i64 {
        self.window_ms + settings.max_lead_ms
    }

    /// When the unvouched time may become the server's floor. By then every layout is in a later
    /// tick, so the new floor moves no ID of another database, and makes no call wait.
    pub fn harmless_from(&self) -> UnixMs {
        self.unvouched + LONGEST_TICK_MS
    }

    /// Refuses an unvouched time that lies further ahead than a dump just made would explain.
    pub fn check(
        &self,
        shared: &Shared,
        bookkeeping: &Bookkeeping,
        now: &Now,
    ) -> Result<(), Refusal> {
        // The dump may be of another database on this disk, whose window was longer than ours.
        let window_ms = self.window_ms.max(window::length_ms(bookkeeping, now.reading.steady()));
        let explained = now.time + Self { window_ms, ..*self }.healthy_gap_ms(&shared.settings());
        if self.unvouched > explained.max(shared.floor()) {
            return Err(Refusal::Unvouched { until: self.unvouched, now: now.time });
        }
        Ok(())
    }
}
