//! Keeps the ranges that `rewrite` added from spoiling a scan's row estimate or slowing its filter.

use super::filter;
use crate::pg::sys::planner::{Expr, Purpose, Relation, Shape};

pub fn review(relation: Relation) {
    let restrictions = relation.restrictions();
    let joins = relation.join_conditions();
    relation.estimate_joins_without(&with_a_range(relation, &joins));
    if !relation.is_single_table() {
        return;
    }

    // With a guard, `id <= $1` would look like a range with two ends, which the planner takes to
    // hold far fewer rows.
    let guards = restrictions.iter().copied().filter(|&term| is_guard(term));
    relation.estimate_without(&[with_a_range(relation, &restrictions), guards.collect()].concat());

    let is_for_search_only = |term: &Expr| {
        let mut purposes = term.simple_conditions().into_iter().filter_map(purpose_of);
        purposes.any(|purpose| purpose.is_for_search_only)
    };
    relation.stop_testing(&restrictions.into_iter().filter(is_for_search_only).collect::<Vec<_>>());
}

/// Those of `terms` whose range of the key is among them too. The key has the better statistics, so
/// it is the range that counts. Not every condition has one: the planner derives some of its own.
fn with_a_range<'p>(relation: Relation<'p>, terms: &[Expr<'p>]) -> Vec<Expr<'p>> {
    let pairs = terms.iter().zip(filter::key_conditions(relation, terms));
    pairs
        .filter_map(|(&term, on_key)| {
            let parts = relation.normalize(&[on_key?.expr]);
            parts.iter().any(|&part| !is_guard(part) && terms.contains(&part)).then_some(term)
        })
        .collect()
}

fn is_guard(condition: Expr) -> bool {
    purpose_of(condition).is_some_and(|purpose| purpose.is_guard)
}

fn purpose_of(condition: Expr) -> Option<Purpose> {
    let Shape::CompareKey(_, purpose) = condition.shape() else { return None };
    Some(purpose)
}
