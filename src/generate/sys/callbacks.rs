//! PostgreSQL's callbacks for a change to one of our sequences, and for the end of a transaction or a process.

use std::ffi::c_void;

use pgrx::pg_sys;

use crate::generate::reservation::sys::pages;
use crate::sys::local::MainThread;

/// Neither function may panic or raise an error, because PostgreSQL calls them without a `#[pg_guard]`.
pub trait Callbacks {
    fn reservation_changed(thread: MainThread);
    fn transaction_ending(thread: MainThread);
}

/// Call this once in each backend.
pub fn register<C: Callbacks>() {
    extern "C-unwind" fn relation_changed<C: Callbacks>(_: pg_sys::Datum, relation: pg_sys::Oid) {
        // SAFETY: PostgreSQL is the caller.
        let thread = unsafe { MainThread::unchecked() };
        super::lastval::note_change(thread, relation);
        if pages::note_change(relation) {
            C::reservation_changed(thread);
        }
    }

    extern "C-unwind" fn ending<C: Callbacks>(_: pg_sys::XactEvent::Type, _: *mut c_void) {
        // SAFETY: PostgreSQL is the caller.
        C::transaction_ending(unsafe { MainThread::unchecked() });
    }

    // SAFETY: a library is never unloaded, so the functions outlive the process.
    unsafe {
        pg_sys::CacheRegisterRelcacheCallback(Some(relation_changed::<C>), pg_sys::Datum::null());
        pg_sys::RegisterXactCallback(Some(ending::<C>), std::ptr::null_mut());
    }
}

/// Has `callback` run as this process ends, while it still has its shared memory. Call this once.
pub fn at_exit(callback: fn()) {
    #[pgrx::pg_guard]
    extern "C-unwind" fn exiting(_code: std::ffi::c_int, callback: pg_sys::Datum) {
        // SAFETY: the argument is the function that `at_exit` was given. A fatal error may have struck while
        // a lock was held, and PostgreSQL releases such locks only later.
        unsafe {
            pg_sys::LWLockReleaseAll();
            std::mem::transmute::<*mut (), fn()>(callback.cast_mut_ptr())();
        }
    }

    // SAFETY: a library is never unloaded, so the functions outlive the process.
    unsafe { pg_sys::before_shmem_exit(Some(exiting), (callback as *mut ()).into()) };
}
