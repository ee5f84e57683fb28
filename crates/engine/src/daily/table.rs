//! The live keys, each with its last ID and its block, as they lie in shared memory.
//!
//! A call reads a slot's word, then the rest of the slot, then swaps the word. The rest changes only
//! under the lock and while the word is [`BUSY`], and a word never returns to an earlier value,
//! even when the slot passes to another key. So a swap that succeeds proves what was read.

use std::ops::RangeInclusive;

use siphasher::sip128::SipHasher13;

use super::limits::{LIVE_KEYS, MAX_COUNTER};
use super::second::Second;
use super::source::Source;
use crate::base::atom::Atom;
use crate::base::time::SteadyMs;

const BUSY: i64 = -1;
/// A block that ends at counter 0, and so has no value to give.
const NO_BLOCK: i64 = 0;

/// A block should last about this long. So a key used less often than that wastes nothing.
const BLOCK_LIFE_MS: i64 = 250;
const MAX_BLOCK: i64 = 1 << 18;

/// Stands for a key, as a thousand whole keys would not fit in shared memory. It has 128 bits and
/// a secret seed, so two keys meet neither by chance nor by design.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fingerprint(pub [i64; 2]);

/// Counter values, from 1 up, that belong to this server alone.
pub type Block = RangeInclusive<i64>;

/// A key's need of counter values for the day of `second`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub key: Fingerprint,
    pub second: Second,
    pub source: Source,
}

#[derive(Default)]
#[repr(C)]
pub(super) struct KeySlot {
    key: [Atom; 2],
    /// The key's next ID is larger than this. Usually it is the last one.
    word: Atom,
    /// The source in the high bits, and the block's end in the low 32. It is for the word's day.
    block: Atom,
    /// The steady time of the last fetch, times [`MAX_BLOCK`], plus its size less one.
    last_fetch: Atom,
}

impl KeySlot {
    #[inline]
    fn is_of(&self, Fingerprint([high, low]): Fingerprint) -> bool {
        self.key[0].get() == high && self.key[1].get() == low
    }

    pub fn second(&self) -> Second {
        Second::of_id(self.word.get())
    }

    /// The ID that follows `word`, if the slot is the key's and its block can meet the need.
    #[inline]
    fn after(&self, word: i64, need: Need) -> Option<i64> {
        let (last, counter) = (Second::of_id(word), word & MAX_COUNTER);
        let (second, block) = (last.max(need.second), self.block.get());
        let fits = word != BUSY
            && self.is_of(need.key)
            && block >> 32 == need.source.0
            && counter < block & MAX_COUNTER
            && second.day() == last.day();
        fits.then(|| second.id(counter + 1))
    }

    pub fn can_meet(&self, need: Need) -> bool {
        self.after(self.word.get(), need).is_some()
    }

    /// The next ID, dated from `need.second` to `latest`.
    #[inline]
    pub fn take(&self, need: Need, latest: Second) -> Option<i64> {
        loop {
            let word = self.word.get();
            let id = self.after(word, need).filter(|&id| Second::of_id(id) <= latest)?;
            if self.word.compare_and_swap(word, id) {
                return Some(id);
            }
        }
    }

    /// Holds every call off while `change` turns the word into a new one. Call it under the lock.
    fn edit(&self, change: impl FnOnce(i64) -> i64) {
        let mut word = self.word.get();
        while !self.word.compare_and_swap(word, BUSY) {
            word = self.word.get();
        }
        self.word.set(change(word));
    }

    /// Takes up `block`, unless it could be used only on another day than its own.
    fn accept(&self, word: i64, need: Need, block: Block) -> i64 {
        let mut second = Second::of_id(word).max(need.second);
        if second.id(block.start() - 1) < word {
            // This second has had higher counters, because the source has changed or lost data.
            second = second.next();
        }
        if second.day() != need.second.day() {
            return word;
        }
        self.block.set(need.source.0 << 32 | block.end());
        second.id(block.start() - 1)
    }

