//! How shared memory is changed while calls read it without a lock.
//!
//! Whatever could make an ID in flight wrong (another identity, a lease given back, a rewind, a slot
//! reused) happens inside [`Shared::change`], which moves the *generation*. A call notes the
//! generation first, and throws its ID away if that has moved by the time it has one.

use super::state::Shared;
use crate::generator::host::Host;

impl Shared {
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
    /// The generation moves *before* `edit` looks at any slot. So when a call swaps a word, either
    /// `edit` sees the new word or the call sees the new generation.
    pub(super) fn change<H: Host, T>(&self, host: &H, edit: impl FnOnce() -> T) -> T {
        let _lock = host.lock();
        self.generation.add(1);
        let before = self.identity();
        let result = edit();
        if self.identity() != before {
            // Within one tick, a smaller identity would give a smaller ID.
            self.close_ticks();
        }
        self.generation.add(1);
        result
    }

    /// Only [`Shared::change`] makes it safe to move a word other than by drawing an ID.
    pub(super) fn assert_changing(&self) {
        assert!(self.generation.get() % 2 == 1, "a slot is edited while IDs in flight stay valid");
    }

    /// Like [`Shared::change`], but leaves `edit` out if another change has come since `generation`.
    pub fn change_from(&self, host: &impl Host, generation: i64, edit: impl FnOnce()) {
        self.change(host, || self.is_at(generation + 1).then(edit));
    }
}
