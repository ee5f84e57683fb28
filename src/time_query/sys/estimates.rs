//! Corrects a scan for conditions that say the same thing twice.
//!
//! The planner takes a relation's conditions as independent, and multiplies their shares of the
//! rows. No hook runs between its sharing out the conditions and its estimate, so the estimate is
//! corrected afterwards, before any join relies on it.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, JoinType, RestrictInfo};

use super::expr::Expr;
use super::list;
use super::relation::Relation;

impl<'p> Relation<'p> {
    /// The conditions that the scan of this relation tests by itself.
    pub fn restrictions(self) -> Vec<Expr<'p>> {
        // SAFETY: the list holds restrictions.
        unsafe { clauses((*self.rel).baserestrictinfo) }
    }

    /// The conditions that read other relations too, except for equalities.
    pub fn join_conditions(self) -> Vec<Expr<'p>> {
        // SAFETY: the list holds restrictions.
        unsafe { clauses((*self.rel).joininfo) }
    }

    /// Estimates the rows of a single table again, as if `ignored` were not among its restrictions.
    pub fn estimate_without(self, ignored: &[Expr<'p>]) {
        // SAFETY: the lists hold what their names say. The restrictions are put back at the end,
        // and an error ends the planner's run.
        unsafe {
            // A foreign table's wrapper, or an extension that scans the table, has its own estimate.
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
            // A parallel path counts only one worker's part of the rows.
            for path in list::pointers::<pg_sys::Path>((*rel).partial_pathlist) {
                (*path).rows = pg_sys::clamp_row_est((*path).rows * (*rel).rows / old_rows);
            }
        }
    }

    /// Has joins estimated as if every row passed the join conditions `ignored`.
    pub fn estimate_joins_without(self, ignored: &[Expr<'p>]) {
        // SAFETY: the list holds restrictions, and these two fields are the planner's cache.
        unsafe {
            for info in list::pointers::<RestrictInfo>((*self.rel).joininfo) {
                if ignored.contains(&Expr::new((*info).clause)) {
                    ((*info).norm_selec, (*info).outer_selec) = (1.0, 1.0);
                }
            }
        }
    }

    /// Keeps the relation's scans, and the members that are yet to be built, from testing rows against
    /// `needless`. The paths that search an index by one of those conditions go on doing so.
    pub fn stop_testing(self, needless: &[Expr<'p>]) {
        if needless.is_empty() {
            return;
        }
        // SAFETY: the lists hold what their names say, and are replaced by new ones.
        unsafe {
            (*self.rel).baserestrictinfo = without((*self.rel).baserestrictinfo, needless);
            for index in list::pointers::<pg_sys::IndexOptInfo>((*self.rel).indexlist) {
                (*index).indrestrictinfo = without((*index).indrestrictinfo, needless);
            }
        }
    }

    /// Carries the corrected estimates of the members up to their parent.
    pub(super) fn add_up_members(self) {
        // SAFETY: the links and the members live for `'p`. An empty member has no rows.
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

/// Compares by address, as an equal condition that the user wrote has to stay.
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
