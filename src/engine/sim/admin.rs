//! What people do to a reservation: they restore one, vouch for it, or rewind it.

use super::fault::Fault;
use super::machine::DAY_MS;
use super::process::SimProcess;
use super::reached::Reached;
use crate::engine::base::time::{NS_PER_MS, UnixMs};
use crate::engine::generator::host::{Database, Page};
use crate::engine::generator::record::{Record, Records};
use crate::engine::generator::reservation;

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

    /// Writes the main record as `setval` does. If it is far ahead, somebody may then deal with it.
    pub fn restore(self) {
        let (world, shared) = (self.world, &self.incarnation.shared);
        let ahead_ms = match world.roll(0..3) {
            0 => FAR_MS,
            1 if !world.has(Fault::DataLoss) => world.roll(0..5000),
            _ => -DAY_MS,
        };
        if (0..FAR_MS).contains(&ahead_ms) {
            // IDs from a server whose clock was ahead have the effect of a step back.
            world.checker.borrow_mut().leap_may_be_believed();
        }
        world.reach(if ahead_ms < 0 { Reached::RecordLowered } else { Reached::RecordRaised });
        self.statement(|| {
            let mut page = self.page();
            let true_ns = world.steady_ns.get() + self.machine().offset_ns.get();
            let main = Record { until: UnixMs(true_ns / NS_PER_MS + ahead_ms), stamp: 0 };
            page.write(Records { main, ..page.read() });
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
