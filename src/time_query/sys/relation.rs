//! A table or a `UNION ALL` in a query that is being planned.

use std::marker::PhantomData;

use pgrx::pg_sys::{self, RTEKind, RelOptKind};

use super::expr::Expr;
use super::list;

/// A relation's *members* are its partitions, its inheritance children or its `UNION ALL` branches.
#[derive(Clone, Copy)]
pub struct Relation<'p> {
    pub(super) root: *mut pg_sys::PlannerInfo,
    pub(super) rel: *mut pg_sys::RelOptInfo,
    run: PhantomData<&'p pg_sys::PlannerInfo>,
}

impl<'p> Relation<'p> {
    /// # Safety
    /// `rel` must be a relation of `root` that is no join, and both must live for `'p`.
    pub(super) unsafe fn new(root: *mut pg_sys::PlannerInfo, rel: *mut pg_sys::RelOptInfo) -> Self {
        Self { root, rel, run: PhantomData }
    }

    /// Another relation of the same query, if the planner has built it.
    pub(super) fn numbered(self, number: pg_sys::Index) -> Option<Self> {
        // SAFETY: the callers take the number from the planner, whose array has room for it.
        let rel = unsafe { *(*self.root).simple_rel_array.add(number as usize) };
        (!rel.is_null()).then_some(Self { rel, ..self })
    }

    pub(super) fn number(self) -> pg_sys::Index {
        // SAFETY: `rel` lives for `'p`.
        unsafe { (*self.rel).relid }
    }

    pub(super) fn range_table_entry(self) -> *mut pg_sys::RangeTblEntry {
        // SAFETY: the array has an entry for every relation.
        unsafe { *(*self.root).simple_rte_array.add(self.number() as usize) }
    }

    /// The *link* of a member: the `AppendRelInfo` that maps its parent's columns to its own.
    pub(super) fn link(self) -> Option<*mut pg_sys::AppendRelInfo> {
        // SAFETY: a member's link is in the planner's array before the member is built.
        unsafe {
            ((*self.rel).reloptkind == RelOptKind::RELOPT_OTHER_MEMBER_REL)
                .then(|| *(*self.root).append_rel_array.add(self.number() as usize))
        }
    }

    pub fn parent(self) -> Option<Self> {
        // SAFETY: a link lives for `'p`.
        self.numbered(unsafe { (*self.link()?).parent_relid })
    }

    pub(super) fn links_from(self, parent: pg_sys::Index) -> Vec<*mut pg_sys::AppendRelInfo> {
        // SAFETY: `append_rel_list` is a list of `AppendRelInfo`s.
        unsafe {
            let mut links = list::pointers::<pg_sys::AppendRelInfo>((*self.root).append_rel_list);
            links.retain(|&link| (*link).parent_relid == parent);
            links
        }
    }

    pub(super) fn is_first_table_of(self, parent: Self) -> bool {
        // SAFETY: `append_rel_list` holds `AppendRelInfo`s, and the array has an entry for every relation.
        unsafe {
            let links = list::cells((*self.root).append_rel_list).iter();
            let links = links.map(|cell| &*cell.ptr_value.cast::<pg_sys::AppendRelInfo>());
            let mut members = links.filter(|link| link.parent_relid == parent.number());
            let first = members.find(|link| {
                let entry = *(*self.root).simple_rte_array.add(link.child_relid as usize);
                (*entry).rtekind == RTEKind::RTE_RELATION
            });
            first.is_some_and(|link| link.child_relid == self.number())
        }
    }

    /// How many relations the query has so far. This includes all unpruned partitions of a table as soon as
    /// the first is built, because the planner makes room for them together.
    pub fn relations_in_query(self) -> usize {
        // SAFETY: `root` lives for `'p`. Relations are numbered from 1.
        unsafe { (*self.root).simple_rel_array_size as usize - 1 }
    }

    pub(super) fn has_members(self) -> bool {
        // SAFETY: the entry lives for `'p`.
        unsafe { (*self.range_table_entry()).inh }
    }

    pub fn is_union(self) -> bool {
        // SAFETY: `rel` lives for `'p`.
        self.has_members() && unsafe { (*self.rel).rtekind == RTEKind::RTE_SUBQUERY }
    }

    /// Whether it is one table, local or foreign, with no members to scan in its place.
    pub fn is_single_table(self) -> bool {
        // SAFETY: `rel` lives for `'p`.
        !self.has_members() && unsafe { (*self.rel).rtekind == RTEKind::RTE_RELATION }
    }

    /// Whether the planner has proved that it yields no row.
    pub(super) fn is_empty(self) -> bool {
        // SAFETY: `rel` lives for `'p`.
        unsafe { pg_sys::is_dummy_rel(self.rel) }
    }

    pub fn may_have_partitions(self) -> bool {
        // SAFETY: `rel` lives for `'p`.
        self.is_union() || unsafe { !(*self.rel).part_scheme.is_null() }
    }

    pub fn is_read_by(self, expr: Expr<'p>) -> bool {
        // SAFETY: `expr` belongs to the query of `root`.
        unsafe {
            pg_sys::bms_is_member(self.number() as i32, pg_sys::pull_varnos(self.root, expr.0))
        }
    }

    /// Whether `expr` reads this relation's columns and no other's.
    pub fn is_alone_in(self, expr: Expr<'p>) -> bool {
        // SAFETY: `expr` belongs to the query of `root`.
        unsafe { pg_sys::bms_equal((*self.rel).relids, pg_sys::pull_varnos(self.root, expr.0)) }
    }

    /// `expr` with its constant parts worked out.
    pub fn fold(self, expr: Expr<'p>) -> Expr<'p> {
        // SAFETY: `expr` belongs to the query of `root`, and is copied.
        unsafe { Expr::new(pg_sys::eval_const_expressions(self.root, expr.0)) }
    }

    /// What each branch of a `UNION ALL` gives for its columns. A table has no branches.
    pub fn branches(self) -> Vec<Vec<Expr<'p>>> {
        if !self.is_union() {
            return Vec::new();
        }
        let links = self.links_from(self.number()).into_iter();
        // SAFETY: a union's links have an expression for every column.
        links.map(|link| unsafe { Expr::each((*link).translated_vars) }).collect()
    }

    pub fn union_column(self, number: usize) -> Expr<'p> {
        let (first, none) = (self.branches()[0][number - 1], pg_sys::InvalidOid);
        // SAFETY: the column exists, and has its branches' type.
        unsafe {
            let kind = pg_sys::exprType(first.0);
            Expr::new(pg_sys::makeVar(self.number() as _, number as i16, kind, -1, none, 0))
        }
    }
}
