//! Generating IDs. Calls enter in `draw`. `host` gives the engine PostgreSQL's clocks, shared memory and log.

pub mod backend;
mod draw;
mod handover;
pub mod host;
pub mod origin;
pub mod reload;
mod reservation;
pub mod rights;
mod status;
#[allow(unsafe_code)]
mod sys;
mod uptime;

use crate::sys::guc;
use crate::sys::local::MainThread;

/// Call this as the library is loaded, before the settings are defined.
pub fn install() {
    guc::on_assign(|| {
        reload::note_reload();
        backend::forget_permits(MainThread::current());
    });
    reservation::watch_restores();
}

/// Runs in a preloading postmaster once shared memory exists.
pub fn started() {
    host::SHARED.set_aside();
    host::BOOKKEEPING.set_aside();
    reservation::set_memory_aside();
    reload::set_memory_aside();
}
