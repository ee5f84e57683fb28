//! The hot path. A permit is a backend's right to draw IDs without running every check.
//!
//! Every upper limit on an ID (the lead, the reservation, the lease's ceiling, the layout's end) is reduced
//! to one number, `last_word`. Within a millisecond, a call then needs one reading of the clock and one
//! compare-and-swap. In a later millisecond it also reads the steady clock, and extends the permit.

use super::clock::{Now, Reading, RestOfMillisecond};
use super::settings::Identity;
use super::shared::Shared;
use crate::base::time::UnixMs;
use crate::id::layout::{Field, Layout, PackedLayout};

#[derive(Clone, Copy)]
pub struct Permit {
    pub key: PackedLayout,
    pub millisecond: RestOfMillisecond,
    generation: i64,
    slot: usize,
    first_word: i64,
    last_word: i64,
    identity_bits: i64,
    sequence_mask: i64,
    sequence_shift: u32,
    /// The number of datacenter and worker bits, which an ID has and a word lacks.
    identity_width: u32,
    limits: Limits,
}

/// The bounds that stay fixed when a permit is extended to a later millisecond.
#[derive(Clone, Copy)]
pub struct Limits {
    pub layout: Layout,
    /// The server's floor when the permit was made. Once the floor moves, the permit is not extended.
    pub floor: UnixMs,
    /// How far ahead of the clock a burst may run.
    pub lead_ms: i64,
    pub first_tick: i64,
    pub last_tick: i64,
    /// The steady time from which the permit is no longer extended.
    pub ends_ns: i64,
}

impl Permit {
    /// Matches no layout and no time.
    pub const NONE: Self = Self {
        key: PackedLayout([0; 16]),
        millisecond: RestOfMillisecond::EMPTY,
        generation: -1,
        slot: 0,
        first_word: 0,
        last_word: -1,
        identity_bits: 0,
        sequence_mask: 0,
        sequence_shift: 0,
        identity_width: 0,
        limits: Limits {
            layout: Layout::TWITTER,
            floor: UnixMs(0),
            lead_ms: 0,
            first_tick: 0,
            last_tick: -1,
            ends_ns: 0,
        },
    };

    /// `None` if the limits leave no tick at this time.
    pub fn new(
        identity: Identity,
        (generation, slot): (i64, usize),
        limits: Limits,
        now: &Now,
    ) -> Option<Self> {
        let layout = limits.layout;
        assert!(
            (0..=layout.max(Field::Datacenter)).contains(&identity.datacenter)
                && (0..=layout.max(Field::Worker)).contains(&identity.worker),
            "the identity would spill into another field"
        );
        let permit = Self {
            key: layout.pack(),
            generation,
            slot,
            identity_bits: identity.datacenter << layout.shift(Field::Datacenter)
                | identity.worker << layout.shift(Field::Worker),
            sequence_mask: layout.max(Field::Sequence),
            sequence_shift: layout.shift(Field::Sequence),
            identity_width: layout.time_shift() - layout.bits(Field::Sequence),
            limits,
            ..Self::NONE
        };
        permit.at(now)
    }

    /// This permit for the millisecond of `reading`, unless something has to be checked again.
    #[inline]
    pub fn extended(self, shared: &Shared, reading: Reading) -> Option<Self> {
        if reading.steady_ns >= self.limits.ends_ns || shared.floor() != self.limits.floor {
            return None;
        }
        self.at(&shared.undisturbed_clock(reading, self.generation)?)
    }

    #[inline]
    fn at(self, now: &Now) -> Option<Self> {
        let Limits { layout, lead_ms, first_tick, last_tick, .. } = self.limits;
        let first_tick = first_tick.max(layout.tick_at(now.time));
        let last_tick = last_tick.min(layout.tick_at(now.time + lead_ms));
        (first_tick <= last_tick).then(|| Self {
            millisecond: RestOfMillisecond::after(now),
            first_word: layout.first_word(first_tick),
            last_word: layout.last_word(last_tick),
            ..self
        })
    }

    /// The next ID, unless the permit is used up or void.
    ///
    /// A process may be paused here for any length of time. Its ID is then still dated before the reservation
    /// and the ceiling, because lowering either of them moves the generation, which voids the permit.
    #[inline(always)]
    pub fn draw(&self, shared: &Shared) -> Option<i64> {
        let word = &shared.slot(self.slot).word;
        loop {
            let last = word.get();
            // A void permit must not write: the slot may have been rewound, or given to another layout.
            if last >= self.last_word || !shared.is_at(self.generation) {
                return None;
            }
            let next = (last + 1).max(self.first_word);
            if word.compare_and_swap(last, next) {
                // Drop the ID if a change, such as a rewind, has begun since the check above.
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
