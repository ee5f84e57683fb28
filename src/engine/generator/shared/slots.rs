//! One generator for each layout in use.

use super::Shared;
use crate::engine::base::atom::Atom;
use crate::engine::base::time::UnixMs;
use crate::engine::generator::clock::Now;
use crate::engine::generator::host::Host;
use crate::engine::generator::refusal::Refusal;
use crate::engine::id::layout::{Field, Layout, PackedLayout};

/// Few in tests, so that the simulator has to reuse them.
pub const LIVE_LAYOUTS: usize = if cfg!(test) { 2 } else { 128 };

/// A slot is idle when its last tick ended this long ago. No unit is longer, so the floor that the
/// slot leaves behind holds no other layout back.
const IDLE_MS: i64 = 1000;

#[derive(Default)]
#[repr(align(64))]
pub struct LayoutSlot {
    /// The tick and the sequence number of the last ID, side by side. Only a rewind lowers it.
    pub word: Atom,
    /// A [`PackedLayout`], or zeros.
    key: [Atom; 2],
    /// The wall time of the last [`LayoutSlot::pay_for_tick`], and the steady time that it has paid up to.
    paid_at: Atom,
    paid_until: Atom,
}

/// Slots are taken in order and never emptied, so the live ones come first.
pub(super) struct Slots([LayoutSlot; LIVE_LAYOUTS]);

impl Default for Slots {
    fn default() -> Self {
        Self(std::array::from_fn(|_| LayoutSlot::default()))
    }
}

impl Slots {
    fn keys(&self) -> impl Iterator<Item = (&LayoutSlot, PackedLayout)> {
        let keys = self.0.iter().map(|slot| (slot, slot.key()));
        keys.take_while(|&(_, key)| key != PackedLayout::default())
    }

    /// Call this under the lock, or a key may be read half written.
    pub(super) fn live(&self) -> impl Iterator<Item = (&LayoutSlot, Layout)> {
        self.keys().filter_map(|(slot, key)| Some((slot, key.unpack().ok()?)))
    }
}

impl LayoutSlot {
    fn key(&self) -> PackedLayout {
        let [high, low] = self.key.each_ref().map(|half| u128::from(half.get() as u64));
        PackedLayout((high << 64 | low).to_be_bytes())
    }

    fn assign(&self, layout: Layout, now: UnixMs) {
        let key = u128::from_be_bytes(layout.pack().0);
        self.word.set(layout.first_word(layout.tick_at(now)) - 1);
        self.paid_until.set(0);
        self.key[0].set((key >> 64) as i64);
        self.key[1].set(key as i64);
    }

    /// The date of the last ID.
    fn time(&self, layout: Layout) -> UnixMs {
        layout.start_of(layout.tick_of_word(self.word.get()))
    }

    pub(super) fn close_tick(&self, layout: Layout) {
        self.word.set_bits(layout.max(Field::Sequence));
    }

    /// While the clock is behind, the generator gets one more tick for each that passes on both
    /// clocks. So the lead never grows, whether the wall clock runs, jitters or stands still.
    pub fn pay_for_tick(&self, layout: Layout, now: &Now) -> bool {
        let (steady, until) = (now.reading.steady().0, self.paid_until.get());
        let paid = self.paid_at.get() != now.time.0
            && steady >= until
            && self.paid_until.compare_and_swap(until, steady + layout.unit_ms());
        if paid {
            self.paid_at.set(now.time.0);
        }
        paid
    }
}

impl Shared {
    #[inline]
    pub fn slot(&self, index: usize) -> &LayoutSlot {
        &self.slots.0[index % LIVE_LAYOUTS]
    }

    /// The answer holds only as long as the generation does.
    pub fn find_slot(&self, key: PackedLayout) -> Option<usize> {
        self.slots.keys().position(|(_, other)| other == key)
    }

    /// Tries to give a slot to `layout`, whose range holds `now`. The caller looks again.
    pub fn add_slot(
        &self,
        host: &impl Host,
        generation: i64,
        layout: Layout,
        now: UnixMs,
    ) -> Result<(), Refusal> {
        // Not inside the change: a refusal counts only if the generation has stood still.
        let lock = host.lock();
        if self.find_slot(layout.pack()).is_none() && self.vacancy().is_none() {
            return Err(Refusal::TooManyLayouts);
        }
        drop(lock);
        self.change(host, || {
            // After any other change, the layout may have a slot, or `now` have been rewound.
            if let Some((end, slot)) = self.vacancy().filter(|_| self.is_at(generation + 1)) {
                // The old layout may come back, by then with the clock set back.
                self.floor.raise(end.0);
                slot.assign(layout, now);
            }
        });
        Ok(())
    }

    /// A free slot, or else the one that is idle longest, with the end of its last tick.
    fn vacancy(&self) -> Option<(UnixMs, &LayoutSlot)> {
        if let Some(free) = self.slots.0.get(self.slots.keys().count()) {
            return Some((UnixMs(0), free));
        }
        let ends = self.slots.live().map(|(slot, old)| (slot.time(old) + old.unit_ms(), slot));
        ends.min_by_key(|&(end, _)| end).filter(|&(end, _)| self.mark() - end >= IDLE_MS)
    }

    /// Every ID so far is dated before this. Call it under the lock.
    pub(super) fn high_water(&self) -> UnixMs {
        self.slots.live().map(|(slot, layout)| slot.time(layout) + 1).fold(self.floor(), Ord::max)
    }

    /// [`Shared::high_water`], and the layout with the latest ID.
    pub fn progress(&self, host: &impl Host) -> (UnixMs, Option<Layout>) {
        let _lock = host.lock();
        let latest = self.slots.live().max_by_key(|&(slot, layout)| slot.time(layout));
        (self.high_water(), latest.map(|(_, layout)| layout))
    }

    /// Lets every layout go on from the tick after `now`. Call it inside a change.
    pub(super) fn rewind_slots(&self, now: UnixMs) {
        for (slot, layout) in self.slots.live() {
            slot.word.lower(layout.last_word(layout.first_tick_from(now + 1) - 1));
        }
    }
}
