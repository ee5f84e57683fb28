//! What the engine needs from the world. The server and the simulator each provide it.
//!
//! A method that fails, or is cancelled, unwinds, as PostgreSQL's errors do.

use super::event::Event;
use crate::engine::base::time::{NS_PER_MS, SteadyMs, UnixMs};

pub trait Host {
    type Guard;

    /// Nanoseconds since 1970 on the wall clock.
    fn wall_ns(&self) -> i64;

    /// Nanoseconds on a clock that nobody sets, and that runs on while the machine is suspended.
    fn steady_ns(&self) -> i64;

    /// The one lock of shared memory, for rare changes. It is never held during a wait or I/O.
    fn lock(&self) -> Self::Guard;

    /// May return early.
    fn sleep(&self, ns: i64);

    fn log(&self, event: &Event);

    fn steady(&self) -> SteadyMs {
        SteadyMs(self.steady_ns() / NS_PER_MS)
    }
}

/// A host that is connected to a database, and so has a reservation.
pub trait Database: Host {
    type Page: Page;

    /// Locks the reservation until the page is dropped. Comes before [`Host::lock`].
    fn page(&self) -> Self::Page;

    fn is_flushed(&self, lsn: Lsn) -> bool;

    fn flush(&self, lsn: Lsn);
}

pub trait Page {
    fn read(&self) -> Record;

    /// Others see the record at once, but it survives a crash only once flushed.
    fn write(&mut self, record: Record);

    /// The end of the last write.
    fn lsn(&self) -> Lsn;
}

/// A position in the write-ahead log.
pub type Lsn = u64;

/// "No ID of this database is dated at or after `until`."
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub until: UnixMs,
    /// The life of the server that wrote it. A restore leaves 0, which is no life's.
    pub incarnation: i64,
}
