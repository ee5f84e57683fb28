//! `snowflake_accept_store` and `snowflake_accept_worker_id`. Only the lease worker can reach the store, so
//! `snowflake_accept_store` asks the worker through a numbered request in shared memory, a *ticket*.

use engine::base::atom::Atom;
use engine::base::time::{NS_PER_MS, SteadyMs};
use engine::generator::host::Host;
use engine::generator::lease_error::{Cause, LeaseError};
use engine::lease::AcceptError;
use pgrx::prelude::*;

use crate::generate::host::{Postgres, SHARED};
use crate::generate::rights::require_superuser;
use crate::generate::{origin, reload};
use crate::sys::report::OrRaise;
use crate::sys::server;
use crate::sys::shmem::{Piece, shareable};

/// The pause before a ticket is issued: `pg_reload_conf()` returns before the worker has read a new URL.
const RELOAD_MS: i64 = 250;
/// A ticket lapses after this time. Otherwise a worker that finds the ticket much later could vouch for a
/// store that has lost its data since the superuser's call.
const PATIENCE_MS: i64 = 20_000;
const POLL_MS: i64 = 10;

shareable! {
    struct Tickets {
        /// The last ticket given out, and the steady time at which it lapses.
        issued: Atom,
        lapses: Atom,
        /// The last ticket that the worker has answered.
        answered: Atom,
        /// The last ticket whose request reached the store.
        accepted: Atom,
    }
}

static TICKETS: Piece<Tickets> = Piece::new(c"snowflake_id lease", Default::default);

pub fn set_memory_aside() {
    TICKETS.set_aside();
}

#[derive(Clone, Copy)]
pub struct AcceptTicket(i64);

impl AcceptTicket {
    /// The ticket that the worker has yet to answer.
    pub fn open() -> Option<Self> {
        let Tickets { issued, lapses, answered, .. } = TICKETS.get();
        let ticket = issued.get();
        (ticket > answered.get() && Postgres.steady().0 < lapses.get()).then_some(Self(ticket))
    }

    pub fn answer(self, has_reached_store: bool) {
        let Tickets { answered, accepted, .. } = TICKETS.get();
        if has_reached_store {
            accepted.set(self.0);
        }
        answered.set(self.0);
    }
}

#[pg_extern(sql = false)]
fn accept_worker_id() {
    require_superuser("snowflake_accept_worker_id").or_raise();
    reload::publish().or_raise();
    origin::accept(&SHARED.get().settings()).or_raise();
}

#[pg_extern(sql = false)]
fn accept_store() {
    require_superuser("snowflake_accept_store").or_raise();
    reload::publish().or_raise();
    ask_worker().or_raise();
}

fn ask_worker() -> Result<(), AcceptError> {
    let shared = SHARED.get();
    if server::is_standby() {
        return Err(AcceptError::Standby);
    }
    Postgres.sleep(RELOAD_MS * NS_PER_MS);
    if !wait_until(Postgres.steady() + 3 * RELOAD_MS, || shared.settings().leased) {
        return Err(AcceptError::NoStore);
    }
    let silent = || LeaseError::new(Cause::Pending, "the lease worker has not answered");
    let failure = || AcceptError::Store(shared.lease_error(&Postgres).unwrap_or_else(silent));
    if shared.lease_error(&Postgres).is_some_and(|error| error.cause == Cause::NotPreloaded) {
        return Err(failure());
    }

    let Tickets { issued, lapses, answered, accepted } = TICKETS.get();
    let deadline = Postgres.steady() + PATIENCE_MS;
    let ticket = {
        let _lock = TICKETS.lock();
        lapses.set(deadline.0);
        issued.add(1);
        issued.get()
    };
    wait_until(deadline, || answered.get() >= ticket);
    if accepted.get() < ticket {
        return Err(failure());
    }
    // Wait, so that the caller's next statement finds either a lease or the reason why there is none.
    let has_lease = || shared.tenure().is_some_and(|tenure| Postgres.steady() < tenure.deadline);
    wait_until(deadline, || has_lease() || shared.lease_error(&Postgres).is_some());
    Ok(())
}

/// Says whether `is_done` came true in time. The wait can be cancelled.
fn wait_until(deadline: SteadyMs, is_done: impl Fn() -> bool) -> bool {
    while !is_done() {
        if Postgres.steady() >= deadline {
            return false;
        }
        Postgres.sleep(POLL_MS * NS_PER_MS);
    }
    true
}
