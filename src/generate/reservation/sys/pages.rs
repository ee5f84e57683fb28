//! Finds and locks the sequences that hold this database's reservation.
//!
//! `snowflake_reservation` is the main one. `_snowflake.reservation_copy` is missing until the extension has
//! been updated from release 1.0.0. If this transaction has altered or dropped either sequence, a rollback
//! would bring its old file back, so the reservation is written to the old files too.

use std::cell::Cell;
use std::ffi::CStr;
use std::ptr::null_mut;

use engine::base::atom::Atom;
use engine::generator::host::{Lsn, Page};
use engine::generator::reservation::record::{Record, Records};
use pgrx::pg_sys::{self, Oid};

use super::sequence::{Sequence, SequencePage, is_logged_sequence};
use crate::sys::server;
use crate::sys::shmem::{Piece, shareable};

const SHARE: i32 = pg_sys::AccessShareLock as i32;

shareable! {
    /// A cache of the sequences that were found to belong to an extension. It spares a new connection
    /// the opening of `pg_depend`.
    pub struct KnownMembers {
        /// Each has the OID of a database in its high half, and that of a sequence in its low half.
        keys: [Atom; 32],
    }
}

pub static MEMBERS: Piece<KnownMembers> = Piece::new(c"snowflake_id members", Default::default);

thread_local! {
    static MAIN: Cell<Option<Oid>> = const { Cell::new(None) };
    /// The OIDs of the main sequence and the copy, as last seen when this transaction had not created them.
    static COMMITTED: Cell<[Option<Oid>; 2]> = const { Cell::new([None; 2]) };
}

pub struct ReservationPages {
    main: SequencePage,
    copy: Option<SequencePage>,
    replaced: Vec<SequencePage>,
}

impl ReservationPages {
    /// `None` if the main sequence is missing, or is unlogged, so that a crash would reset it.
    pub fn lock() -> Option<Self> {
        // Look the sequence up again if the cached OID fails, as the extension may have been created anew.
        let main = MAIN.get().and_then(Sequence::open).or_else(|| Sequence::open(find_main()?))?;
        let copy = find_copy().and_then(Sequence::open);
        let current = [Some(&main), copy.as_ref()];
        let oids = current.map(|sequence| Some(sequence?.class().oid));
        MAIN.set(oids[0]);
        if !main.is_new() {
            COMMITTED.set(oids);
        }

        let current = || current.into_iter().flatten();
        let mut files = Vec::new();
        if current().any(|sequence| sequence.is_new() || sequence.is_rewritten()) {
            files.extend(oids.into_iter().chain(COMMITTED.get()).flatten().flat_map(former_files));
            files.retain(|&(_, file)| current().all(|open| open.class().relfilenode != file));
            files.sort_by_key(|&(_, file)| file.to_u32());
            files.dedup();
        }
        // SAFETY: this transaction has replaced or dropped each file, so it holds the lock that
        // keeps others away, and the file stays until the transaction ends.
        let open = |(tablespace, file)| unsafe { Sequence::of_file(tablespace, file) };
        Some(Self {
            main: main.lock_page(),
            copy: copy.map(Sequence::lock_page),
            replaced: files.into_iter().map(open).map(Sequence::lock_page).collect(),
        })
    }
}

impl Page for ReservationPages {
    fn read(&self) -> Records {
        let [main, seal] = self.main.read();
        Records {
            main,
            copy: self.copy.as_ref().map(|page| page.read()[0]).unwrap_or_default(),
            seal,
            replaced: Record::latest_vouched(self.replaced.iter().flat_map(SequencePage::read)),
        }
    }

    fn write(&mut self, Records { main, copy, seal, replaced }: Records) {
        for page in &mut self.replaced {
            // A rollback brings this old file back. If a restore has put a later time in it, keep that time.
            let [columns, _] = page.read();
            let is_kept = columns.is_from_outside() && columns.until > replaced.until;
            page.write([if is_kept { columns } else { replaced }, replaced]);
        }
        self.copy.iter_mut().for_each(|page| page.write([copy, seal]));
        self.main.write([main, seal]);
    }

    fn lsn(&self) -> Lsn {
        let others = self.copy.iter().chain(&self.replaced);
        others.map(SequencePage::lsn).fold(self.main.lsn(), Ord::max)
    }
}

/// Whether `sequence` is the reservation's main sequence or its copy.
pub fn is_held_in(sequence: Oid) -> bool {
    [find_main(), find_copy()].contains(&Some(sequence))
}

