//! The engine's only atomic type. Every access is sequentially consistent. A weaker ordering would not speed
//! up the hot path on x86-64 or AArch64, and would allow bugs that tests of interleavings cannot find.

use std::sync::atomic::Ordering::SeqCst;

#[cfg(all(test, feature = "model"))]
use shuttle::sync::atomic::AtomicI64;
#[cfg(not(all(test, feature = "model")))]
use std::sync::atomic::AtomicI64;

#[cfg(all(test, not(feature = "model")))]
thread_local! {
    /// Runs before each write, so that the simulator can pause a process between a read and a write.
    pub static BEFORE_WRITE: std::cell::Cell<fn()> = const { std::cell::Cell::new(|| {}) };
}

#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Atom(AtomicI64);

impl Atom {
    #[inline]
    pub fn get(&self) -> i64 {
        self.0.load(SeqCst)
    }

    pub fn set(&self, value: i64) {
        self.before_write().store(value, SeqCst);
    }

    #[inline]
    pub fn compare_and_swap(&self, old: i64, new: i64) -> bool {
        self.before_write().compare_exchange(old, new, SeqCst, SeqCst).is_ok()
    }

    pub fn add(&self, amount: i64) {
        self.before_write().fetch_add(amount, SeqCst);
    }

    pub fn set_bits(&self, bits: i64) {
        self.before_write().fetch_or(bits, SeqCst);
    }

    /// Stores `value` if it is larger, and says whether it was.
    pub fn raise(&self, value: i64) -> bool {
        self.before_write().fetch_max(value, SeqCst) < value
    }

    pub fn lower(&self, value: i64) {
        self.before_write().fetch_min(value, SeqCst);
    }

    #[inline(always)]
    fn before_write(&self) -> &AtomicI64 {
        #[cfg(all(test, not(feature = "model")))]
        BEFORE_WRITE.get()();
        &self.0
    }
}

/// Up to `8 * WORDS` bytes, none of them NUL. Read and write it under a lock.
#[repr(transparent)]
pub struct AtomText<const WORDS: usize>([Atom; WORDS]);

impl<const WORDS: usize> Default for AtomText<WORDS> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Atom::default()))
    }
}

impl<const WORDS: usize> AtomText<WORDS> {
    pub fn get(&self) -> Vec<u8> {
        let bytes = self.0.iter().flat_map(|word| word.get().to_le_bytes());
        bytes.take_while(|&byte| byte != 0).collect()
    }

    /// A text longer than `8 * WORDS` bytes is cut short.
    pub fn set(&self, text: &[u8]) {
        let mut bytes = text.iter().copied();
        for word in &self.0 {
            word.set(i64::from_le_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0))));
        }
    }
}
