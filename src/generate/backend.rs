//! This connection's generator, and what it does before its first ID.

use std::cell::Cell;

use engine::daily::DailyBackend;
use engine::generator::backend::Backend;
use engine::generator::refusal::Refusal;
use engine::generator::shared::Shared;

use super::host::{Postgres, SHARED};
use super::sys::callbacks::{self, Callbacks};
use super::{handover, reload, uptime};
use crate::sys::local::{Local, MainThread};
use crate::sys::server;

pub static BACKEND: Local<Backend> = Local::new(Backend::new());
pub static DAILY_BACKEND: Local<DailyBackend> = Local::new(DailyBackend::new());

/// Returns the generator's shared memory, after refusing a standby and publishing any reloaded settings.
pub fn ready() -> Result<&'static Shared, Refusal> {
    thread_local!(static HAS_JOINED: Cell<bool> = const { Cell::new(false) });
    let shared = SHARED.get();
    // One check is enough, because a primary never becomes a standby while it runs.
    if !HAS_JOINED.get() {
        if server::is_standby() {
            return Err(Refusal::Standby);
        }
        if !shared.is_up() {
            shared.came_up(uptime::came_up());
        }
        handover::join();
        HAS_JOINED.set(true);
    }
    listen();
    reload::publish()?;
    Ok(shared)
}

/// Registers, once, the callbacks for DDL on the reservation's sequence and for the end of a transaction.
pub fn listen() {
    thread_local!(static IS_LISTENING: Cell<bool> = const { Cell::new(false) });
    if !IS_LISTENING.replace(true) {
        callbacks::register::<Postgres>();
    }
}

impl Callbacks for Postgres {
    fn reservation_changed(thread: MainThread) {
        BACKEND.on(thread).reservation.forget();
        forget_permits(thread);
    }

    fn transaction_ending(thread: MainThread) {
        if let Some(shared) = SHARED.attached() {
            BACKEND.on(thread).publish_count(shared);
        }
    }
}

/// Drops this backend's permits, so that its next call checks everything again.
pub fn forget_permits(thread: MainThread) {
    BACKEND.on(thread).forget_permits();
    DAILY_BACKEND.on(thread).forget_permit();
}
