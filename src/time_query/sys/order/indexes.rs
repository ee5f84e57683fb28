//! Offers the planner scans of an index on the key as scans in the order of the key's time.
//!
//! The paths are those that the planner would make for an index on the time. So sorting, `min` and `max`,
//! grouping, window functions and merge joins all use them by PostgreSQL's own rules, where they are cheaper.

use std::ptr::null_mut;

use pgrx::is_a;
use pgrx::pg_sys::{self, IndexOptInfo, IndexPath, NodeTag};

use super::sort_keys::{DIRECTIONS, RisesWith, SortColumn, TimeOrder};
use crate::time_query::sys::expr::Expr;
use crate::time_query::sys::list;
use crate::time_query::sys::relation::Relation;

/// Up to PostgreSQL 16, an index scan with `= ANY` on a column after the first returns rows out of order.
const ARRAY_SEARCHES_KEEP_ORDER: bool =
    !cfg!(any(feature = "pg14", feature = "pg15", feature = "pg16"));

impl<'p> Relation<'p> {
    pub fn add_ordered_index_scans(self, rises_with: RisesWith) {
        // SAFETY: the list holds the table's indexes.
        unsafe {
            // Skip a table with `TABLESAMPLE`, as an index scan would ignore the sampling.
            if (*self.rel).indexlist.is_null() || !(*self.range_table_entry()).tablesample.is_null()
            {
                return;
            }
            for time in self.rising_times(rises_with) {
                for index in list::pointers::<IndexOptInfo>((*self.rel).indexlist) {
                    let columns = sort_columns(index);
                    for direction in DIRECTIONS {
                        if let Some(order) = self.order_by_time(&columns, time, direction) {
                            self.add_scan(index, order);
                        }
                    }
                }
            }
        }
    }

    /// # Safety
    /// `index` must be one of the table's, and give its rows in `order`.
    unsafe fn add_scan(self, index: *mut IndexOptInfo, order: TimeOrder) {
        // SAFETY: the new paths are made as PostgreSQL's `build_index_paths` makes them.
        unsafe {
            let Some((clauses, is_index_only)) = self.search_of(index) else { return };
            let (root, rel) = (self.root, self.rel);
            let scan = |is_parallel| -> *mut pg_sys::Path {
                pg_sys::create_index_path(
                    root,
                    index,
                    clauses,
                    null_mut(),
                    null_mut(),
                    order.keys,
                    order.direction,
                    is_index_only,
                    (*rel).lateral_relids,
                    1.0,
                    is_parallel,
                )
                .cast()
            };
            let serial = scan(false);
            (*serial).parallel_safe &= order.is_parallel_safe;
            pg_sys::add_path(rel, serial);
            if (*index).amcanparallel && order.is_parallel_safe && (*rel).lateral_relids.is_null() {
                let parallel = scan(true);
                if (*parallel).parallel_workers > 0 {
                    pg_sys::add_partial_path(rel, parallel);
                }
            }
        }
    }

    /// The conditions by which a scan can search `index`, and whether it can do without the table.
    ///
    /// PostgreSQL has worked that out, but may have thrown the path away as too costly. So this calls
    /// `create_index_paths` again, on a copy of the `RelOptInfo` that has only this index and no paths.
    ///
    /// # Safety
    /// `index` must be one of the table's.
    unsafe fn search_of(self, index: *mut IndexOptInfo) -> Option<(*mut pg_sys::List, bool)> {
        // SAFETY: the copies on the stack are referred to only by the scratch paths, and not by the result.
        unsafe {
            if !(*index).indpred.is_null() && !(*index).predOK {
                return None;
            }
            let mut table = pg_sys::RelOptInfo {
                pathlist: null_mut(),
                ppilist: null_mut(),
                joininfo: null_mut(),
                has_eclass_joins: false,
                consider_parallel: false,
                ..*self.rel
            };
            let table = &raw mut table;
            // Set `predOK`, which makes PostgreSQL build a path even if no condition suits the index.
            let mut only =
                IndexOptInfo { rel: table, predOK: true, amhasgetbitmap: false, ..*index };
            (*table).indexlist = list::of([&raw mut only]);
            pg_sys::create_index_paths(self.root, table);

            let path = *list::pointers::<IndexPath>((*table).pathlist).first()?;
            let mut clauses = list::pointers::<pg_sys::IndexClause>((*path).indexclauses);
            clauses.retain(|&clause| {
                ARRAY_SEARCHES_KEEP_ORDER
                    || (*clause).indexcol == 0
                    || !is_a((*(*clause).rinfo).clause.cast(), NodeTag::T_ScalarArrayOpExpr)
            });
            Some((list::of(clauses), (*path).path.pathtype == NodeTag::T_IndexOnlyScan))
        }
    }
}

/// The columns that `index` is sorted by. An unordered index, such as a hash index, has none.
///
/// # Safety
/// `index` must live for `'p`.
unsafe fn sort_columns<'p>(index: *mut IndexOptInfo) -> Vec<SortColumn<'p>> {
    // SAFETY: where the index has an order, each array has an element for each key column.
    unsafe {
        let index = &*index;
        if index.sortopfamily.is_null() {
            return Vec::new();
        }
        let entries = list::pointers::<pg_sys::TargetEntry>(index.indextlist);
        let column = |i: usize| SortColumn {
            expr: Expr::new((*entries[i]).expr),
            family: *index.sortopfamily.add(i),
            input_type: *index.opcintype.add(i),
            collation: *index.indexcollations.add(i),
            is_descending: *index.reverse_sort.add(i),
            has_nulls_first: *index.nulls_first.add(i),
        };
        (0..index.nkeycolumns as usize).map(column).collect()
    }
}
