//! The row of the view `snowflake_status`.

use engine::generator::host::Page;
use engine::generator::refusal::Refusal;
use engine::generator::status::Status;
use pgrx::datum::Interval;
use pgrx::prelude::*;

use super::backend::{self, BACKEND};
use super::host::{Postgres, SHARED};
use super::reservation::sys::pages::ReservationPages;
use super::{origin, reload};
use crate::sys::datum::Row;
use crate::sys::entry::export_function;
use crate::sys::local::MainThread;
use crate::sys::report::printable;
use crate::sys::server;
use crate::sys::timestamp::Timestamptz;

fn interval(ms: i64) -> Option<Interval> {
    Interval::new(0, 0, ms.min(i64::MAX / 1000 - 1) * 1000).ok()
}

export_function!(status_wrapper = status());

fn status() -> Row<12> {
    let shared = SHARED.get();
    let unpublished = reload::publish().err();
    BACKEND.on(MainThread::current()).publish_count(shared);
    backend::listen();
    let record = ReservationPages::lock().map(|page| page.read());
    let status = Status::of(shared, &Postgres, record.unwrap_or_default());
    let refusal = (server::is_standby().then_some(Refusal::Standby))
        .or(unpublished)
        .or(record.is_none().then_some(Refusal::NoReservation))
        .or(status.refusal);

    let (settings, identity) = (shared.settings(), shared.identity());
    // Show a failure to renew the lease at once, so that monitoring can alert before calls fail.
    let warning = shared.lease_error(&Postgres).filter(|_| settings.leased);
    let reason = refusal.as_ref().map(Refusal::to_string).or(warning.map(|error| error.text));
    let reason = reason.or(status.warning.map(|warning| warning.to_string()));
    let reason = reason.or_else(|| origin::suspicion(&settings).map(|copy| copy.to_string()));
    let source = if settings.leased { Some("lease") } else { identity.map(|_| "setting") };
    let counters = &shared.counters;
    Row([
        refusal.is_none().into_datum(),
        reason.as_deref().map(printable).into_datum(),
        // The casts are safe: integer settings give or limit the datacenter and worker numbers.
        (identity.map_or(settings.datacenter, |identity| identity.datacenter) as i32).into_datum(),
        identity.map(|identity| identity.worker as i32).into_datum(),
        source.into_datum(),
        interval(status.lead_ms).into_datum(),
        status.reserved_until.map(|until| Timestamptz::from(until).into()),
        counters.ids_issued.get().into_datum(),
        counters.waits.get().into_datum(),
        counters.steps_back.get().into_datum(),
        counters.leaps_forward.get().into_datum(),
        status.lease_left_ms.and_then(interval).into_datum(),
    ])
}
