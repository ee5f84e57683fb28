//! The generator's fields in shared memory. Old and new libraries share these bytes during an upgrade, so a
//! change must raise `sys::shmem::FORMAT`.

use crate::base::atom::{Atom, AtomText};
use crate::base::time::UnixMs;
use crate::generator::settings::LIVE_LAYOUTS;

/// Stands for "none" in a field that holds a time.
pub(super) const NONE: i64 = i64::MIN;

#[derive(Default)]
#[repr(C)]
pub struct Shared {
    pub(super) slots: Slots,
    pub(super) timeline: Timeline,
    pub counters: Counters,
    /// Counts the changes that void IDs in flight. It is odd while one is under way.
    pub(super) generation: Atom,
    pub(super) incarnation: Atom,
    /// No new ID may be dated before this, in any layout.
    pub(super) floor: Atom,
    pub(super) identity: IdentityState,
}

/// Slots are taken in order and never emptied, so all slots in use come before the first empty slot.
#[repr(transparent)]
pub(super) struct Slots(pub [LayoutSlot; LIVE_LAYOUTS]);

#[derive(Default)]
#[repr(C, align(64))]
pub struct LayoutSlot {
    /// A packed layout, or zeros.
    pub(super) key: [Atom; 2],
    /// The last ID's tick and sequence number. For a given layout, only a rewind lowers this value.
    pub word: Atom,
    /// The wall time at which `pay_for_tick` last granted a tick more than `max_lead` ahead of the clock.
    pub(super) paid_at: Atom,
    /// The steady time before which `pay_for_tick` grants no further tick.
    pub(super) paid_until: Atom,
}

/// What the server remembers of the wall clock (see `clock::Trust`) and of the wait after a start
/// (see `quiet.rs`). It has cache lines of its own, because `mark` changes every millisecond. Only
/// `mark`, `came_up` and `reported` are written without the lock, each in one atomic step.
#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Timeline {
    pub mark: Atom,
    pub offset_ns: Atom,
    pub top_offset_ns: Atom,
    pub behind_at: Atom,
    pub leap_since: Atom,
    pub leap_offset_ns: Atom,
    pub came_up: Atom,
    pub is_open: Atom,
    /// The latest inherited time that was reported as ahead of the clock.
    pub reported: Atom,
}

/// These have a cache line of their own, away from the generation that every call reads.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Counters {
    pub ids_issued: Atom,
    pub waits: Atom,
    pub steps_back: Atom,
    pub leaps_forward: Atom,
}

#[derive(Default)]
#[repr(C)]
pub(super) struct IdentityState {
    pub error_text: AtomText<40>,
    pub settings: [Atom; 6],
    pub has_tenure: Atom,
    pub tenure: [Atom; 5],
    /// 0 for none, else one more than the position in `Cause::ALL`.
    pub error_cause: Atom,
}

impl Default for Slots {
    fn default() -> Self {
        Self(std::array::from_fn(|_| LayoutSlot::default()))
    }
}

impl Shared {
    pub fn incarnation(&self) -> i64 {
        self.incarnation.get()
    }

    #[inline]
    pub fn floor(&self) -> UnixMs {
        UnixMs(self.floor.get())
    }
}
