//! What people do to a reservation: they set or restore one, vouch for it, or rewind it.

use super::fault::Fault;
use super::machine::DAY_MS;
use super::process::SimProcess;
use super::reached::Reached;
use crate::base::time::{NS_PER_MS, UnixMs};
use crate::generator::host::{Database, Page};
use crate::generator::reservation;
use crate::generator::reservation::record::Record;

/// Further than any clock leaps in a run.
const FAR_MS: i64 = 30 * 365 * DAY_MS;

impl SimProcess<'_> {
    pub fn rewind(self) {
        let (world, shared) = (self.world, &self.incarnation.shared);
        let leased = shared.settings().leased;
        if world.has(Fault::Leap) && !leased {
            world.checker.borrow_mut().leap_may_be_believed();
        }
        let rewinder = Self { is_rewinding: !leased, ..self };
        if self.statement(|| reservation::rewind(shared, &rewinder)) == Some(Ok(())) && leased {
            world.reach(Reached::RecordDiscarded);
        }
    }

    fn true_time(self) -> UnixMs {
        UnixMs((self.world.steady_ns.get() + self.machine().offset_ns.get()) / NS_PER_MS)
    }

    /// Writes one of the reservation's sequences or both, as an ordinary role's `setval` does. The checker is
    /// not told, because such a write must neither change the date of an ID nor make an ID repeat.
    pub fn setval(self) {
        let world = self.world;
        self.statement(|| {
            let mut page = self.page();
            if world.is_healed.get() {
                return;
            }
            let mut records = page.read();
            let until = match world.roll(0..6) {
                0 | 1 => UnixMs(0),
                2 => records.until() + world.roll(0..2),
                3 => self.true_time() + world.pick(&[DAY_MS / 2, FAR_MS]),
                _ => self.true_time() + world.roll(-1500..5000),
            };
            let (set, which) = (Record { until, stamp: 0 }, world.roll(0..4));
            records.main = if which == 0 { records.main } else { set };
            records.copy = if which == 1 { records.copy } else { set };
            page.write(records);
            world.reach(Reached::RecordSetByRole);
        });
    }

    /// Restores a dump as a superuser, who then rewinds or accepts the dump's time if it is far ahead.
    pub fn restore(self) {
        let (world, shared) = (self.world, &self.incarnation.shared);
        let ahead_ms = match world.roll(0..3) {
            0 => FAR_MS,
            1 if !world.has(Fault::DataLoss) => world.roll(0..5000),
            _ => -DAY_MS,
        };
        if (0..FAR_MS).contains(&ahead_ms) {
            // Tell the checker to expect a step back: a dump dated ahead of the clock has the same effect.
            world.checker.borrow_mut().leap_may_be_believed();
        }
        world.reach(Reached::DumpRestored);
        self.statement(|| {
            let trusted_ms = Some(world.settings.get().max_clock_leap_ms);
            reservation::restore(
                shared,
                &self,
                self.page(),
                self.true_time() + ahead_ms,
                trusted_ms,
            )
        });
        if ahead_ms < FAR_MS {
            return;
        }
        self.rest_up_to(4000);
        if world.settings.get().leased || world.is_healed.get() || world.one_in(2) {
            return self.rewind();
        }
        world.checker.borrow_mut().vouched();
        world.reach(Reached::RecordVouchedFor);
        self.statement(|| reservation::accept_clock(shared, &self, self.page()));
    }
}
