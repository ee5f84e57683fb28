//! The page of the sequence `snowflake_reservation`, which holds a database's [`Record`].
//!
//! A sequence, because its page is not rolled back, reaches standbys through the log, and comes
//! out of `pg_dump` as a `setval`. Generic WAL records, because any server can replay them, with
//! or without this library. Neither needs a transaction ID or a writable transaction.

use std::cell::Cell;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Oid};

use super::local::Local;
use crate::engine::base::time::UnixMs;
use crate::engine::generator::host::{Lsn, Page, Record};

/// As `nextval` takes. Under a weaker lock, a concurrent `ALTER SEQUENCE` would copy the page and
/// throw away what we write afterwards.
const LOCK: i32 = pg_sys::RowExclusiveLock as i32;

static RELATION: Local<Cell<Option<Oid>>> = Local::new(Cell::new(None));

/// PostgreSQL's `FormData_pg_sequence_data`.
#[repr(C)]
struct SequenceData {
    last_value: i64,
    /// `setval` zeroes this, and a dump leaves it out, so it can tell our writes from a restore's.
    log_cnt: i64,
    is_called: bool,
}

/// The page, pinned and exclusively locked.
pub struct SequencePage {
    relation: pg_sys::Relation,
    buffer: pg_sys::Buffer,
}

/// Says whether a change to `relation`, or with an invalid one to any, may concern the sequence.
pub(super) fn note_change(relation: Oid) -> bool {
    let concerned = relation == Oid::INVALID || RELATION.get() == Some(relation);
    if concerned {
        RELATION.set(None);
    }
    concerned
}

/// Through the extension, never the search path, on which anybody may put a sequence.
fn find() -> Option<Oid> {
    // SAFETY: catalog reads inside a transaction. Each row is a `pg_extension` row, read while its
    // scan is open.
    unsafe {
        let extension = pg_sys::get_extension_oid(c"snowflake_id".as_ptr(), true);
        let share = pg_sys::AccessShareLock as i32;
        let catalog = pg_sys::table_open(pg_sys::ExtensionRelationId, share);
        let scan =
            pg_sys::systable_beginscan(catalog, Oid::INVALID, false, null_mut(), 0, null_mut());
        let rows = std::iter::from_fn(|| pg_sys::systable_getnext(scan).as_mut());
        let schema = rows
            .map(|row| &*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_extension>(row))
            .find_map(|row| (row.oid == extension).then_some(row.extnamespace));
        pg_sys::systable_endscan(scan);
        pg_sys::table_close(catalog, share);

        let sequence = pg_sys::get_relname_relid(c"snowflake_reservation".as_ptr(), schema?);
        let owner = pg_sys::getExtensionOfObject(pg_sys::RelationRelationId, sequence);
        (owner == extension).then_some(sequence)
    }
}

fn open() -> Option<pg_sys::Relation> {
    let open = |oid| {
        // SAFETY: inside a transaction. A relation that is gone gives null.
        let relation = unsafe { pg_sys::try_relation_open(oid, LOCK) };
        (!relation.is_null()).then(|| {
            RELATION.set(Some(oid));
            relation
        })
    };
    // The remembered one may have been dropped, and the extension created again.
    RELATION.get().and_then(open).or_else(|| open(find()?))
}

impl SequencePage {
    /// `None` if there is no such sequence, or a crash would reset it.
    pub fn lock() -> Option<Self> {
        let relation = open()?;
        // SAFETY: the relation is open and locked, and a sequence has exactly one block.
        unsafe {
            let class = &*(*relation).rd_rel;
            if class.relkind as u8 != pg_sys::RELKIND_SEQUENCE
                || class.relpersistence as u8 != pg_sys::RELPERSISTENCE_PERMANENT
            {
                pg_sys::relation_close(relation, LOCK);
                return None;
            }
            let buffer = pg_sys::ReadBuffer(relation, 0);
            pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_EXCLUSIVE as i32);
            Some(Self { relation, buffer })
        }
    }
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

impl Page for SequencePage {
    fn read(&self) -> Record {
        // SAFETY: the buffer is the sequence's, pinned and locked.
        let data = unsafe { &*data_in(pg_sys::BufferGetPage(self.buffer)) };
        Record { until: UnixMs(data.last_value), incarnation: data.log_cnt }
    }

    fn write(&mut self, record: Record) {
        // SAFETY: the buffer is exclusively locked, as generic WAL requires. It hands us a copy of
        // the page, and puts that in place as it logs it.
        unsafe {
            let entry = pg_sys::GenericXLogStart(self.relation);
            // A whole image is some hundred bytes, and depends on no earlier state of the page.
            let whole = pg_sys::GENERIC_XLOG_FULL_IMAGE as i32;
            let data = data_in(pg_sys::GenericXLogRegisterBuffer(entry, self.buffer, whole));
            (*data).last_value = record.until.0;
            (*data).log_cnt = record.incarnation;
            (*data).is_called = true;
            pg_sys::GenericXLogFinish(entry);
        }
    }

    fn lsn(&self) -> Lsn {
        // SAFETY: the buffer is pinned and locked, and every page starts with this header.
        let lsn = unsafe {
            (*pg_sys::BufferGetPage(self.buffer).cast::<pg_sys::PageHeaderData>()).pd_lsn
        };
        u64::from(lsn.xlogid) << 32 | u64::from(lsn.xrecoff)
    }
}

impl Drop for SequencePage {
    fn drop(&mut self) {
        // After an error, the transaction's abort releases all of this.
        if !std::thread::panicking() {
            // SAFETY: we hold the buffer's lock and pin, and the relation's lock. That one goes at
            // once, or every open transaction that drew an ID would block DDL on the sequence.
            unsafe {
                pg_sys::UnlockReleaseBuffer(self.buffer);
                pg_sys::relation_close(self.relation, LOCK);
            }
        }
    }
}

pub fn is_flushed(lsn: Lsn) -> bool {
    // SAFETY: only compares positions.
    !unsafe { pg_sys::XLogNeedsFlush(lsn) }
}

/// If the log cannot be written, PostgreSQL stops the server, and the caller gets no ID.
pub fn flush(lsn: Lsn) {
    // SAFETY: `lsn` is a page's, so the log reaches that far.
    unsafe { pg_sys::XLogFlush(lsn) };
}
