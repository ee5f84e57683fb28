//! Reads and replaces the conditions on a relation, before the planner distributes them to the scans.
//!
//! A *filter* is a list of conditions that must all hold: of `WHERE`, of a join, or of row-level
//! security. In all of them, null and false mean the same.

use std::collections::HashSet;

use pgrx::is_a;
use pgrx::pg_sys::{self, NodeTag, RestrictInfo};

use super::expr::Expr;
use super::list;
use super::relation::Relation;

/// Given a filter, returns another to put in its place, or `None` to leave it.
type ReplaceFilter<'a, 'p> = &'a mut dyn FnMut(&[Expr<'p>]) -> Option<Vec<Expr<'p>>>;

impl<'p> Relation<'p> {
    /// The conditions of every filter that may concern the relation.
    pub fn conditions(self) -> Vec<Expr<'p>> {
        let mut conditions = Vec::new();
        self.replace_filters(&mut |terms| {
            conditions.extend(terms);
            None
        });
        conditions
    }

    pub fn replace_filters(self, replace: ReplaceFilter<'_, 'p>) {
        // SAFETY: the planner works on its own copy of the query, and has turned the filters into lists.
        unsafe {
            if self.is_union() {
                return self.replace_in_restrictions(replace);
            }
            self.replace_in_joins((*(*self.root).parse).jointree.cast(), replace);
            for policy in list::cells((*self.range_table_entry()).securityQuals) {
                self.replace_in_list(&raw mut policy.ptr_value, replace);
            }
        }
    }

    /// Folds and flattens `terms`, as the planner has already done with the conditions in a filter.
    pub fn normalize(self, terms: &[Expr<'p>]) -> Vec<Expr<'p>> {
        // SAFETY: the argument is a folded expression, and the result is a list of conditions.
        unsafe {
            let flat = pg_sys::canonicalize_qual(self.fold(Expr::and(terms)).0.cast(), false);
            Expr::each(pg_sys::make_ands_implicit(flat))
        }
    }

    /// # Safety
    /// `node` must be null, or part of the query's join tree.
    unsafe fn replace_in_joins(self, node: *mut pg_sys::Node, replace: ReplaceFilter<'_, 'p>) {
        // SAFETY: each cast follows the node's tag.
        unsafe {
            pg_sys::check_stack_depth();
            let (filter, inputs) = if is_a(node, NodeTag::T_FromExpr) {
                let from = node.cast::<pg_sys::FromExpr>();
                (&raw mut (*from).quals, list::pointers((*from).fromlist))
            } else if is_a(node, NodeTag::T_JoinExpr) {
                let join = node.cast::<pg_sys::JoinExpr>();
                (&raw mut (*join).quals, vec![(*join).larg, (*join).rarg])
            } else {
                return;
            };
            self.replace_in_list(filter, replace);
            for input in inputs {
                self.replace_in_joins(input, replace);
            }
        }
    }

    /// # Safety
    /// `place` must hold a list of conditions.
    unsafe fn replace_in_list<T>(self, place: *mut *mut T, replace: ReplaceFilter<'_, 'p>) {
        // SAFETY: as the caller promises.
        unsafe {
            let old = Expr::each((*place).cast());
            let Some(terms) = replace(&old) else { return };
            // Normalize only the new terms: normalizing copies a term, and this runs for each joined table.
            let old: HashSet<_> = old.into_iter().map(|term| term.0).collect();
            let normal = terms.into_iter().flat_map(|term| {
                if old.contains(&term.0) { vec![term] } else { self.normalize(&[term]) }
            });
            *place = Expr::list(&normal.collect::<Vec<_>>()).cast();
        }
    }

    /// Replaces the conditions of a `UNION ALL`. Our hooks meet a union later than a table, when the planner
    /// has already moved its conditions from the query to `baserestrictinfo`, from which its branches copy.
    ///
    /// # Safety
    /// The relation must be a union.
    unsafe fn replace_in_restrictions(self, replace: ReplaceFilter<'_, 'p>) {
        // SAFETY: the list holds restrictions, and is replaced by a new one.
        unsafe {
            let infos = list::pointers::<RestrictInfo>((*self.rel).baserestrictinfo).into_iter();
            let replaced = infos.flat_map(|info| {
                let Some(terms) = replace(&Expr::each(pg_sys::make_ands_implicit((*info).clause)))
                else {
                    return vec![info];
                };
                // Each term gets its own `RestrictInfo`, so that a range can be dropped without the rest.
                self.normalize(&terms).into_iter().map(|term| with_clause(info, term)).collect()
            });
            (*self.rel).baserestrictinfo = list::of(replaced);
        }
    }

    /// Adds the conditions that `implied_by` derives from each restriction, for the executor to prune by.
    /// Call this after the partitions have been planned, so that they do not copy the new conditions.
    pub fn prune_also_by(self, implied_by: impl Fn(Expr<'p>) -> Vec<Expr<'p>>) {
        if !self.has_members() || !self.has_only_plain_scans() {
            return;
        }
        // SAFETY: the list holds restrictions, and is replaced by a new one.
        unsafe {
            let mut all = list::pointers::<RestrictInfo>((*self.rel).baserestrictinfo);
            for info in all.clone() {
                let implied = implied_by(Expr::new((*info).clause));
                all.extend(implied.into_iter().map(|clause| with_clause(info, clause)));
            }
            (*self.rel).baserestrictinfo = list::of(all);
        }
    }
}

/// A copy of `info` that tests `clause` instead. The original stays unchanged, as others may point to it.
///
/// # Safety
/// `info` must be a restriction, and `clause` must read no other relations than it does.
unsafe fn with_clause(info: *mut RestrictInfo, clause: Expr) -> *mut RestrictInfo {
    // SAFETY: as the caller promises.
    unsafe {
        let copy = pg_sys::copyObjectImpl(info.cast()).cast::<RestrictInfo>();
        ((*copy).clause, (*copy).orclause) = (clause.0.cast(), std::ptr::null_mut());
        copy
    }
}
