//! SQL functions that create, dump, restore and rewind the reservation, and that accept a changed clock.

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
use crate::sys::entry::export_function;
use crate::sys::report::{self, OrRaise};
use crate::sys::timestamp::Timestamptz;
use crate::sys::{role, server};

/// This database's reservation, locked, unless it is missing or this is a standby.
fn writable_pages() -> Option<ReservationPages> {
    // Attach to shared memory before the pages are locked, because attaching takes locks of its own.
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

export_function!(trusted_time_wrapper = trusted_time());

fn trusted_time() -> Timestamptz {
    // Publish first, because `max_clock_leap` decides whether the clock is trusted.
    reload::publish().or_raise();
    SHARED.get().peek_clock(&Postgres).time.into()
}

/// Seals the reservation, and returns its time. Only the install and update scripts call it.
#[pg_extern(sql = false)]
fn high_water() -> i64 {
    // Note where the server runs now, as its data directory may be copied before it issues any ID.
    crate::generate::origin::note_first_place();
    let dropped = dropped::read().or_raise();
    reservation::begin(SHARED.get(), &Postgres, required_pages(), dropped).0
}

/// Saves the reservation to a file. An event trigger calls this before a command that may drop the extension.
#[pg_extern(sql = false)]
fn remember_reservation() {
    let Some(pages) = writable_pages() else { return };
    let record = reservation::summary(SHARED.get(), &Postgres, pages.read());
    if record.until > UnixMs(0) && dropped::read().ok() != Some(record) {
        let file = dropped::write(record);
        drop(pages);
        // Only log a failure, so that a full disk does not block the user's `DROP` command.
        file.and_then(dropped::sync).unwrap_or_else(|error| report::log(&error));
    }
}

/// The reservation's time, for a dump. If the generator refuses the time because nobody has vouched for it,
/// the time is negated, so that a superuser does not vouch for it just by restoring the dump.
#[pg_extern(sql = false)]
fn read_reservation() -> Option<i64> {
    backend::listen();
    let records = ReservationPages::lock()?.read();
    let UnixMs(until) = records.until();
    Some(if reservation::is_refused(SHARED.get(), &Postgres, records) { -until } else { until })
}

/// Raises the reservation to the value that [`read_reservation`] gave to the dump that is being restored.
#[pg_extern(sql = false)]
fn raise_reservation(dumped: i64) -> bool {
    let (until, trusted_ms) =
        (UnixMs(dumped.saturating_abs()), trusted_ms().filter(|_| dumped > 0));
    reservation::restore(SHARED.get(), &Postgres, required_pages(), until, trusted_ms)
}

/// Treats a superuser's `setval` of one of the reservation's sequences as the restore of a dump.
pub fn after_setval(sequence: pg_sys::Oid, until: i64) {
    // A superuser's `SECURITY DEFINER` wrapper of `setval` must not let other roles vouch for a time.
    let trusted_ms = trusted_ms().filter(|_| !role::is_borrowed() && is_held_in(sequence));
    if let Some(pages) = trusted_ms.and_then(|_| writable_pages()) {
        reservation::restore(SHARED.get(), &Postgres, pages, UnixMs(until), trusted_ms);
    }
}

/// How far ahead of the clock a restored reservation is trusted. `None` unless a superuser restores it.
fn trusted_ms() -> Option<i64> {
    // Read this process's setting: publishing may need a background worker, which `pg_upgrade` cannot run.
    role::is_superuser().then(|| settings::generator().max_clock_leap_ms)
}
