//! Keeps the ranges that `rewrite` added from spoiling a scan's row estimate or slowing its filter.

use super::{budget, conditions};
use crate::time_query::sys::{Expr, Relation, Shape};

pub fn review(relation: Relation) {
    let joins = relation.join_conditions();
    relation.estimate_joins_without(&with_a_range(relation, &joins));
    if !relation.is_single_table() {
        return budget::restore_costly_ranges(relation);
    }

    // Leave out of the estimate the bounds, such as `id >= 0`, that we added only to exclude invalid IDs.
    // They make `id <= $1` look like a range with two ends, which the planner takes to hold far fewer rows.
    let restrictions = relation.restrictions();
    let outer_bounds = restrictions.iter().copied().filter(|&term| is_outer_bound(term));
    relation.estimate_without(
        &[with_a_range(relation, &restrictions), outer_bounds.collect()].concat(),
    );
    budget::drop_costly_ranges(relation);
}

/// The conditions on a time whose range of the key is also in `terms`. Estimates should count only the range,
/// as the key has better statistics. A condition that the planner has derived itself may have no range. This
/// runs for every partition, so it matches conditions to ranges by their key, and builds no range again.
fn with_a_range<'p>(relation: Relation<'p>, terms: &[Expr<'p>]) -> Vec<Expr<'p>> {
    let keys_of_terms: Vec<_> = terms.iter().map(|&term| keys_beside_originals(term)).collect();
    let keys = distinct(keys_of_terms.iter().flatten().copied());
    let has_a_range = |term: Expr<'p>, own_keys: &[Expr<'p>]| {
        let conditions = term.simple_conditions().into_iter();
        let mut tests = conditions.filter_map(|part| conditions::time_test(relation, part));
        let is_elsewhere = |key: &Expr<'p>| keys.contains(key) && !own_keys.contains(key);
        keys.iter().any(is_elsewhere) && tests.any(|test| is_elsewhere(&test.time.key))
    };
    let pairs = terms.iter().zip(&keys_of_terms);
    pairs.filter_map(|(&term, own_keys)| has_a_range(term, own_keys).then_some(term)).collect()
}

/// The keys on which `term` puts a range whose original condition is still in the query.
fn keys_beside_originals(term: Expr) -> Vec<Expr> {
    let repeats =
        term.key_comparisons().filter(|(_, why)| why.is_beside_original && !why.is_outer_bound);
    distinct(repeats.map(|(key, _)| key))
}

fn distinct<'p>(keys: impl Iterator<Item = Expr<'p>>) -> Vec<Expr<'p>> {
    let mut found = Vec::new();
    for key in keys {
        if !found.contains(&key) {
            found.push(key);
        }
    }
    found
}

fn is_outer_bound(condition: Expr) -> bool {
    matches!(condition.shape(), Shape::CompareKey(_, purpose) if purpose.is_outer_bound)
}
