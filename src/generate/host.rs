//! PostgreSQL as the engine's host.

use engine::generator::bookkeeping::Bookkeeping;
use engine::generator::event::Event;
use engine::generator::host::{Database, Host, Lsn};
use engine::generator::refusal::Refusal;
use engine::generator::shared::Shared;
use engine::generator::shares::Tenant;

use super::reservation::sys::pages::ReservationPages;
use super::reservation::sys::wal;
use super::{handover, uptime};
use crate::sys::report::{self, OrRaise};
use crate::sys::shmem::{Guard, Piece};
use crate::sys::{clock, role, server};

pub static SHARED: Piece<Shared> = Piece::new(c"snowflake_id", || {
    Shared::new(u64::from_le_bytes(random_bytes()), uptime::clocks_at_start())
});

pub static BOOKKEEPING: Piece<Bookkeeping> =
    Piece::new(c"snowflake_id supplement", || Bookkeeping::new(handover::receive()));

pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).unwrap_or_else(|error| pgrx::error!("no random numbers: {error}"));
    bytes
}

/// The current PostgreSQL process. The methods of [`Database`] must be called inside a transaction.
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

    fn bookkeeping(&self) -> &Bookkeeping {
        BOOKKEEPING.get()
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
