//! The slots in shared memory. Each layout in use has one slot, which holds that layout's last ID.

use super::state::{LayoutSlot, Shared};
use crate::base::time::UnixMs;
use crate::generator::clock::Now;
use crate::generator::host::Host;
use crate::generator::settings::LIVE_LAYOUTS;
use crate::id::layout::{Field, Layout, PackedLayout};

#[derive(Clone, Copy)]
pub struct LiveSlot {
    pub index: usize,
    pub layout: Layout,
    /// The date of the layout's last ID.
    pub time: UnixMs,
}

impl LiveSlot {
    /// The end of the layout's last tick.
    pub fn end(&self) -> UnixMs {
        self.time + self.layout.unit_ms()
    }
}

impl LayoutSlot {
    fn key(&self) -> PackedLayout {
        let [high, low] = self.key.each_ref().map(|half| u128::from(half.get() as u64));
        PackedLayout((high << 64 | low).to_be_bytes())
    }

    /// Rations new ticks while IDs are dated more than `max_lead` ahead of the wall clock, so that this lead
    /// stops growing. Returns true, and records the grant, only if one tick's length has passed on the steady
    /// clock since the last grant, and the wall clock reads another time than it did then.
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

    fn keys(&self) -> impl Iterator<Item = PackedLayout> {
        self.slots.0.iter().map(LayoutSlot::key).take_while(|&key| key != PackedLayout::default())
    }

    /// The index of the layout's slot. Once the generation moves, the slot may belong to another layout.
    pub fn find_slot(&self, key: PackedLayout) -> Option<usize> {
        self.keys().position(|other| other == key)
    }

    /// Call this under the lock, or a key may be read half written.
    pub fn live_slots(&self) -> impl Iterator<Item = LiveSlot> {
        self.keys().enumerate().filter_map(|(index, key)| {
            let layout = key.unpack().ok()?;
            let time = layout.start_of(layout.tick_of_word(self.slot(index).word.get()));
            Some(LiveSlot { index, layout, time })
        })
    }

    /// Gives the slot at `index` to `layout`. `now` must lie between the layout's epoch and its end.
    pub fn assign_slot(&self, index: usize, layout: Layout, now: UnixMs) {
        self.assert_changing();
        if let Some(old) = self.live_slots().find(|old| old.index == index) {
            // Raise the floor, or the evicted layout could return after a step back and repeat its IDs.
            self.floor.raise(old.end().0);
        }
        let (slot, key) = (self.slot(index), u128::from_be_bytes(layout.pack().0));
        slot.word.set(layout.first_word(layout.tick_at(now)) - 1);
        slot.paid_until.set(0);
        slot.key[0].set((key >> 64) as i64);
        slot.key[1].set(key as i64);
    }

    /// Every ID so far is dated before this. Call it under the lock.
    pub(super) fn high_water(&self) -> UnixMs {
        self.live_slots().map(|live| live.time + 1).fold(self.floor(), Ord::max)
    }

    /// [`Shared::high_water`], and the layout with the latest ID.
    pub fn progress(&self, host: &impl Host) -> (UnixMs, Option<Layout>) {
        let _lock = host.lock();
        let latest = self.live_slots().max_by_key(|live| live.time);
        (self.high_water(), latest.map(|live| live.layout))
    }

    /// Marks each layout's current tick as full, so that its next ID falls into a new tick.
    pub(super) fn close_ticks(&self) {
        self.assert_changing();
        for LiveSlot { index, layout, .. } in self.live_slots() {
            self.slot(index).word.set_bits(layout.max(Field::Sequence));
        }
    }

    /// Moves each layout that is ahead of `now` back, so that its next ID falls into the tick after `now`.
    pub(super) fn rewind_slots(&self, now: UnixMs) {
        self.assert_changing();
        for LiveSlot { index, layout, .. } in self.live_slots() {
            let highest = layout.last_word(layout.first_tick_from(now + 1) - 1);
            // Change the word even if it is low enough already, to fail the compare-and-swap of a call in
            // flight. That call may have computed its ID from the wrong clock, before the rewind.
            let word = &self.slot(index).word;
            let last = word.get();
            word.set(if last > highest { highest } else { last.saturating_add(1) });
        }
    }
}
