//! The edge to PostgreSQL: thin SQL entry points, settings and background workers.

mod backend;
mod daily;
mod decode;
mod dropped;
mod forms;
mod generate;
mod handover;
mod host;
mod layout;
mod lease;
mod origin;
mod reload;
mod rights;
#[cfg(feature = "cargo-pgrx")]
mod script;
mod settings;
mod status;
mod steer;
#[allow(unsafe_code)]
mod sys;
mod time_query;
mod uptime;
mod version;

use sys::local::MainThread;
use sys::preload::{self, Hooks};

#[pgrx::pg_guard]
pub extern "C-unwind" fn _PG_init() {
    MainThread::claim();
    sys::guc::on_assign(|| {
        reload::note_reload();
        backend::forget_permits(MainThread::current());
    });
    settings::define();
    if preload::is_under_way() {
        preload::install(Hooks { started, stopped });
        sys::log_filter::install();
        lease::register();
        daily::worker::register();
    }
    time_query::install();
    sys::setval::observe(steer::after_setval);
}

fn started() {
    host::SHARED.reserve();
    host::SUPPLEMENT.reserve();
    sys::reservation::MEMBERS.reserve();
    reload::reserve();
    lease::reserve();
    daily::memory::reserve();
    handover::receive();
}

fn stopped() {
    if let Some(last) = host::SHARED.left_behind().and_then(|shared| shared.handover()) {
        handover::leave(last);
    }
}
