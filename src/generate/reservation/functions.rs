//! SQL functions that look after the reservation, and the trust in the clock that goes with it.

use engine::base::time::UnixMs;
use engine::generator::host::Page;
use engine::generator::refusal::Refusal;
use engine::generator::reservation;
use pgrx::prelude::*;

use super::dropped;
use super::sys::pages::{ReservationPages, is_held_in};
use crate::generate::backend::{self, ready};
use crate::generate::host::{BOOKKEEPING, Postgres, SHARED};
use crate::generate::reload;
use crate::generate::rights::require_superuser;
use crate::settings;
use crate::sys::report::{self, OrRaise};
use crate::sys::timestamp::Timestamptz;
use crate::sys::{role, server};

/// This database's reservation, locked, unless it is missing or this is a standby.
fn writable_pages() -> Option<ReservationPages> {
    // Attach before the pages are locked, because attaching takes locks of its own.
    SHARED.get();
    BOOKKEEPING.get();
    backend::listen();
    (!server::is_standby()).then(ReservationPages::lock).flatten()
}

fn required_pages() -> ReservationPages {
    let refusal = if server::is_standby() { Refusal::Standby } else { Refusal::NoReservation };
    writable_pages().ok_or(refusal).or_raise()
}

#[pg_extern(sql = false)]
fn accept_clock(rewind: bool) {
    require_superuser("snowflake_accept_clock").or_raise();
    if rewind {
        reservation::rewind(ready().or_raise(), &Postgres).or_raise();
        return dropped::forget();
    }
    // A standby cannot write its reservation, but it can accept the clock.
    match writable_pages() {
        Some(pages) => reservation::accept_clock(SHARED.get(), &Postgres, pages),
        None => SHARED.get().accept_clock(&Postgres),
    }
}

#[pg_extern(sql = false)]
fn trusted_time() -> Timestamptz {
    // What counts as a leap is one of the settings.
    reload::publish().or_raise();
    SHARED.get().peek_clock(&Postgres).time.into()
}

/// Seals the reservation, and returns its time. Only the install and update scripts call it.
#[pg_extern(sql = false)]
fn high_water() -> i64 {
    // A server may be copied before it has ever generated.
    crate::generate::origin::note_first_place();
    let dropped = dropped::read().or_raise();
    reservation::begin(SHARED.get(), &Postgres, required_pages(), dropped).0
}

/// The extension may be about to be dropped.
#[pg_extern(sql = false)]
fn remember_reservation() {
    let Some(pages) = writable_pages() else { return };
    let record = reservation::summary(SHARED.get(), &Postgres, pages.read());
    if record.until > UnixMs(0) && dropped::read().ok() != Some(record) {
        let file = dropped::write(record);
        drop(pages);
        // A full disk must not keep anybody from dropping things.
        file.and_then(dropped::sync).unwrap_or_else(|error| report::log(&error));
    }
}

/// The reservation as a dump holds it. One that calls refuse is negated, so that a superuser does not
/// vouch for it just by restoring a backup.
#[pg_extern(sql = false)]
fn read_reservation() -> Option<i64> {
    backend::listen();
    let records = ReservationPages::lock()?.read();
    let UnixMs(until) = records.until();
    Some(if reservation::is_refused(SHARED.get(), &Postgres, records) { -until } else { until })
}

/// Takes in what [`read_reservation`] gave to a dump.
#[pg_extern(sql = false)]
fn raise_reservation(dumped: i64) -> bool {
    let (until, trusted_ms) =
        (UnixMs(dumped.saturating_abs()), trusted_ms().filter(|_| dumped > 0));
    reservation::restore(SHARED.get(), &Postgres, required_pages(), until, trusted_ms)
}

/// Takes a superuser's `setval` of the reservation for a restore.
pub fn after_setval(sequence: pg_sys::Oid, until: i64) {
    // A function that sets sequences for ordinary roles was not written to vouch for this one.
    let trusted_ms = trusted_ms().filter(|_| !role::is_borrowed() && is_held_in(sequence));
    if let Some(pages) = trusted_ms.and_then(|_| writable_pages()) {
        reservation::restore(SHARED.get(), &Postgres, pages, UnixMs(until), trusted_ms);
    }
}

/// How far ahead of the clock the current role's restore is believed.
fn trusted_ms() -> Option<i64> {
    // This process's own setting, since publishing may need a worker, which `pg_upgrade` never starts.
    role::is_superuser().then(|| settings::generator().max_clock_leap_ms)
}
