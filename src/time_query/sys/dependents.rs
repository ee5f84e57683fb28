//! Whether a relation is indexed, partitioned or constrained by the result of a function.
//!
//! The answer is needed before the planner prunes. Opening every partition would cost what pruning saves, so
//! we ask `pg_depend` which tables use the function. Usually none does.

use std::collections::HashSet;
use std::ptr::null_mut;

use pgrx::PgRelation;
use pgrx::pg_sys::{self, Oid, RTEKind};

use super::expr::Expr;
use super::function::Function;
use super::list;
use super::relation::Relation;

// pgrx has no bindings for these catalogs. Their OIDs are the same in every PostgreSQL.
const PG_CONSTRAINT: Oid = Oid::from_u32(2606);
const PG_DEPEND: Oid = Oid::from_u32(2608);
const PG_DEPEND_REFERENCE_INDEX: Oid = Oid::from_u32(2674);
const REFCLASSID: i16 = 4;
const REFOBJID: i16 = 5;

/// The first columns of a row of `pg_depend`.
#[repr(C)]
#[derive(Clone, Copy)]
struct DependentObject {
    catalog: Oid,
    oid: Oid,
    column: i32,
}

unsafe extern "C-unwind" {
    fn find_all_inheritors(
        parent: Oid,
        lock: pg_sys::LOCKMODE,
        parent_counts: *mut *mut pg_sys::List,
    ) -> *mut pg_sys::List;
}

impl<'p> Relation<'p> {
    /// Whether an index, a partition key or a check calls `function`, on the relation or on any of its
    /// partitions, children or branches, at any depth.
    pub fn is_organised_by(self, function: Function) -> bool {
        let users = tables_using(function);
        !users.is_empty() && self.tables_of(self.number()).iter().any(|table| users.contains(table))
    }

    /// The expressions that the table itself is indexed or partitioned by. SQL functions in them
    /// are inlined, so this also shows calls that `pg_depend` does not know of.
    pub fn key_expressions(self) -> Vec<Expr<'p>> {
        let mut keys = Vec::new();
        if self.is_union() {
            return keys;
        }
        // Ask the relcache: before PostgreSQL 16 the planner lists no indexes for a partitioned table.
        let lock = pg_sys::AccessShareLock as pg_sys::LOCKMODE;
        // SAFETY: the query holds a lock on the table. The relation cache hands out copies.
        unsafe {
            let table = PgRelation::open((*self.range_table_entry()).relid);
            for index in list::oids(pg_sys::RelationGetIndexList(table.as_ptr())) {
                let index = PgRelation::with_lock(index, lock);
                if (*index.rd_index).indisvalid {
                    keys.extend(Expr::each(pg_sys::RelationGetIndexExpressions(index.as_ptr())));
                }
            }
            let parts = (*self.rel).part_scheme.as_ref().map_or(0, |scheme| scheme.partnatts);
            keys.extend(
                (0..parts as usize).flat_map(|i| Expr::each(*(*self.rel).partexprs.add(i))),
            );
        }
        keys
    }

    /// Every table that the query's relation `number` may read.
    fn tables_of(self, number: pg_sys::Index) -> Vec<Oid> {
        // SAFETY: the array has an entry for every relation, built or not.
        unsafe {
            pg_sys::check_stack_depth();
            let entry = *(*self.root).simple_rte_array.add(number as usize);
            if (*entry).rtekind != RTEKind::RTE_SUBQUERY || !(*entry).inh {
                return tables_in(entry);
            }
            let links = self.links_from(number).into_iter();
            links.flat_map(|link| self.tables_of((*link).child_relid)).collect()
        }
    }
}

/// # Safety
/// `entry` must be an entry of a range table.
unsafe fn tables_in(entry: *mut pg_sys::RangeTblEntry) -> Vec<Oid> {
    // SAFETY: only the fields of the entry's kind are read. No table is opened, so none is locked.
    unsafe {
        pg_sys::check_stack_depth();
        match ((*entry).rtekind, (*entry).relid) {
            (RTEKind::RTE_RELATION, table) if (*entry).inh => {
                list::oids(pg_sys::ffi::pg_guard_ffi_boundary(|| {
                    find_all_inheritors(table, pg_sys::NoLock as _, null_mut())
                }))
            }
            (RTEKind::RTE_RELATION, table) => vec![table],
            (RTEKind::RTE_SUBQUERY, _) if !(*entry).subquery.is_null() => {
                let entries = list::pointers((*(*entry).subquery).rtable);
                entries.into_iter().flat_map(|entry| tables_in(entry)).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// The tables whose indexes, partition keys or checks call `function`, even through other functions.
fn tables_using(function: Function) -> HashSet<Oid> {
    let (mut tables, mut seen, mut to_do) = (HashSet::new(), HashSet::new(), vec![function.0]);
    while let Some(function) = to_do.pop() {
        for object in dependents_of(function) {
            match object.catalog {
                pg_sys::ProcedureRelationId if seen.insert(object.oid) => to_do.push(object.oid),
                pg_sys::RelationRelationId if object.column == 0 => {
                    // SAFETY: a plain catalog look-up. It gives an invalid OID if the object is no index.
                    let indexed = unsafe { pg_sys::IndexGetRelation(object.oid, true) };
                    tables.insert(if indexed == pg_sys::InvalidOid { object.oid } else { indexed });
                }
                PG_CONSTRAINT => tables.extend(table_of_constraint(object.oid)),
                _ => {}
            }
        }
    }
    tables
}

fn dependents_of(function: Oid) -> Vec<DependentObject> {
    let mut keys = [pg_sys::ScanKeyData::default(); 2];
    let values = [(REFCLASSID, pg_sys::ProcedureRelationId), (REFOBJID, function)];
    let (equal, compare) = (pg_sys::BTEqualStrategyNumber as u16, Oid::from_u32(pg_sys::F_OIDEQ));
    let mut objects = Vec::new();
    // SAFETY: the keys are the index's first two columns, and outlive the scan. Each row starts
    // with the fields of `DependentObject`, none of which can be null.
    unsafe {
        for (key, (column, value)) in keys.iter_mut().zip(values) {
            pg_sys::ScanKeyInit(key, column, equal, compare, value.into());
        }
        let catalog = PgRelation::with_lock(PG_DEPEND, pg_sys::AccessShareLock as _);
        let (index, keys) = (PG_DEPEND_REFERENCE_INDEX, keys.as_mut_ptr());
        let scan = pg_sys::systable_beginscan(catalog.as_ptr(), index, true, null_mut(), 2, keys);
        while let Some(row) = pg_sys::systable_getnext(scan).as_mut() {
            objects.push(*pg_sys::heap_tuple_get_struct::<DependentObject>(row));
        }
        pg_sys::systable_endscan(scan);
    }
    objects
}

fn table_of_constraint(constraint: Oid) -> Option<Oid> {
    let (cache, mut is_null) = (pg_sys::SysCacheIdentifier::CONSTROID as i32, false);
    // SAFETY: this cache's one key is the OID, and `conrelid` is an OID too. The column is found by name, as
    // its number differs between versions.
    unsafe {
        let column = pg_sys::get_attnum(PG_CONSTRAINT, c"conrelid".as_ptr());
        let row = pg_sys::SearchSysCache1(cache, constraint.into()).as_mut()?;
        let table = pg_sys::SysCacheGetAttr(cache, row, column, &mut is_null);
        pg_sys::ReleaseSysCache(row);
        Some(Oid::from_u32(table.value() as u32))
    }
}
