//! The daily counters' piece of shared memory.
//!
//! Old and new libraries share these bytes during an upgrade. So a change to them, also in the table or
//! the mailbox, needs a new `FORMAT`.

use super::error::FetchError;
use super::mailbox::{BlockRequest, Mailbox};
use super::second::Second;
use super::source::Source;
use super::table::{Block, Table};
use crate::base::atom::Atom;
use crate::base::time::UnixMs;
use crate::generator::host::Host;

#[repr(C)]
pub struct DailyState {
    pub(super) mailbox: Mailbox,
    /// The second of the generator's mark, as a call last saw it.
    mark: Atom,
    pub(super) table: Table,
}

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

    pub(super) fn is_level_with(&self, mark: UnixMs) -> bool {
        self.mark.get() == Second::at(mark).0
    }

    /// Takes in the generator's mark. Call it under the lock. Only a rewind lowers the mark, and the
    /// counters then forget their later IDs too. The rewind has voided the calls that were in flight.
    pub(super) fn follow(&self, mark: UnixMs) {
        let mark = Second::at(mark);
        if mark.0 < self.mark.get() {
            self.table.rewind(mark.next());
            // A late answer would carry its request's time back into the table.
            self.mailbox.clear();
        }
        // Set this last, so that no other call uses the table before it has been rewound.
        self.mark.set(mark.0);
    }
}
