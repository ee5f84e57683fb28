//! The page of a sequence, used as a place for two [`Record`]s.
//!
//! A sequence is used because its page is not rolled back, reaches standbys through the log, and comes out of
//! `pg_dump` as a `setval`. It is logged as an image of the page, which any server can replay, with or
//! without this library. Writing needs neither a transaction ID nor a writable transaction.
//!
//! One record is in the sequence's columns. But `setval` can overwrite those, and no `REVOKE` keeps it
//! from the members of `pg_write_all_data`. So the other record, the *seal*, lies behind the last
//! column, in the same tuple. `setval`, `nextval` and `ALTER SEQUENCE` log and copy the tuple at its
//! full length, so they keep the seal, and none of them can change it.

use engine::base::time::UnixMs;
use engine::generator::host::Lsn;
use engine::generator::reservation::record::Record;
use pgrx::pg_sys::{self, Oid};

/// The lock that `nextval` takes. Under a weaker one, a concurrent `ALTER SEQUENCE` would copy the
/// page and throw away what we write afterwards.
const LOCK: i32 = pg_sys::RowExclusiveLock as i32;

/// PostgreSQL's `FormData_pg_sequence_data`.
#[repr(C)]
struct SequenceData {
    last_value: i64,
    /// Holds the record's stamp. A restored record has none, as `setval` zeroes this and a dump omits it.
    log_cnt: i64,
    is_called: bool,
}

/// The tuple's data once the seal has been added behind the columns.
#[repr(C)]
struct SealedData {
    columns: SequenceData,
    until: i64,
    stamp: i64,
}

/// A sequence that is open and locked, and that a crash would not reset.
pub(super) struct Sequence {
    relation: pg_sys::Relation,
    /// Whether `relation` is a fake relcache entry, for an old file that the catalog no longer names.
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

    /// PostgreSQL's `RelationNeedsWAL`. With `wal_level = minimal`, `setval` logs no change to a new file, so
    /// replaying an image of ours could undo one. The commit makes such a file durable.
    fn needs_wal(&self) -> bool {
        // SAFETY: a setting that is fixed at the server's start.
        let is_minimal = unsafe { pg_sys::wal_level } == pg_sys::WalLevel::WAL_LEVEL_MINIMAL as i32;
        !is_minimal || !(self.is_new() || self.is_rewritten())
    }

    /// # Safety
    /// The file must be a logged sequence's in this database, and nobody else may be able to drop it.
    pub unsafe fn of_file(tablespace: Oid, file: Oid) -> Self {
        // SAFETY: the locator is three OIDs in every version, though 16 renamed its type. The entry is made
        // in `TopMemoryContext` to survive an error: before 17 the storage manager keeps a pointer into it.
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
            SequencePage { sequence: self, buffer, page: pg_sys::BufferGetPage(buffer) }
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
    page: pg_sys::Page,
}

/// The page's one tuple, and the length of its header.
///
/// # Safety
/// `page` must be a sequence's page, and stay locked while the tuple is in use.
unsafe fn tuple_in<'p>(page: pg_sys::Page) -> (&'p mut [u8], usize) {
    // SAFETY: a sequence's page holds one tuple, to which its first item points.
    unsafe {
        let item = &*(*page.cast::<pg_sys::PageHeaderData>()).pd_linp.as_ptr();
        let tuple = page.add(item.lp_off() as usize);
        let header_bytes = (*tuple.cast::<pg_sys::HeapTupleHeaderData>()).t_hoff.into();
        (std::slice::from_raw_parts_mut(tuple.cast(), item.lp_len() as usize), header_bytes)
    }
}

/// Whether the tuple is long enough for a seal.
fn has_seal((tuple, header_bytes): &(&mut [u8], usize)) -> bool {
    tuple.len() >= header_bytes + size_of::<SealedData>()
}

impl SequencePage {
    /// The record in the columns, and the seal.
    pub fn read(&self) -> [Record; 2] {
        // SAFETY: the buffer is the sequence's, pinned and locked. Its data is aligned, and the seal
        // is read only if the tuple reaches that far.
        unsafe {
            let tuple = tuple_in(self.page);
            let data = tuple.0.as_ptr().add(tuple.1);
            let columns = &*data.cast::<SequenceData>();
            let seal = has_seal(&tuple).then(|| &*data.cast::<SealedData>());
            [
                Record { until: UnixMs(columns.last_value), stamp: columns.log_cnt },
                seal.map(|seal| Record { until: UnixMs(seal.until), stamp: seal.stamp })
                    .unwrap_or_default(),
            ]
        }
    }

    pub fn write(&mut self, [columns, seal]: [Record; 2]) {
        // SAFETY: the buffer is exclusively locked, and is changed and logged in one critical section, where
        // any error stops the server. The tuple is long enough by the time that it is cast, and its data is
        // aligned. PageIndexTupleOverwrite serves any page, and moves the tuple within it.
        unsafe {
            let tuple = tuple_in(self.page);
            let length = tuple.1 + size_of::<SealedData>();
            let mut longer = (!has_seal(&tuple)).then(|| tuple.0.to_vec());
            if let Some(longer) = &mut longer {
                longer.resize(length, 0);
            }
            pg_sys::CritSectionCount += 1;
            if let Some(longer) = &mut longer {
                let fits = pg_sys::PageIndexTupleOverwrite(
                    self.page,
                    1,
                    longer.as_mut_ptr().cast(),
                    length,
                );
                assert!(fits, "a sequence's page is nearly empty");
            }
            let (tuple, header_bytes) = tuple_in(self.page);
            let data = &mut *tuple[header_bytes..].as_mut_ptr().cast::<SealedData>();
            data.columns.last_value = columns.until.0;
            data.columns.log_cnt = columns.stamp;
            data.columns.is_called = true;
            (data.until, data.stamp) = (seal.until.0, seal.stamp);
            pg_sys::MarkBufferDirty(self.buffer);
            if self.sequence.needs_wal() {
                // The image leaves out the page's unused middle, and so takes only some hundred bytes.
                pg_sys::log_newpage_buffer(self.buffer, true);
            }
            pg_sys::CritSectionCount -= 1;
        }
    }

    pub fn lsn(&self) -> Lsn {
        // SAFETY: the buffer is pinned and locked, and every page starts with this header.
        let lsn = unsafe { (*self.page.cast::<pg_sys::PageHeaderData>()).pd_lsn };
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