    /// How many values to fetch. It at most doubles, so a burst wastes no more than it used.
    pub fn demand(&self, now: SteadyMs) -> i64 {
        let last_fetch = self.last_fetch.get();
        let (fetched_at, size) = (SteadyMs(last_fetch / MAX_BLOCK), last_fetch % MAX_BLOCK + 1);
        (size * BLOCK_LIFE_MS / (now - fetched_at).max(1)).clamp(1, MAX_BLOCK.min(2 * size))
    }
}

/// Only [`Table::find`] and the use of a slot's block can do without the lock.
#[repr(C)]
pub(super) struct Table {
    slots: [KeySlot; LIVE_KEYS],
    secret: [u8; 16],
    /// A key without a slot starts in this second or later, because it may have had one before.
    floor: Atom,
}

impl Table {
    pub fn new(secret: [u8; 16]) -> Self {
        Self { secret, floor: Atom::default(), slots: std::array::from_fn(|_| KeySlot::default()) }
    }

    #[inline]
    pub fn fingerprint(&self, key: &[u8]) -> Fingerprint {
        let hash = SipHasher13::new_with_key(&self.secret).hash(key);
        Fingerprint([hash.h1 as i64, hash.h2 as i64])
    }

    /// Every slot's index, starting where the key would best be.
    #[inline]
    fn indexes_for(key: Fingerprint) -> impl Iterator<Item = usize> {
        let best = key.0[0] as usize % LIVE_KEYS;
        (0..LIVE_KEYS).map(move |step| (best + step) % LIVE_KEYS)
    }

    /// The slot may be another key's by the time it is used.
    #[inline]
    pub fn find(&self, key: Fingerprint) -> Option<&KeySlot> {
        Self::indexes_for(key).map(|index| &self.slots[index]).find(|slot| slot.is_of(key))
    }

    /// Every slot's index and the second of its last ID, starting where the key would best be.
    pub fn last_seconds(&self, key: Fingerprint) -> impl Iterator<Item = (usize, Second)> {
        Self::indexes_for(key).map(|index| (index, self.slots[index].second()))
    }

    /// Gives the key a slot, unless that has been used in the second `unused_from` or after it.
    pub fn reassign(&self, index: usize, need: Need, unused_from: Second) -> bool {
        let slot = &self.slots[index];
        slot.edit(|word| {
            if Second::of_id(word) >= unused_from {
                return word;
            }
            self.floor.raise(Second::of_id(word).next().0);
            slot.key.iter().zip(need.key.0).for_each(|(atom, half)| atom.set(half));
            slot.block.set(NO_BLOCK);
            slot.last_fetch.set(0);
            need.second.max(Second(self.floor.get())).id(0)
        });
        slot.is_of(need.key)
    }

    /// Grants the key what is left of the day's counter. False if nothing is.
    pub fn grant_rest_of_day(&self, need: Need) -> bool {
        let mut used = 0;
        if let Some(slot) = self.find(need.key) {
            slot.edit(|word| {
                if Second::of_id(word).day() == need.second.day() {
                    used = word & MAX_COUNTER;
                }
                slot.accept(word, need, used + 1..=MAX_COUNTER)
            });
        }
        used < MAX_COUNTER
    }

    /// Hands the key a block from Redis, if it still has its slot.
    pub fn deliver(&self, need: Need, block: Block, now: SteadyMs) {
        if let Some(slot) = self.find(need.key) {
            slot.last_fetch.set(now.0 * MAX_BLOCK + block.end() - block.start());
            slot.edit(|word| slot.accept(word, need, block));
        }
    }

    /// Lets every key go on from `resume` at the latest. This alone lowers a word.
    pub fn rewind(&self, resume: Second) {
        self.floor.lower(resume.0);
        for slot in self.slots.iter().filter(|slot| slot.second() >= resume) {
            slot.edit(|_| {
                slot.block.set(NO_BLOCK);
                resume.id(0)
            });
        }
    }
}
