//! How shared memory is changed while calls read it without a lock.
//!
//! Every edit that could make an ID in flight wrong (a new identity, a lease given back, a rewind, a slot
//! reused) happens inside [`Shared::change`], which moves the *generation*. A call notes the generation
//! first, and throws its ID away if the generation has moved by the time the ID is drawn.

use super::state::Shared;
use crate::generator::host::Host;

impl Shared {
    /// The current generation. An odd value means that a change is under way, so this waits for its end.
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
            // Start a new tick in each layout: in the same tick, a smaller worker ID would give a smaller ID.
            self.close_ticks();
        }
        self.generation.add(1);
        result
    }

    /// Panics outside [`Shared::change`], the only place where a word may be set other than by drawing an ID.
    pub(super) fn assert_changing(&self) {
        assert!(self.generation.get() % 2 == 1, "a slot is edited while IDs in flight stay valid");
    }

    /// Like [`Shared::change`], but leaves `edit` out if another change has come since `generation`.
    pub fn change_from(&self, host: &impl Host, generation: i64, edit: impl FnOnce()) {
        self.change(host, || self.is_at(generation + 1).then(edit));
    }
}
