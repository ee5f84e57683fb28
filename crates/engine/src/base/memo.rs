//! A small map in shared memory, which forgets its oldest entry when it is full.

use super::atom::Atom;

const ENTRIES: usize = 16;

/// A key must not be zero, which marks an unused entry. Read and write the map under a lock.
#[derive(Default)]
#[repr(C)]
pub struct Memo {
    entries: [[Atom; 2]; ENTRIES],
    added: Atom,
}

impl Memo {
    pub fn get(&self, key: i64) -> Option<i64> {
        self.find(key).map(|[_, value]| value.get())
    }

    pub fn put(&self, key: i64, value: i64) {
        let [entry_key, entry_value] = self.find(key).unwrap_or_else(|| {
            self.added.add(1);
            &self.entries[self.added.get() as usize % ENTRIES]
        });
        entry_key.set(key);
        entry_value.set(value);
    }

    fn find(&self, key: i64) -> Option<&[Atom; 2]> {
        self.entries.iter().find(|[other, _]| other.get() == key)
    }
}
