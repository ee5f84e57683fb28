//! The daily counters' piece of shared memory. Old and new libraries share these bytes during an upgrade, so
//! a change to them, also in the table or the mailbox, must raise `sys::shmem::FORMAT`.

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
    /// `secret` seeds the hash of the keys. No role may learn it, or that role could make two keys collide.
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

    /// Lets `collect` return again the requests that an earlier worker collected but never answered.
    pub fn reopen(&self, host: &impl Host) {
        let _lock = host.lock();
        self.mailbox.reopen();
    }

    pub(super) fn is_level_with(&self, mark: UnixMs) -> bool {
        self.mark.get() == Second::at(mark).0
    }

    /// Records the generator's mark. Call it under the lock. Only a rewind lowers the mark, so a lower one
    /// rewinds the table too. Calls in flight need no care, as the generator's rewind has voided them.
    pub(super) fn follow(&self, mark: UnixMs) {
        let mark = Second::at(mark);
        if mark.0 < self.mark.get() {
            self.table.rewind(mark.next());
            // Drop open requests too: an answer would move its key forward again, to the request's second.
            self.mailbox.clear();
        }
        // Set this last, so that no other call uses the table before it has been rewound.
        self.mark.set(mark.0);
    }
}