/// Handles a relcache invalidation of `relation`, where an invalid OID means every relation. If it covers the
/// main sequence, forgets that sequence's cached OID and returns true.
pub fn note_change(relation: Oid) -> bool {
    let concerned = relation == Oid::INVALID || MAIN.get() == Some(relation);
    if concerned {
        MAIN.set(None);
    }
    concerned
}

/// Looks in the extension's schema, and not along the search path, where anybody may put a sequence.
fn find_main() -> Option<Oid> {
    // SAFETY: catalog reads in a transaction. Each row is a `pg_extension` row, read while the scan is open.
    unsafe {
        let catalog = pg_sys::table_open(pg_sys::ExtensionRelationId, SHARE);
        let scan =
            pg_sys::systable_beginscan(catalog, Oid::INVALID, false, null_mut(), 0, null_mut());
        let rows = std::iter::from_fn(|| pg_sys::systable_getnext(scan).as_mut());
        let ours = rows
            .map(|row| &*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_extension>(row))
            .find(|row| pg_sys::name_data_to_str(&row.extname) == "snowflake_id")
            .map(|row| row.extnamespace);
        pg_sys::systable_endscan(scan);
        pg_sys::table_close(catalog, SHARE);

        member_named(c"snowflake_reservation", ours?)
    }
}

/// The copy's OID is not cached, because an update of the extension may add the sequence at any time.
fn find_copy() -> Option<Oid> {
    // SAFETY: a catalog read inside a transaction. A name that is missing gives an invalid OID.
    let schema = unsafe { pg_sys::get_namespace_oid(c"_snowflake".as_ptr(), true) };
    member_named(c"reservation_copy", schema)
}

/// The relation `name`, if it belongs to an extension. Other roles may be able to create one in `schema`.
fn member_named(name: &CStr, schema: Oid) -> Option<Oid> {
    // SAFETY: a catalog read inside a transaction. A name that is missing gives an invalid OID.
    let relation = unsafe { pg_sys::get_relname_relid(name.as_ptr(), schema) };
    if relation == Oid::INVALID {
        return None;
    }
    let members = &MEMBERS.get().keys;
    let place = &members[relation.to_u32() as usize % members.len()];
    let key = i64::from(server::database()) << 32 | i64::from(relation.to_u32());
    if place.get() != key {
        // SAFETY: a catalog read inside a transaction.
        let extension =
            unsafe { pg_sys::getExtensionOfObject(pg_sys::RelationRelationId, relation) };
        if extension == Oid::INVALID {
            return None;
        }
        place.set(key);
    }
    Some(relation)
}

/// The old files of `sequence`, each as a tablespace and a file number. They come from the versions of its
/// `pg_class` row that this transaction has replaced or deleted.
#[cold]
#[inline(never)]
fn former_files(sequence: Oid) -> Vec<(Oid, Oid)> {
    // SAFETY: a catalog read inside a transaction. Each row is a `pg_class` row, read while its scan
    // is open. The snapshot is PostgreSQL's own, which shows every version of a row.
    unsafe {
        let mut key = pg_sys::ScanKeyData::default();
        let (column, equal) = (pg_sys::Anum_pg_class_oid as _, pg_sys::BTEqualStrategyNumber as _);
        pg_sys::ScanKeyInit(&mut key, column, equal, pg_sys::F_OIDEQ.into(), sequence.into());
        let catalog = pg_sys::table_open(pg_sys::RelationRelationId, SHARE);
        let (index, any) = (pg_sys::ClassOidIndexId.into(), &raw mut pg_sys::SnapshotAnyData);
        let scan = pg_sys::systable_beginscan(catalog, index, true, any, 1, &mut key);
        let mut files = Vec::new();
        while let Some(row) = pg_sys::systable_getnext(scan).as_mut() {
            let header = &*row.t_data;
            let no_plain_deleter = (pg_sys::HEAP_XMAX_INVALID | pg_sys::HEAP_XMAX_IS_MULTI) as u16;
            let class = &*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_class>(row);
            if header.t_infomask & no_plain_deleter == 0
                && pg_sys::TransactionIdIsCurrentTransactionId(header.t_choice.t_heap.t_xmax)
                && is_logged_sequence(class)
            {
                files.push((class.reltablespace, class.relfilenode));
            }
        }
        pg_sys::systable_endscan(scan);
        pg_sys::table_close(catalog, SHARE);
        files
    }
}
