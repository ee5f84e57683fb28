//! The table in shared memory. Each daily key in use has an *entry*, with its last ID and its block.
//!
//! A call reads an entry's word, then its key and block, then does a compare-and-swap on the word. Key and
//! block change only under the lock and while the word is [`BUSY`]. Only a rewind lowers the word, even when
//! the entry passes to another key. So the swap fails if the entry has a new key or another call has drawn.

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

/// Blocks are sized to last about this long. A key used less often fetches single values, and wastes none.
const BLOCK_LIFE_MS: i64 = 250;
const MAX_BLOCK: i64 = 1 << 18;

/// A hash that stands for a key, as a thousand whole keys would not fit in shared memory. It has 128 bits and
/// a secret seed, so two keys collide neither by chance nor by an attacker's choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fingerprint(pub [i64; 2]);

/// Counter values, from 1 up, that belong to this server alone.
pub type Block = RangeInclusive<i64>;

/// What a call needs: a counter value for `key`, from `source`, for an ID dated `second` or later.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub key: Fingerprint,
    pub second: Second,
    pub source: Source,
}

#[derive(Default)]
#[repr(C)]
pub(super) struct KeyEntry {
    key: [Atom; 2],
    /// The key's next ID is larger than this. Usually it is the key's last ID.
    word: Atom,
    /// The block's source in the high bits, and its last value in the low 32. It is for `word`'s day only.
    block: Atom,
    /// The steady time and the size of the last fetch from Redis, packed as `time * MAX_BLOCK + (size - 1)`.
    last_fetch: Atom,
}

impl KeyEntry {
    #[inline]
    fn is_of(&self, Fingerprint([high, low]): Fingerprint) -> bool {
        self.key[0].get() == high && self.key[1].get() == low
    }

    pub fn second(&self) -> Second {
        Second::of_id(self.word.get())
    }

    /// The ID after `word`, if the entry is the key's and has a value left from the right source and day.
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

    /// Takes the next ID, dated `need.second` or later. `None` if no ID is left up to `latest`.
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

    /// Sets the word to [`BUSY`], so that no call can draw while `change` edits the entry. `change` gets the
    /// old word and returns the new word. Call this under the lock.
    fn edit(&self, change: impl FnOnce(i64) -> i64) {
        let mut word = self.word.get();
        while !self.word.compare_and_swap(word, BUSY) {
            word = self.word.get();
        }
        self.word.set(change(word));
    }

    /// Stores `block` and returns the new word. The block is dropped if the key has moved on to a later day.
    fn accept(&self, word: i64, need: Need, block: Block) -> i64 {
        let mut second = Second::of_id(word).max(need.second);
        if second.id(block.start() - 1) < word {
            // Move to the next second, so that the key's IDs still grow. The block starts at or below a
            // counter already used in this second, because the source has changed or Redis has lost data.
            second = second.next();
        }
        if second.day() != need.second.day() {
            return word;
        }
        self.block.set(need.source.0 << 32 | block.end());
        second.id(block.start() - 1)
    }

    /// The size of the next block. It is at most twice the last size, so a burst that ends wastes few values.
    pub fn demand(&self, now: SteadyMs) -> i64 {
        let last_fetch = self.last_fetch.get();
        let (fetched_at, size) = (SteadyMs(last_fetch / MAX_BLOCK), last_fetch % MAX_BLOCK + 1);
        (size * BLOCK_LIFE_MS / (now - fetched_at).max(1)).clamp(1, MAX_BLOCK.min(2 * size))
    }
}

/// Finding an entry and drawing from its block need no lock. Every other change to the table does.
#[repr(C)]
pub(super) struct Table {
    entries: [KeyEntry; LIVE_KEYS],
    secret: [u8; 16],
    /// A key that gets an entry starts in this second or later, above any IDs from an entry that it has lost.
    floor: Atom,
}

impl Table {
    pub fn new(secret: [u8; 16]) -> Self {
        Self {
            secret,
            floor: Atom::default(),
            entries: std::array::from_fn(|_| KeyEntry::default()),
        }
    }

    #[inline]
    pub fn fingerprint(&self, key: &[u8]) -> Fingerprint {
        let hash = SipHasher13::new_with_key(&self.secret).hash(key);
        Fingerprint([hash.h1 as i64, hash.h2 as i64])
    }

    /// Every entry's index, starting at the position that the key hashes to.
    #[inline]
    fn indexes_for(key: Fingerprint) -> impl Iterator<Item = usize> {
        let best = key.0[0] as usize % LIVE_KEYS;
        (0..LIVE_KEYS).map(move |step| (best + step) % LIVE_KEYS)
    }

    /// The key's entry. Without the lock, the entry may pass to another key before the caller uses it.
    #[inline]
    pub fn find(&self, key: Fingerprint) -> Option<&KeyEntry> {
        Self::indexes_for(key).map(|index| &self.entries[index]).find(|entry| entry.is_of(key))
    }

    /// Every entry's index and the second of its last ID, starting at the position that the key hashes to.
    pub fn last_seconds(&self, key: Fingerprint) -> impl Iterator<Item = (usize, Second)> {
        Self::indexes_for(key).map(|index| (index, self.entries[index].second()))
    }

    /// Gives the entry at `index` to the key, unless the entry's last ID is dated `unused_from` or later.
    pub fn reassign(&self, index: usize, need: Need, unused_from: Second) -> bool {
        let entry = &self.entries[index];
        entry.edit(|word| {
            if Second::of_id(word) >= unused_from {
                return word;
            }
            self.floor.raise(Second::of_id(word).next().0);
            entry.key.iter().zip(need.key.0).for_each(|(atom, half)| atom.set(half));
            entry.block.set(NO_BLOCK);
            entry.last_fetch.set(0);
            need.second.max(Second(self.floor.get())).id(0)
        });
        entry.is_of(need.key)
    }

    /// Without Redis: gives the key all of the day's remaining values as one block. False if none remain.
    pub fn grant_rest_of_day(&self, need: Need) -> bool {
        let mut used = 0;
        if let Some(entry) = self.find(need.key) {
            entry.edit(|word| {
                if Second::of_id(word).day() == need.second.day() {
                    used = word & MAX_COUNTER;
                }
                entry.accept(word, need, used + 1..=MAX_COUNTER)
            });
        }
        used < MAX_COUNTER
    }

    pub fn deliver(&self, need: Need, block: Block, now: SteadyMs) {
        if let Some(entry) = self.find(need.key) {
            entry.last_fetch.set(now.0 * MAX_BLOCK + block.end() - block.start());
            entry.edit(|word| entry.accept(word, need, block));
        }
    }

    /// After a rewind of the clock, moves every key that is in the second `resume` or later back to its start.
    pub fn rewind(&self, resume: Second) {
        self.floor.lower(resume.0);
        for entry in self.entries.iter().filter(|entry| entry.second() >= resume) {
            entry.edit(|_| {
                entry.block.set(NO_BLOCK);
                resume.id(0)
            });
        }
    }
}
