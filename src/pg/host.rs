//! PostgreSQL as the engine's host.

use super::sys::report::{self, OrRaise};
use super::sys::reservation::ReservationPages;
use super::sys::shmem::{Guard, Segment};
use super::sys::{clock, role, server, wal};
use super::{handover, uptime};
use crate::engine::generator::event::Event;
use crate::engine::generator::host::{Database, Host, Lsn};
use crate::engine::generator::refusal::Refusal;
use crate::engine::generator::shared::Shared;
use crate::engine::generator::shares::Tenant;
use crate::engine::generator::supplement::Supplement;

pub static SHARED: Segment<Shared> = Segment::new(c"snowflake_id", || {
    Shared::new(u64::from_le_bytes(random_bytes()), uptime::clocks_at_start())
});

pub static SUPPLEMENT: Segment<Supplement> =
    Segment::new(c"snowflake_id supplement", || Supplement::new(handover::received()));

pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).unwrap_or_else(|error| pgrx::error!("no random numbers: {error}"));
    bytes
}

/// This process. As a [`Database`], it must be inside a transaction.
pub struct Postgres;

impl Host for Postgres {
    type Guard = Guard;

    #[inline]
    fn wall_ns(&self) -> i64 {
        clock::wall_ns()
    }

    #[inline]
    fn steady_ns(&self) -> i64 {
        clock::steady_ns()
    }

    fn lock(&self) -> Guard {
        SHARED.lock()
    }

    fn sleep(&self, ns: i64) {
        clock::sleep(ns);
    }

    fn log(&self, event: &Event) {
        report::log(event);
    }
}

impl Database for Postgres {
    type Page = ReservationPages;

    fn tenant(&self) -> Tenant {
        Tenant::new(server::database(), role::of_session())
    }

    fn supplement(&self) -> &Supplement {
        SUPPLEMENT.get()
    }

    fn page(&self) -> ReservationPages {
        ReservationPages::lock().ok_or(Refusal::NoReservation).or_raise()
    }

    fn is_flushed(&self, lsn: Lsn) -> bool {
        wal::is_flushed(lsn)
    }

    fn flush(&self, lsn: Lsn) {
        wal::flush(lsn);
    }

    fn flush_soon(&self, lsn: Lsn) {
        wal::flush_soon(lsn);
    }
}
