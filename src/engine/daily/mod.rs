//! Daily counters. An ID is a second, then its key's counter for that second's UTC day.
//!
//! One rule keeps a key's IDs unique on this server: they only ever grow. Whatever lowers the
//! counter (a new day, a restart, a key that lost its slot, another Redis) moves on to a later second.
//!
//! Counter values come in *blocks* from a *source*. Shared memory grants the rest of the day at
//! once; Redis grants what a background worker asks of it, through the mailbox.

mod draw;
mod error;
mod mailbox;
#[cfg(all(test, feature = "model"))]
mod model;
mod second;
mod table;
#[cfg(all(test, not(feature = "model")))]
mod tests;

use std::hash::Hasher;

pub use draw::{BlockFetcher, DailyBackend};
pub use error::{DailyError, FetchError};
use mailbox::Mailbox;
pub use mailbox::{BlockRequest, LANES};
use second::Second;
pub use table::Block;
use table::Table;

use crate::engine::base::atom::Atom;
use crate::engine::base::time::UnixMs;
use crate::engine::generator::host::Host;

/// In UTF-8.
const MAX_KEY_BYTES: usize = 256;

/// The largest counter that the `daily` layout holds.
pub const MAX_COUNTER: i64 = u32::MAX as i64;

/// Where counter values come from: a digest of `counter_url` in 31 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source(pub i64);

impl Source {
    pub const SHARED_MEMORY: Self = Self(0);

    pub fn of_url(url: Option<&str>) -> Self {
        url.map_or(Self::SHARED_MEMORY, |url| {
            let mut hasher = siphasher::sip::SipHasher13::new();
            hasher.write(url.as_bytes());
            Self(((hasher.finish() >> 33) as i64).max(1))
        })
    }
}

/// The daily counters' part of shared memory.
pub struct DailyState {
    /// The second of the generator's mark, as a call last saw it.
    mark: Atom,
    table: Table,
    mailbox: Mailbox,
}

// The counters' share of the extension's 64 kB.
const _: () = assert!(size_of::<DailyState>() <= 44_000);

impl DailyState {
    /// No role may learn `secret`.
    pub fn new(secret: [u8; 16]) -> Self {
        Self { mark: Atom::default(), table: Table::new(secret), mailbox: Mailbox::default() }
    }

    /// The new requests that are meant for `source`. Each must be given to [`DailyState::answer`].
    pub fn collect(&self, host: &impl Host, source: Source) -> Vec<BlockRequest> {
        let _lock = host.lock();
        self.mailbox.collect(source)
    }

    pub fn answer(
        &self,
        host: &impl Host,
        request: &BlockRequest,
        fetched: Result<Block, FetchError>,
    ) {
        let _lock = host.lock();
        self.mailbox.answer(&self.table, request, fetched, host.steady());
    }

    /// Makes requests new again that were collected and will never be answered.
    pub fn reopen(&self, host: &impl Host) {
        let _lock = host.lock();
        self.mailbox.reopen();
    }

    fn is_level_with(&self, mark: UnixMs) -> bool {
        self.mark.get() == Second::at(mark).0
    }

    /// Takes in the generator's mark, under the lock. Only a rewind lowers that, and the counters
    /// then forget what the generator has. The rewind has voided the calls that were in flight.
    fn follow(&self, mark: UnixMs) {
        let mark = Second::at(mark);
        if mark.0 < self.mark.get() {
            self.table.rewind(mark.next());
            // A late answer would carry its request's time back into the table.
            self.mailbox.clear();
        }
        // Last, so that no other call uses the table before then.
        self.mark.set(mark.0);
    }
}
