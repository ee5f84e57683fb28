//! The wait after a start, and how a clean shutdown spares the next incarnation that wait.
//!
//! A call sees only its own database's reservation, but other databases may hold IDs dated up to `max_lead`
//! ahead of the clock. So after a start, calls wait until the clock has passed any such ID.

use super::state::{NONE, Shared};
use crate::base::time::{SteadyMs, UnixMs};
use crate::generator::bookkeeping::Handover;
use crate::generator::clock::Now;
use crate::generator::host::Host;

/// The shortest wait. It equals the default `max_lead`, in case the setting was lowered at this start.
const LEAST_QUIET_MS: i64 = 1000;

impl Shared {
    /// Records since when the server has accepted writes. Only the first call has an effect.
    pub fn came_up(&self, since: SteadyMs) {
        self.timeline.came_up.compare_and_swap(NONE, since.0);
    }

    pub fn is_up(&self) -> bool {
        self.timeline.came_up.get() != NONE
    }

    /// How much of the wait is left. After a clean shutdown, it ends once the clock has passed the last ID.
    pub fn quiet_left_ms(&self, host: &impl Host, now: &Now, handover: Option<Handover>) -> i64 {
        if self.timeline.is_open.get() != 0 {
            return 0;
        }
        let _lock = host.lock();
        // Add 2 ms, because the start time and the current time are both rounded down to milliseconds.
        let quiet_ms = self.settings().max_lead_ms.max(LEAST_QUIET_MS) + 2;
        let by_lead_ms = SteadyMs(self.timeline.came_up.get()) + quiet_ms - now.reading.steady();
        let left_ms = handover.map_or(by_lead_ms, |h| by_lead_ms.min(h.high_water - now.time));
        if left_ms <= 0 && self.timeline.is_open.get() == 0 {
            self.floor.raise((now.time + left_ms).0);
            self.timeline.is_open.set(1);
        }
        left_ms.max(0)
    }

    /// The note that the last process leaves as it ends, for the next incarnation. Call it under the lock. It
    /// is `None` while the wait after the start is not over, since earlier IDs may still lie ahead of the clock.
    pub fn handover(&self) -> Option<Handover> {
        // Include the mark to cover daily IDs: they have no slot, but none is dated after the mark.
        let high_water = self.high_water().max(UnixMs(self.timeline.mark.get()) + 1);
        (self.timeline.is_open.get() != 0)
            .then(|| Handover { incarnation: self.incarnation(), high_water })
    }
}
