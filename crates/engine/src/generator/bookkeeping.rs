//! The generator's bookkeeping, a piece of shared memory that the hot path never reads: what the last
//! shutdown handed over, how the reservation's flushes have gone, and who uses each slot.
//!
//! Old and new libraries share these bytes during an upgrade, so a change must raise `sys::shmem::FORMAT`.

use super::settings::LIVE_LAYOUTS;
use crate::base::atom::Atom;
use crate::base::memo::Memo;
use crate::base::time::UnixMs;

#[repr(C)]
pub struct Bookkeeping {
    handover: [Atom; 2],
    /// The steady time until which a slow flush lengthens the reservation's window.
    pub slow_until: Atom,
    /// Maps the log position of a renewal to the time that its database had on disk before that renewal.
    pub flushed_before: Memo,
    /// Unused, but it must stay: during an upgrade, a running library of release 1.1.0 writes here.
    _taken: Memo,
    pub holders: [SlotHolder; LIVE_LAYOUTS],
}

/// Who uses the layout in the slot with the same index.
#[derive(Default)]
#[repr(C)]
pub struct SlotHolder {
    /// The `Tenant` that the slot counts against.
    pub tenant: Atom,
    /// The steady time at which the layout last got a permit.
    pub used_at: Atom,
    /// Until this steady time the layout gets no permit, because another layout is waiting for its slot.
    pub closed_until: Atom,
}

/// What an incarnation leaves to the next one when the server is shut down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handover {
    pub incarnation: i64,
    /// Every ID that the incarnation issued, in any database, is dated before this.
    pub high_water: UnixMs,
}

impl Bookkeeping {
    pub fn new(handover: Option<Handover>) -> Self {
        let bookkeeping = Self {
            handover: Default::default(),
            slow_until: Atom::default(),
            flushed_before: Memo::default(),
            _taken: Memo::default(),
            holders: std::array::from_fn(|_| SlotHolder::default()),
        };
        if let Some(Handover { incarnation, high_water }) = handover {
            bookkeeping.handover[0].set(incarnation);
            bookkeeping.handover[1].set(high_water.0);
        }
        bookkeeping
    }

    pub fn handover(&self) -> Option<Handover> {
        let [incarnation, high_water] = self.handover.each_ref().map(Atom::get);
        (incarnation != 0).then_some(Handover { incarnation, high_water: UnixMs(high_water) })
    }
}
