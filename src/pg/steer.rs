//! SQL functions that look after the generator's clock and its reservation.

use pgrx::prelude::*;

use super::backend::{self, ready};
use super::host::{Postgres, SHARED, SUPPLEMENT};
use super::reload;
use super::sys::report::OrRaise;
use super::sys::reservation::ReservationPages;
use super::sys::server;
use super::sys::timestamp::Timestamptz;
use crate::engine::generator::host::Page;
use crate::engine::generator::reservation;

#[pg_extern(sql = false)]
fn accept_clock(rewind: bool) {
    if rewind {
        return reservation::rewind(ready().or_raise(), &Postgres).or_raise();
    }
    let shared = SHARED.get();
    // Attach before the pages are locked, because attaching takes locks of its own.
    SUPPLEMENT.get();
    backend::listen();
    // A standby cannot write its reservation, but it can accept the clock.
    match (!server::is_standby()).then(ReservationPages::lock).flatten() {
        Some(pages) => reservation::accept_clock(shared, &Postgres, pages),
        None => shared.accept_clock(&Postgres),
    }
}

#[pg_extern(sql = false)]
fn trusted_time() -> Timestamptz {
    // What counts as a leap is one of the settings.
    reload::publish().or_raise();
    SHARED.get().peek_clock(&Postgres).time.into()
}

/// The first value of a new reservation. Only the install and update scripts call it.
#[pg_extern(sql = false)]
fn high_water() -> i64 {
    // A server may be copied before it has ever generated.
    super::origin::note_first_place();
    reservation::first_value(SHARED.get(), &Postgres).0
}

#[pg_extern(sql = false)]
fn remember_reservation() {
    backend::listen();
    // Settings that cannot be published must not keep anybody from dropping the extension.
    let _ = reload::publish();
    if let Some(records) = ReservationPages::lock().map(|pages| pages.read()) {
        reservation::remember(SHARED.get(), &Postgres, records);
    }
}
