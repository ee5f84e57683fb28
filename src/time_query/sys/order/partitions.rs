//! Gives rows in time order by reading one partition after another, if the table is partitioned by the key.
//! By itself the planner would merge the partitions, which has to start a scan in every one.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, CostSelector, Path, ScanDirection, UpperRelationKind};

use super::sort_keys::{DIRECTIONS, RisesWith, SortColumn, TimeOrder};
use crate::time_query::sys::expr::Expr;
use crate::time_query::sys::list;
use crate::time_query::sys::relation::Relation;

const CRITERIA: [CostSelector::Type; 2] = [CostSelector::STARTUP_COST, CostSelector::TOTAL_COST];

impl<'p> Relation<'p> {
    pub fn add_partitions_in_order(self, rises_with: RisesWith) {
        for order in self.partition_orders(rises_with) {
            for criterion in CRITERIA {
                if let Some(path) = self.concatenate(order.keys, criterion, rises_with) {
                    // SAFETY: the path is this relation's, and nothing points to the paths it may evict.
                    unsafe { pg_sys::add_path(self.rel, path) };
                }
            }
        }
    }

    /// Offers the ordered append again, as a path for the `ORDER BY`. If a query reads only one partitioned
    /// table, the planner rebuilds that table's paths with no hook, which loses the append offered earlier.
    ///
    /// # Safety
    /// `sorted` must be the planner's relation for sorting the rows of this one.
    pub unsafe fn offer_partitions_as_sorted(
        self,
        sorted: *mut pg_sys::RelOptInfo,
        rises_with: RisesWith,
    ) {
        // SAFETY: the path gets the target that the planner gives the other paths of `sorted`.
        unsafe {
            let root = self.root;
            if (*root).sort_pathkeys.is_null() || (*(*root).parse).hasTargetSRFs {
                return;
            }
            // Look at the paths of `sorted`, as this relation's own may have been freed by now.
            if !self.is_partitioned() || !self.is_scanned_plainly_by(sorted) {
                return;
            }
            let target = (*root).upper_targets[UpperRelationKind::UPPERREL_ORDERED as usize];
            for criterion in CRITERIA {
                if let Some(path) = self.concatenate((*root).sort_pathkeys, criterion, rises_with) {
                    let path = pg_sys::apply_projection_to_path(root, sorted, path, target);
                    pg_sys::add_path(sorted, path);
                }
            }
        }
    }

    /// A path that reads one partition after another, if that gives the rows in `order`.
    fn concatenate(
        self,
        order: *mut pg_sys::List,
        criterion: CostSelector::Type,
        rises_with: RisesWith,
    ) -> Option<*mut Path> {
        let mut partitions = self.partitions();
        let nested = |partition: Self| {
            let may_open = partition.is_partitioned() && partition.has_only_plain_scans();
            may_open.then(|| partition.concatenate(order, criterion, rises_with))?
        };
        // With one partition left, pass `true`: the append is parallel safe only if its one child is.
        let (parts, is_parallel_safe) = if let [only] = partitions[..] {
            (vec![nested(only)?], true)
        } else {
            let kept = self.partition_orders(rises_with).into_iter().find(|kept| {
                // SAFETY: both lists hold path keys.
                unsafe { pg_sys::pathkeys_contained_in(order, kept.keys) }
            })?;
            if kept.direction == ScanDirection::BackwardScanDirection {
                partitions.reverse();
            }
            let path_of = |partition: Self| {
                nested(partition).unwrap_or_else(|| partition.best_path(order, criterion))
            };
            (partitions.into_iter().map(path_of).collect(), kept.is_parallel_safe)
        };
        let (parts, none) = (list::of(parts), null_mut());
        // SAFETY: the paths are those of this relation's members, and need no other relation.
        unsafe {
            let append = pg_sys::create_append_path(
                self.root,
                self.rel,
                parts,
                none,
                order,
                null_mut(),
                0,
                false,
                -1.0,
            );
            (*append).path.parallel_safe &= is_parallel_safe;
            Some(append.cast())
        }
    }

    /// The cheapest path in `order`, or else the cheapest of all, whose rows the append's plan will sort.
    fn best_path(self, order: *mut pg_sys::List, criterion: CostSelector::Type) -> *mut Path {
        // SAFETY: a partition's paths are complete before its parent's are made.
        unsafe {
            let paths = (*self.rel).pathlist;
            let path =
                pg_sys::get_cheapest_path_for_pathkeys(paths, order, null_mut(), criterion, false);
            if path.is_null() { (*self.rel).cheapest_total_path } else { path }
        }
    }

    /// Checks every field, because an extension that scans a partitioned table as a whole may clear any of
    /// them to keep the planner from rebuilding the table's paths from those of the partitions.
    fn is_partitioned(self) -> bool {
        // SAFETY: `rel` lives for `'p`.
        let rel = unsafe { &*self.rel };
        let has_bounds = !rel.part_scheme.is_null() && !rel.boundinfo.is_null();
        has_bounds && rel.nparts > 0 && !rel.part_rels.is_null()
    }

    /// The partitions that are left after pruning, in the order of their bounds.
    fn partitions(self) -> Vec<Self> {
        // SAFETY: the array has `nparts` elements, which are null for pruned partitions.
        unsafe {
            let rel = &*self.rel;
            // Return none for a table with lateral references, as its paths need another relation's row.
            if !self.is_partitioned() || !rel.lateral_relids.is_null() || self.is_empty() {
                return Vec::new();
            }
            let all = std::slice::from_raw_parts(rel.part_rels, rel.nparts as usize).iter();
            let built = all.filter(|part| !part.is_null()).map(|&part| Self::new(self.root, part));
            built.filter(|part| !part.is_empty()).collect()
        }
    }

    /// The orders by time that result from reading the partitions forwards or backwards.
    fn partition_orders(self, rises_with: RisesWith) -> Vec<TimeOrder> {
        if self.partitions().len() < 2 {
            return Vec::new();
        }
        let columns = self.partition_columns();
        let mut orders = Vec::new();
        for time in self.rising_times(rises_with) {
            for direction in DIRECTIONS {
                orders.extend(self.order_by_time(&columns, time, direction));
            }
        }
        orders
    }

    /// The partition key of a partitioned table. It has no columns if the partitions keep no
    /// order, as with hashing or a default partition.
    fn partition_columns(self) -> Vec<SortColumn<'p>> {
        // SAFETY: each array has an element for each column of the key.
        unsafe {
            let rel = &*self.rel;
            #[cfg(feature = "pg14")]
            let live = rel.nparts;
            #[cfg(not(feature = "pg14"))]
            let live = rel.live_parts;
            if !pg_sys::partitions_are_ordered(rel.boundinfo, live) {
                return Vec::new();
            }
            let scheme = &*rel.part_scheme;
            let column = |i: usize| SortColumn {
                expr: Expr::each(*rel.partexprs.add(i))[0],
                family: *scheme.partopfamily.add(i),
                input_type: *scheme.partopcintype.add(i),
                collation: *scheme.partcollation.add(i),
                is_descending: false,
                has_nulls_first: false,
            };
            (0..scheme.partnatts as usize).map(column).collect()
        }
    }
}
