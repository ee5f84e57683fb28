//! The edge to PostgreSQL: thin SQL entry points, settings and background workers.

mod daily;
mod decode;
mod forms;
mod generate;
mod host;
mod layout;
mod lease;
mod reload;
#[cfg(feature = "cargo-pgrx")]
mod script;
mod settings;
mod status;
#[allow(unsafe_code)]
mod sys;
mod time_query;
mod uptime;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_PRELOADED: AtomicBool = AtomicBool::new(false);

/// Whether the postmaster loaded the library, so that its background workers exist.
fn is_preloaded() -> bool {
    IS_PRELOADED.load(Relaxed)
}

#[pgrx::pg_guard]
pub extern "C-unwind" fn _PG_init() {
    sys::guc::on_assign(|| {
        reload::note_reload();
        generate::forget_permits();
    });
    daily::source::note_if_hidden();
    settings::define();
    if sys::server::is_preloading() {
        IS_PRELOADED.store(true, Relaxed);
        sys::shmem::request_room();
        sys::log_filter::install();
        lease::register();
        daily::worker::register();
    }
    time_query::install();
}
