//! One connection's generator: it draws under a permit, and gets a new one when that runs out.

use std::cell::Cell;

use super::authorize::authorize;
use super::call::{Call, Halt};
use super::clock::Reading;
use super::host::{Database, Host};
use super::permit::Permit;
use super::refusal::Refusal;
use super::reservation::Reservation;
use super::shared::Shared;
use crate::id::layout::{Layout, PackedLayout};

/// A backend keeps permits for this many layouts, so a statement can alternate between them at full speed.
const PERMITS: usize = 4;

/// The fields are cells, because a cache invalidation callback may clear the permits in the middle of a call.
pub struct Backend {
    /// The newest permit comes first.
    permits: [Cell<Permit>; PERMITS],
    pub reservation: Reservation,
    /// It is negative until the first ID is drawn.
    last_id: Cell<i64>,
    /// IDs not yet added to the server's count. Adding each at once would be a second contended write.
    uncounted: Cell<i64>,
}

impl Default for Backend {
    fn default() -> Self {
        Self::new()
    }
}

impl Backend {
    pub const fn new() -> Self {
        Self {
            permits: [const { Cell::new(Permit::NONE) }; PERMITS],
            reservation: Reservation::new(),
            last_id: Cell::new(-1),
            uncounted: Cell::new(0),
        }
    }

    /// The hot path. It cannot fail, wait or allocate; `None` means that [`Backend::draw`] must run.
    #[inline(always)]
    pub fn draw_quickly(
        &self,
        shared: &Shared,
        host: &impl Host,
        key: &PackedLayout,
    ) -> Option<i64> {
        // Read the clock first, for speed: that read makes the processor wait for all earlier loads.
        let wall_ns = host.wall_ns();
        let permit = self.permits.iter().find(|permit| permit.get().key == *key)?;
        if !permit.get().millisecond.holds(wall_ns) {
            return self.extend_and_draw(shared, host, permit, wall_ns);
        }
        permit.get().draw(shared).map(|id| self.issue(id))
    }

    /// The first call in a millisecond. For a web application that is nearly every call.
    #[inline(never)]
    fn extend_and_draw(
        &self,
        shared: &Shared,
        host: &impl Host,
        permit: &Cell<Permit>,
        wall_ns: i64,
    ) -> Option<i64> {
        let reading = Reading { wall_ns, steady_ns: host.steady_ns() };
        let extended = permit.get().extended(shared, reading)?;
        permit.set(extended);
        self.publish_count(shared);
        extended.draw(shared).map(|id| self.issue(id))
    }

    /// The slow path, which runs every check and gets a new permit. Under load it runs a few times a second.
    pub fn draw(
        &self,
        shared: &Shared,
        db: &impl Database,
        layout: Layout,
    ) -> Result<i64, Refusal> {
        if layout == Layout::DAILY {
            return Err(Refusal::DailyLayout);
        }
        let id = Call::run(shared, db, &self.reservation, |call| {
            let (permit, deadline) = authorize(call, layout)?;
            let id = permit.draw(shared).ok_or(Halt::Retry)?;
            // Check the lease again, because it may have run out while the reservation was being flushed.
            if call.settings.leased && db.steady() >= deadline {
                return Err(Halt::Retry);
            }
            self.keep(permit);
            Ok(id)
        })?;
        self.issue(id);
        self.publish_count(shared);
        Ok(id)
    }

    #[inline]
    fn issue(&self, id: i64) -> i64 {
        self.last_id.set(id);
        self.uncounted.set(self.uncounted.get().wrapping_add(1));
        id
    }

    fn keep(&self, permit: Permit) {
        let mut moving = permit;
        for place in &self.permits {
            moving = place.replace(moving);
            if moving.key == permit.key {
                break;
            }
        }
    }

    pub fn forget_permits(&self) {
        self.permits.iter().for_each(|permit| permit.set(Permit::NONE));
    }

    #[inline]
    pub fn publish_count(&self, shared: &Shared) {
        if self.uncounted.get() != 0 {
            shared.counters.ids_issued.add(self.uncounted.take());
        }
    }

    pub fn last_id(&self) -> Result<i64, Refusal> {
        Some(self.last_id.get()).filter(|&id| id >= 0).ok_or(Refusal::NoLastValue)
    }
}
