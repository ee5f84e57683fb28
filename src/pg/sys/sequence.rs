//! The page of a sequence, used as a place for one [`Record`].
//!
//! A sequence, because its page is not rolled back, reaches standbys through the log, and comes
//! out of `pg_dump` as a `setval`. Generic WAL records, because any server can replay them, with
//! or without this library. Neither needs a transaction ID or a writable transaction.

use pgrx::pg_sys::{self, Oid};

use crate::engine::base::time::UnixMs;
use crate::engine::generator::host::Lsn;
use crate::engine::generator::record::Record;

/// The lock that `nextval` takes. Under a weaker one, a concurrent `ALTER SEQUENCE` would copy the
/// page and throw away what we write afterwards.
const LOCK: i32 = pg_sys::RowExclusiveLock as i32;

/// PostgreSQL's `FormData_pg_sequence_data`.
#[repr(C)]
struct SequenceData {
    last_value: i64,
    /// `setval` zeroes this, and a dump leaves it out, so it can tell our writes from a restore's.
    log_cnt: i64,
    is_called: bool,
}

/// A sequence that is open and locked, and that a crash would not reset.
pub(super) struct Sequence {
    relation: pg_sys::Relation,
    /// It stands for a file that the catalog no longer names.
    is_fake: bool,
}

impl Sequence {
    /// Call this inside a transaction.
    pub fn open(oid: Oid) -> Option<Self> {
        // SAFETY: a relation that is gone gives null.
        let relation = unsafe { pg_sys::try_relation_open(oid, LOCK) };
        let sequence = (!relation.is_null()).then(|| Self { relation, is_fake: false })?;
        is_logged_sequence(sequence.class()).then_some(sequence)
    }

    pub fn class(&self) -> &pg_sys::FormData_pg_class {
        // SAFETY: the relation is open.
        unsafe { &*(*self.relation).rd_rel }
    }

    /// Whether this transaction has created it.
    pub fn is_new(&self) -> bool {
        // SAFETY: the relation is open.
        unsafe { (*self.relation).rd_createSubid != 0 }
    }

    /// Whether this transaction has given it another file, as `ALTER SEQUENCE` does.
    pub fn is_rewritten(&self) -> bool {
        // SAFETY: the relation is open.
        let relation = unsafe { &*self.relation };
        #[cfg(any(feature = "pg14", feature = "pg15"))]
        return relation.rd_firstRelfilenodeSubid != 0;
        #[cfg(not(any(feature = "pg14", feature = "pg15")))]
        return relation.rd_firstRelfilelocatorSubid != 0;
    }

    /// # Safety
    /// The file must be a logged sequence's in this database, and nobody else may be able to drop it.
    pub unsafe fn of_file(tablespace: Oid, file: Oid) -> Self {
        // SAFETY: the locator is three OIDs, under another name from PostgreSQL 16 on. The entry
        // outlives an error, since before 17 the storage manager keeps a pointer into it.
        unsafe {
            let tablespace =
                if tablespace == Oid::INVALID { pg_sys::MyDatabaseTableSpace } else { tablespace };
            #[expect(clippy::missing_transmute_annotations, reason = "the type's name varies")]
            let locator = std::mem::transmute([tablespace, pg_sys::MyDatabaseId, file]);
            let callers = pg_sys::MemoryContextSwitchTo(pg_sys::TopMemoryContext);
            let relation = pg_sys::CreateFakeRelcacheEntry(locator);
            pg_sys::MemoryContextSwitchTo(callers);
            Self { relation, is_fake: true }
        }
    }

    pub fn lock_page(self) -> SequencePage {
        // SAFETY: the relation is open, and a sequence has exactly one block.
        unsafe {
            let buffer = pg_sys::ReadBuffer(self.relation, 0);
            pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_EXCLUSIVE as i32);
            SequencePage { sequence: self, buffer }
        }
    }
}

pub(super) fn is_logged_sequence(class: &pg_sys::FormData_pg_class) -> bool {
    class.relkind as u8 == pg_sys::RELKIND_SEQUENCE
        && class.relpersistence as u8 == pg_sys::RELPERSISTENCE_PERMANENT
}

impl Drop for Sequence {
    fn drop(&mut self) {
        // After an error, the transaction's abort closes the relation.
        if std::thread::panicking() {
            return;
        }
        // SAFETY: we hold the relation. Its lock is released at once, or every open transaction
        // that drew an ID would block DDL on the sequence.
        unsafe {
            if self.is_fake {
                pg_sys::FreeFakeRelcacheEntry(self.relation);
            } else {
                pg_sys::relation_close(self.relation, LOCK);
            }
        }
    }
}

/// The page, pinned and exclusively locked.
pub(super) struct SequencePage {
    sequence: Sequence,
    buffer: pg_sys::Buffer,
}

/// # Safety
/// `page` must be a sequence's page, or a copy of one.
unsafe fn data_in(page: pg_sys::Page) -> *mut SequenceData {
    // SAFETY: a sequence's page holds one tuple, whose data follows its header.
    unsafe {
        let first_item = (*page.cast::<pg_sys::PageHeaderData>()).pd_linp.as_ptr();
        let tuple = page.add((*first_item).lp_off() as usize);
        tuple.add((*tuple.cast::<pg_sys::HeapTupleHeaderData>()).t_hoff.into()).cast()
    }
}

impl SequencePage {
    pub fn read(&self) -> Record {
        // SAFETY: the buffer is the sequence's, pinned and locked.
        let data = unsafe { &*data_in(pg_sys::BufferGetPage(self.buffer)) };
        Record { until: UnixMs(data.last_value), stamp: data.log_cnt }
    }

    pub fn write(&mut self, record: Record) {
        // SAFETY: the buffer is exclusively locked, as generic WAL requires. It hands us a copy of
        // the page, and puts that in place as it logs it.
        unsafe {
            let entry = pg_sys::GenericXLogStart(self.sequence.relation);
            // A whole image is some hundred bytes, and depends on no earlier state of the page.
            let whole = pg_sys::GENERIC_XLOG_FULL_IMAGE as i32;
            let data = data_in(pg_sys::GenericXLogRegisterBuffer(entry, self.buffer, whole));
            (*data).last_value = record.until.0;
            (*data).log_cnt = record.stamp;
            (*data).is_called = true;
            pg_sys::GenericXLogFinish(entry);
        }
    }

    pub fn lsn(&self) -> Lsn {
        // SAFETY: the buffer is pinned and locked, and every page starts with this header.
        let lsn = unsafe {
            (*pg_sys::BufferGetPage(self.buffer).cast::<pg_sys::PageHeaderData>()).pd_lsn
        };
        u64::from(lsn.xlogid) << 32 | u64::from(lsn.xrecoff)
    }
}

impl Drop for SequencePage {
    fn drop(&mut self) {
        // After an error, the transaction's abort releases the buffer.
        if !std::thread::panicking() {
            // SAFETY: we hold the buffer's lock and pin.
            unsafe { pg_sys::UnlockReleaseBuffer(self.buffer) };
        }
    }
}
