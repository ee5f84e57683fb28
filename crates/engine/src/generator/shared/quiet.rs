//! The wait after a start, and how a clean shutdown spares the next incarnation that wait.
//!
//! The last incarnation may have run `max_lead` ahead of the clock in a database whose reservation
//! this call never sees. So no ID is issued until that much time has passed, or is dated before then.

use super::state::{NONE, Shared};
use crate::base::time::{SteadyMs, UnixMs};
use crate::generator::bookkeeping::Handover;
use crate::generator::clock::Now;
use crate::generator::host::Host;

/// The least wait. It is the default `max_lead`, which may have applied until the start.
const LEAST_QUIET_MS: i64 = 1000;

impl Shared {
    /// Says since when the server takes writes. Of several answers, the first stands.
    pub fn came_up(&self, since: SteadyMs) {
        self.timeline.came_up.compare_and_swap(NONE, since.0);
    }

    pub fn is_up(&self) -> bool {
        self.timeline.came_up.get() != NONE
    }

    /// How much is left of the wait. With a hand-over, it ends once the clock has passed the last ID.
    pub fn quiet_left_ms(&self, host: &impl Host, now: &Now, handover: Option<Handover>) -> i64 {
        if self.timeline.is_open.get() != 0 {
            return 0;
        }
        let _lock = host.lock();
        // Two more, because both times are cut to milliseconds.
        let quiet_ms = self.settings().max_lead_ms.max(LEAST_QUIET_MS) + 2;
        let by_lead_ms = SteadyMs(self.timeline.came_up.get()) + quiet_ms - now.reading.steady();
        let left_ms = handover.map_or(by_lead_ms, |h| by_lead_ms.min(h.high_water - now.time));
        if left_ms <= 0 && self.timeline.is_open.get() == 0 {
            self.floor.raise((now.time + left_ms).0);
            self.timeline.is_open.set(1);
        }
        left_ms.max(0)
    }

    /// What the next incarnation may rely on. Call it only when every other process has ended.
    ///
    /// There is nothing to hand over before the wait has ended, since IDs of the incarnation before
    /// this one may then still lie ahead. Nor is there if a process died in the middle of a change.
    pub fn handover(&self) -> Option<Handover> {
        // Daily IDs have no slot here, but none is dated after the mark.
        let high_water = self.high_water().max(UnixMs(self.timeline.mark.get()) + 1);
        (self.timeline.is_open.get() != 0 && self.generation.get() % 2 == 0)
            .then(|| Handover { incarnation: self.incarnation(), high_water })
    }
}
