//! Limits the planning time spent on *costly ranges*: those for conditions like `created_at::date = $1`.
//!
//! Their ends depend on the session's time zone, so the planner cannot prune by them. It would copy each end
//! to every partition, and evaluate it there several times for its estimates, which costs many times what the
//! condition itself does. Past a budget, the partitions therefore do not get the ranges. The executor still
//! prunes by them, as it takes its conditions from the partitioned table.

use super::filter;
use crate::time_query::sys::{Expr, Relation};

/// An `OR` with more arms than this gets no costly ranges at all.
pub const MOST_ARMS: usize = 250;
/// The two ends of a single period are always allowed, however many partitions there are.
const FREE_ENDS: usize = 2;
/// The limit on the number of costly ranges' ends times the number of relations in the query. Planning takes
/// a few kilobytes for each end in each relation.
const MOST_ENDS: usize = 1000;

/// Removes the costly ranges from `parent` and its ancestors if copying them would exceed `MOST_ENDS`.
pub fn withhold_costly_ranges(parent: Relation) {
    let ends: usize = parent.restrictions().into_iter().map(costly_ends).sum();
    if ends > FREE_ENDS && ends * parent.relations_in_query() > MOST_ENDS {
        std::iter::successors(Some(parent), |member| member.parent()).for_each(drop_costly_ranges);
    }
}

/// Puts the withheld ranges back on a partitioned table or a `UNION ALL`, for the executor to prune by.
pub fn restore_costly_ranges(relation: Relation) {
    // Only the outermost partitioned table needs its ranges back, because the executor prunes every level
    // of partitions by that table's conditions.
    let is_top = relation.may_have_partitions() && relation.parent().is_none_or(Relation::is_union);
    if is_top && !relation.restrictions().into_iter().any(is_costly) {
        relation.prune_also_by(|term| {
            let on_key = filter::key_conditions(relation, &[term]).pop().flatten();
            let mut ranges = on_key.map_or(Vec::new(), |range| relation.normalize(&[range.expr]));
            ranges.retain(|&range| is_costly(range));
            ranges
        });
    }
}

/// The query's result stays the same, as the conditions that the ranges were made from are still tested.
pub fn drop_costly_ranges(relation: Relation) {
    let costly = relation.restrictions().into_iter().filter(|&term| is_costly(term));
    relation.stop_testing(&costly.collect::<Vec<_>>());
}

fn is_costly(term: Expr) -> bool {
    costly_ends(term) > 0
}

fn costly_ends(term: Expr) -> usize {
    term.key_comparisons().filter(|(_, purpose)| purpose.is_for_search_only).count()
}
