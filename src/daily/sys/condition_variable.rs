//! A condition variable, by which one process wakes those that wait for it.

use std::cell::UnsafeCell;
use std::time::Duration;

use pgrx::pg_sys;

use crate::sys::shmem::Shareable;

pub struct ConditionVariable(UnsafeCell<pg_sys::ConditionVariable>);

// SAFETY: PostgreSQL guards it with its own spinlock.
unsafe impl Sync for ConditionVariable {}
// SAFETY: it refers to waiting processes by their numbers, so it holds no pointer.
unsafe impl Shareable for ConditionVariable {}

impl ConditionVariable {
    pub fn new() -> Self {
        let mut variable = pg_sys::ConditionVariable::default();
        // SAFETY: the function only fills in the fields, and the value may be moved until a process listens.
        unsafe { pg_sys::ConditionVariableInit(&mut variable) };
        Self(variable.into())
    }

    /// Sets the latch of every listener.
    pub fn broadcast(&'static self) {
        // SAFETY: the variable is initialised, and outlives the process.
        unsafe { pg_sys::ConditionVariableBroadcast(self.0.get()) };
    }

    /// Call this before checking the awaited condition, so that a broadcast after the check is not missed.
    pub fn listen(&'static self) -> Listener {
        // SAFETY: the variable is initialised and static. PostgreSQL ends this process's earlier listening.
        unsafe { pg_sys::ConditionVariablePrepareToSleep(self.0.get()) };
        Listener(self)
    }
}

pub struct Listener(&'static ConditionVariable);

impl Listener {
    /// Sleeps until a broadcast, for at most `limit`. It can be cancelled.
    pub fn sleep(&self, limit: Duration) {
        let (variable, limit_ms) = (self.0.0.get(), limit.as_millis() as _);
        // SAFETY: the variable is initialised, and outlives the process.
        unsafe {
            pg_sys::ConditionVariableTimedSleep(variable, limit_ms, pg_sys::PG_WAIT_EXTENSION)
        };
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // After an error, PostgreSQL cancels the sleep itself.
        if !std::thread::panicking() {
            // SAFETY: the function may be called at any time, even if this process is not listening.
            unsafe { pg_sys::ConditionVariableCancelSleep() };
        }
    }
}
