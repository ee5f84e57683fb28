//! SQL functions that draw IDs, or steer the generator.

use once_cell::unsync::OnceCell;
use pgrx::prelude::*;

use super::host::{Postgres, SHARED};
use super::sys::callbacks::{self, Callbacks};
use super::sys::local::Local;
use super::sys::report::OrRaise;
use super::sys::server;
use super::sys::timestamp::Timestamptz;
use super::{daily, reload, uptime};
use crate::engine::generator::backend::Backend;
use crate::engine::generator::refusal::Refusal;
use crate::engine::generator::reservation;
use crate::engine::generator::shared::Shared;
use crate::engine::id::layout::PackedLayout;

pub static BACKEND: Local<Backend> = Local::new(Backend::new());

/// `snowflake_nextval`, nearly every time in a burst.
#[inline(always)]
pub fn quickly(layout: &PackedLayout) -> Option<i64> {
    BACKEND.draw_quickly(SHARED.attached()?, &Postgres, layout)
}

/// `snowflake_nextval`, otherwise.
pub fn carefully(layout: &PackedLayout) -> i64 {
    BACKEND.draw(ready().or_raise(), &Postgres, layout.unpack().or_raise()).or_raise()
}

/// Shared memory, on a primary, with the current settings in it.
pub fn ready() -> Result<&'static Shared, Refusal> {
    static JOINED: Local<OnceCell<()>> = Local::new(OnceCell::new());
    let shared = SHARED.get();
    JOINED.get_or_try_init(|| {
        // A primary never becomes a standby while it runs.
        if server::is_standby() {
            return Err(Refusal::Standby);
        }
        if !shared.is_up() {
            shared.came_up(uptime::came_up());
        }
        callbacks::register::<Postgres>();
        Ok(())
    })?;
    reload::publish()?;
    Ok(shared)
}

impl Callbacks for Postgres {
    fn reservation_changed() {
        BACKEND.reservation.forget();
        forget_permits();
    }

    fn transaction_ending() {
        if let Some(shared) = SHARED.attached() {
            BACKEND.publish_count(shared);
        }
    }
}

/// Sends this backend's next call down the path that checks everything.
pub fn forget_permits() {
    BACKEND.forget_permits();
    daily::DAILY_BACKEND.forget_permit();
}

#[pg_extern(sql = false)]
fn lastval() -> i64 {
    BACKEND.last_id().or_raise()
}

#[pg_extern(sql = false)]
fn accept_clock(rewind: bool) {
    if rewind {
        reservation::rewind(ready().or_raise(), &Postgres).or_raise();
    } else {
        SHARED.get().accept_clock(&Postgres);
    }
}

#[pg_extern(sql = false)]
fn trusted_time() -> Timestamptz {
    // What counts as a leap is one of the settings.
    reload::publish().or_raise();
    SHARED.get().peek_clock(&Postgres).time.into()
}

/// Only for the install script.
#[pg_extern(sql = false)]
fn high_water() -> i64 {
    let (high_water, layout) = SHARED.get().progress(&Postgres);
    layout.map_or(0, |_| high_water.0)
}
