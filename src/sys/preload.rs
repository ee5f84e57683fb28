//! What the postmaster does for a preloaded library: it sets shared memory aside.

use std::cell::Cell;

use pgrx::pg_sys::{self, ffi::pg_guard_ffi_boundary};

/// All of the extension's pieces of shared memory together stay within this.
const BUDGET_BYTES: usize = 64 * 1024;

thread_local! {
    static STARTED: Cell<Option<fn()>> = const { Cell::new(None) };
    static EARLIER_STARTUP: Cell<pg_sys::shmem_startup_hook_type> = const { Cell::new(None) };
}

/// True only while `shared_preload_libraries` is being processed.
pub fn is_under_way() -> bool {
    // SAFETY: a plain variable of this process.
    unsafe { pg_sys::process_shared_preload_libraries_in_progress }
}

/// Whether the postmaster loaded the library, so that its background workers exist.
pub fn has_happened() -> bool {
    STARTED.get().is_some()
}

/// Call this only while the library is being preloaded. `started` runs when shared memory has been made: at
/// the start, and again after a crash.
pub fn install(started: fn()) {
    STARTED.set(Some(started));
    request_room();
    // SAFETY: the postmaster has one thread, and is the only process yet.
    unsafe {
        EARLIER_STARTUP.set(pg_sys::shmem_startup_hook);
        pg_sys::shmem_startup_hook = Some(startup);
    }
}

#[pgrx::pg_guard]
unsafe extern "C-unwind" fn startup() {
    if let Some(earlier) = EARLIER_STARTUP.get() {
        // SAFETY: the earlier hook is C code, so it is called through pgrx's boundary.
        unsafe { pg_guard_ffi_boundary(|| earlier()) };
    }
    STARTED.get().inspect(|started| started());
}

#[cfg(feature = "pg14")]
fn request_room() {
    // SAFETY: allowed while shared_preload_libraries is being processed.
    unsafe { pg_sys::RequestAddinShmemSpace(BUDGET_BYTES) };
}

#[cfg(not(feature = "pg14"))]
fn request_room() {
    thread_local!(static EARLIER: Cell<pg_sys::shmem_request_hook_type> = const { Cell::new(None) });

    #[pgrx::pg_guard]
    unsafe extern "C-unwind" fn request() {
        // SAFETY: PostgreSQL calls this hook when requests are allowed. The earlier hook is C code, so it is
        // called through pgrx's boundary.
        unsafe {
            if let Some(earlier) = EARLIER.get() {
                pg_guard_ffi_boundary(|| earlier());
            }
            pg_sys::RequestAddinShmemSpace(BUDGET_BYTES);
        }
    }

    // SAFETY: the postmaster has one thread, and is the only process yet.
    unsafe {
        EARLIER.set(pg_sys::shmem_request_hook);
        pg_sys::shmem_request_hook = Some(request);
    }
}
