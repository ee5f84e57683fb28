//! Corrects row estimates where a condition on the time and its range of the key are both in a query.
//!
//! The planner takes a relation's conditions as independent, and multiplies their selectivities. No hook runs
//! between the distribution of the conditions to the scans and the estimate, so the estimate is corrected
//! afterwards, before any join relies on it.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, JoinType, RestrictInfo};

use super::expr::Expr;
use super::list;
use super::relation::Relation;

impl<'p> Relation<'p> {
    /// The conditions that the scan of this relation tests by itself.
    pub fn restrictions(self) -> Vec<Expr<'p>> {
        // SAFETY: `baserestrictinfo` is a list of `RestrictInfo`s.
        unsafe { clauses((*self.rel).baserestrictinfo) }
    }

    /// The conditions that read other relations too, except for equalities.
    pub fn join_conditions(self) -> Vec<Expr<'p>> {
        // SAFETY: `joininfo` is a list of `RestrictInfo`s.
        unsafe { clauses((*self.rel).joininfo) }
    }

    /// Estimates the rows of a single table again, as if `ignored` were not among its restrictions.
    pub fn estimate_without(self, ignored: &[Expr<'p>]) {
        // SAFETY: each list is read as the node type that the planner keeps in it. `baserestrictinfo` is put
        // back below, and after an error the planner's state is not used again.
        unsafe {
            // Keep the estimate of a foreign table's wrapper, or of an extension that scans the table.
            if ignored.is_empty() || !self.has_only_plain_scans() {
                return;
            }
            let (root, rel) = (self.root, self.rel);
            let (all, old_rows) = ((*rel).baserestrictinfo, (*rel).rows);
            let counted = without(all, ignored);
            let share =
                pg_sys::clauselist_selectivity(root, counted, 0, JoinType::JOIN_INNER, null_mut());
            (*rel).rows = pg_sys::clamp_row_est((*rel).tuples * share);

            (*rel).baserestrictinfo = counted;
            for info in list::pointers::<pg_sys::ParamPathInfo>((*rel).ppilist) {
                (*info).ppi_rows =
                    pg_sys::get_parameterized_baserel_size(root, rel, (*info).ppi_clauses);
            }
            (*rel).baserestrictinfo = all;

            for path in list::pointers::<pg_sys::Path>((*rel).pathlist) {
                (*path).rows =
                    (*path).param_info.as_ref().map_or((*rel).rows, |info| info.ppi_rows);
            }
            // Scale a parallel path's rows instead of setting them, as it counts only one worker's share.
            for path in list::pointers::<pg_sys::Path>((*rel).partial_pathlist) {
                (*path).rows = pg_sys::clamp_row_est((*path).rows * (*rel).rows / old_rows);
            }
        }
    }

    /// Makes the planner estimate joins as if every row passed the join conditions `ignored`.
    pub fn estimate_joins_without(self, ignored: &[Expr<'p>]) {
        // SAFETY: `joininfo` holds `RestrictInfo`s, and the two fields only cache their selectivity.
        unsafe {
            for info in list::pointers::<RestrictInfo>((*self.rel).joininfo) {
                if ignored.contains(&Expr::new((*info).clause)) {
                    ((*info).norm_selec, (*info).outer_selec) = (1.0, 1.0);
                }
            }
        }
    }

    /// Removes the conditions `needless` from the filters of the relation's scans, and of partitions that are
    /// built later. Existing paths that search an index by one of those conditions still do so.
    pub fn stop_testing(self, needless: &[Expr<'p>]) {
        if needless.is_empty() {
            return;
        }
        // SAFETY: the lists hold `RestrictInfo`s and `IndexOptInfo`s, and no list is changed in place.
        unsafe {
            (*self.rel).baserestrictinfo = without((*self.rel).baserestrictinfo, needless);
            for index in list::pointers::<pg_sys::IndexOptInfo>((*self.rel).indexlist) {
                (*index).indrestrictinfo = without((*index).indrestrictinfo, needless);
            }
        }
    }

    pub(super) fn add_up_members(self) {
        // SAFETY: the `AppendRelInfo`s and the members live for `'p`.
        unsafe {
            let links = self.links_from(self.number()).into_iter();
            let members = links.filter_map(|link| self.numbered((*link).child_relid));
            (*self.rel).rows = members.map(|member| (*member.rel).rows).sum();
        }
    }
}

/// # Safety
/// `restrictions` must be a list of restrictions that live for `'p`.
unsafe fn clauses<'p>(restrictions: *mut pg_sys::List) -> Vec<Expr<'p>> {
    // SAFETY: as the caller promises.
    unsafe {
        let infos = list::pointers::<RestrictInfo>(restrictions);
        infos.into_iter().map(|info| Expr::new((*info).clause)).collect()
    }
}

/// `restrictions` less `unwanted`. Compares by address, as an equal condition that the user wrote must stay.
///
/// # Safety
/// `restrictions` must be a list of restrictions.
unsafe fn without(restrictions: *mut pg_sys::List, unwanted: &[Expr]) -> *mut pg_sys::List {
    // SAFETY: as the caller promises.
    unsafe {
        let infos = list::pointers::<RestrictInfo>(restrictions).into_iter();
        list::of(infos.filter(|&info| unwanted.iter().all(|expr| expr.0 != (*info).clause.cast())))
    }
}
