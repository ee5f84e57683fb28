//! What the engine needs from the world. The server and the simulator each provide it.
//!
//! A method that fails or is cancelled does not return. It unwinds the stack, as PostgreSQL's errors do.

use super::bookkeeping::Bookkeeping;
use super::event::Event;
use super::reservation::record::Records;
use super::shares::Tenant;
use crate::base::time::{NS_PER_MS, SteadyMs};

pub trait Host {
    type Guard;

    /// Nanoseconds since 1970 on the wall clock.
    fn wall_ns(&self) -> i64;

    /// Nanoseconds on a clock that nobody sets, and that runs on while the machine is suspended.
    fn steady_ns(&self) -> i64;

    /// Locks the engine's shared memory for a rare change. Never hold the guard during a wait or I/O.
    fn lock(&self) -> Self::Guard;

    /// Sleeps for `ns` nanoseconds. It may return early.
    fn sleep(&self, ns: i64);

    fn log(&self, event: &Event);

    fn steady(&self) -> SteadyMs {
        SteadyMs(self.steady_ns() / NS_PER_MS)
    }
}

/// A host that is connected to a database, and so has a reservation.
pub trait Database: Host {
    type Page: Page;

    fn tenant(&self) -> Tenant;

    /// A process's first call of this method may take locks, so make that call while holding no lock.
    fn bookkeeping(&self) -> &Bookkeeping;

    /// Locks the reservation until the page is dropped. Take this before [`Host::lock`], not after.
    fn page(&self) -> Self::Page;

    fn is_flushed(&self, lsn: Lsn) -> bool;

    /// Waits until the log is on disk up to `lsn`.
    fn flush(&self, lsn: Lsn);

    /// Has another process flush the log up to `lsn`, and does not wait for it.
    fn flush_soon(&self, lsn: Lsn);
}

/// The stored reservation of one database, while it is locked.
pub trait Page {
    fn read(&self) -> Records;

    /// Other backends see the records at once, but the records survive a crash only after a log flush.
    fn write(&mut self, records: Records);

    /// The position in the write-ahead log at which the last write of these records ends.
    fn lsn(&self) -> Lsn;
}

/// A position in the write-ahead log.
pub type Lsn = u64;
