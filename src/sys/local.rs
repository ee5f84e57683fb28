//! State that belongs to one backend, and that its hot path reads.
//!
//! Reaching a thread-local from a shared library costs a function call, so the hot path uses statics. Reading
//! one takes a [`MainThread`] token, which the compiler keeps from being sent to another thread. State that
//! is not on the hot path uses `thread_local!`.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Once;

thread_local!(static IS_MAIN_THREAD: Cell<bool> = const { Cell::new(false) });

/// Proof that the code runs on PostgreSQL's own thread. It is neither `Send` nor `Sync`.
#[derive(Clone, Copy)]
pub struct MainThread(PhantomData<*const ()>);

impl MainThread {
    /// Call this as the library is loaded. Only the first call counts, and a forked process inherits it.
    pub fn claim() {
        static CLAIMED: Once = Once::new();
        CLAIMED.call_once(|| IS_MAIN_THREAD.set(true));
    }

    pub fn current() -> Self {
        assert!(IS_MAIN_THREAD.get(), "not on PostgreSQL's thread");
        Self(PhantomData)
    }

    /// # Safety
    /// The caller must have been called by PostgreSQL.
    #[inline]
    pub unsafe fn unchecked() -> Self {
        Self(PhantomData)
    }
}

pub struct Local<T>(T);

// SAFETY: the value can be reached only with a `MainThread`, so only one thread ever reaches it.
unsafe impl<T> Sync for Local<T> {}

impl<T> Local<T> {
    pub const fn new(value: T) -> Self {
        Self(value)
    }

    #[inline]
    pub fn on(&'static self, _: MainThread) -> &'static T {
        &self.0
    }
}
