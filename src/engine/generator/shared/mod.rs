//! The server-wide state, as it lies in shared memory.
//!
//! Calls read it without a lock. Whatever could make an ID in flight wrong (another identity, a
//! lease given back, a rewind, a slot reused) happens inside [`Shared::change`], which moves the
//! *generation*. A call notes the generation first, and throws its ID away if that has moved by
//! the time it has one.

mod identity;
mod slots;
mod timeline;

pub use identity::Tenure;
pub use slots::{LIVE_LAYOUTS, LayoutSlot};

use crate::engine::base::atom::Atom;
use crate::engine::base::time::UnixMs;
use crate::engine::generator::clock::Reading;
use crate::engine::generator::host::Host;

#[derive(Default)]
pub struct Shared {
    /// Odd during a change.
    generation: Atom,
    incarnation: Atom,
    /// No new ID may be dated before this, in any layout.
    floor: Atom,
    identity: identity::IdentityState,
    timeline: timeline::Timeline,
    slots: slots::Slots,
    pub counters: Counters,
}

/// On a cache line of their own, away from the generation that every call reads.
#[derive(Default)]
#[repr(align(64))]
pub struct Counters {
    pub ids_issued: Atom,
    pub waits: Atom,
    pub steps_back: Atom,
    pub leaps_forward: Atom,
}

impl Shared {
    /// Starts a *life*: the time from one start or crash of the server to the next. `random` tells
    /// it from every other, and `anchor` is the oldest reading of the clocks that is known.
    pub fn new(random: u64, anchor: Reading) -> Self {
        let shared = Self::default();
        // Negative, as PostgreSQL itself leaves only other numbers in the field that holds it.
        shared.incarnation.set(-1 - (random >> 2) as i64);
        shared.timeline.start(anchor);
        shared
    }

    pub fn incarnation(&self) -> i64 {
        self.incarnation.get()
    }

    pub fn floor(&self) -> UnixMs {
        UnixMs(self.floor.get())
    }

    /// The generation, once no change is under way.
    pub fn generation(&self, host: &impl Host) -> i64 {
        let generation = self.generation.get();
        if generation % 2 == 0 {
            return generation;
        }
        let _changed = host.lock();
        self.generation.get()
    }

    #[inline]
    pub fn is_at(&self, generation: i64) -> bool {
        self.generation.get() == generation
    }

    /// Makes a change that voids every ID in flight. `edit` must not wait, fail or take the lock.
    ///
    /// The generation moves *before* `edit` looks at any slot. So of each swap, either `edit` sees
    /// the result or the swapping call sees the new generation.
    fn change<H: Host, T>(&self, host: &H, edit: impl FnOnce() -> T) -> T {
        let _lock = host.lock();
        self.generation.add(1);
        let before = self.identity();
        let result = edit();
        if self.identity() != before {
            // Within one tick, a smaller identity would give a smaller ID.
            self.slots.live().for_each(|(slot, layout)| slot.close_tick(layout));
        }
        self.generation.add(1);
        result
    }
}
