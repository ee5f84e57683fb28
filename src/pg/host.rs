//! PostgreSQL as the engine's host.

use super::sys::clock;
use super::sys::report::{self, OrRaise};
use super::sys::sequence::{self, SequencePage};
use super::sys::shmem::{Guard, Segment};
use super::uptime;
use crate::engine::generator::event::Event;
use crate::engine::generator::host::{Database, Host, Lsn};
use crate::engine::generator::refusal::Refusal;
use crate::engine::generator::shared::Shared;

pub static SHARED: Segment<Shared> = Segment::new(c"snowflake_id", || {
    let incarnation =
        getrandom::u64().unwrap_or_else(|error| pgrx::error!("no random numbers: {error}"));
    Shared::new(incarnation, uptime::clocks_at_start())
});

/// This process. As a [`Database`], it must be inside a transaction.
pub struct Postgres;

impl Host for Postgres {
    type Guard = Guard;

    #[inline]
    fn wall_ns(&self) -> i64 {
        clock::wall_ns()
    }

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
    type Page = SequencePage;

    fn page(&self) -> SequencePage {
        SequencePage::lock().ok_or(Refusal::NoReservation).or_raise()
    }

    fn is_flushed(&self, lsn: Lsn) -> bool {
        sequence::is_flushed(lsn)
    }

    fn flush(&self, lsn: Lsn) {
        sequence::flush(lsn);
    }
}
