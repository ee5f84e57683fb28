//! The hot path: leave to draw IDs for the rest of one millisecond.
//!
//! Whatever bounds an ID (the lead, the reservation, the lease's ceiling, the layout's end) is
//! folded into one last word when the permit is made. A call then needs one reading of the clock
//! and one compare-and-swap.

use std::ops::RangeInclusive;

use super::clock::{Now, Window};
use super::settings::Identity;
use super::shared::Shared;
use crate::engine::id::layout::{Field, Layout, PackedLayout};

#[derive(Clone, Copy)]
pub struct Permit {
    pub key: PackedLayout,
    pub window: Window,
    generation: i64,
    slot: usize,
    first_word: i64,
    last_word: i64,
    identity_bits: i64,
    sequence_mask: i64,
    sequence_shift: u32,
    /// How many more bits an ID has than a word.
    identity_width: u32,
}

impl Permit {
    /// Matches no layout and no time.
    pub const NONE: Self = Self {
        key: PackedLayout([0; 16]),
        window: Window::CLOSED,
        generation: -1,
        slot: 0,
        first_word: 0,
        last_word: -1,
        identity_bits: 0,
        sequence_mask: 0,
        sequence_shift: 0,
        identity_width: 0,
    };

    pub fn new(
        layout: Layout,
        identity: Identity,
        (generation, slot): (i64, usize),
        ticks: RangeInclusive<i64>,
        now: &Now,
    ) -> Self {
        Self {
            key: layout.pack(),
            window: Window::after(now),
            generation,
            slot,
            first_word: layout.first_word(*ticks.start()),
            last_word: layout.last_word(*ticks.end()),
            identity_bits: identity.datacenter << layout.shift(Field::Datacenter)
                | identity.worker << layout.shift(Field::Worker),
            sequence_mask: layout.max(Field::Sequence),
            sequence_shift: layout.shift(Field::Sequence),
            identity_width: layout.time_shift() - layout.bits(Field::Sequence),
        }
    }

    /// The next ID, unless the permit is used up or void.
    ///
    /// A process may be descheduled here for any time. Its ID is then still under the reservation
    /// and the ceiling, since those fall only with a change of generation.
    #[inline]
    pub fn draw(&self, shared: &Shared) -> Option<i64> {
        let word = &shared.slot(self.slot).word;
        loop {
            let last = word.get();
            // A void permit must not move the word: it may have been rewound, or be another layout's.
            if last >= self.last_word || !shared.is_at(self.generation) {
                return None;
            }
            let next = (last + 1).max(self.first_word);
            if word.compare_and_swap(last, next) {
                // The recheck: a change may have begun since the look above.
                return shared.is_at(self.generation).then(|| self.id_of(next));
            }
        }
    }

    #[inline]
    fn id_of(&self, word: i64) -> i64 {
        let sequence = word & self.sequence_mask;
        (word - sequence) << self.identity_width
            | self.identity_bits
            | sequence << self.sequence_shift
    }
}
