//! PostgreSQL's callbacks for a change to the reservation's sequence and for the end of a transaction.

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
        if pages::note_change(relation) {
            // SAFETY: PostgreSQL is the caller.
            C::reservation_changed(unsafe { MainThread::unchecked() });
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
