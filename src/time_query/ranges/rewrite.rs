//! Puts conditions on the key into a relation's filters.
//!
//! A condition on the time is replaced by its range of the key, so that no row has to be decoded. The
//! condition stays beside the range if the range is wider, or if the planner can use the condition itself.

use super::filter;
use crate::time_query::decoded_time::DecodedTime;
use crate::time_query::sys::{Comparison, Expr, Purpose, Relation, Shape};

pub fn filters(relation: Relation) {
    let conditions = relation.conditions();
    // Cache whether an index, partition key or check uses each time, as finding out reads the catalog.
    let mut known = Vec::new();
    let mut organises = |time| match known.iter().find(|(other, _)| *other == time) {
        Some(&(_, answer)) => answer,
        None => {
            let answer = DecodedTime::organises(time, relation);
            known.push((time, answer));
            answer
        }
    };
    relation.replace_filters(&mut |terms| {
        let (mut new_terms, mut has_changed) = (Vec::new(), false);
        for (&term, on_key) in terms.iter().zip(filter::key_conditions(relation, terms)) {
            let Some(on_key) = on_key else {
                new_terms.push(term);
                continue;
            };
            let stays = !on_key.is_exact
                || on_key.times.iter().any(|&time| organises(time))
                || passes_on_a_value(term, &conditions);
            if !stays {
                new_terms.push(on_key.expr);
                has_changed = true;
                continue;
            }
            // Add the range only if `term` is safe to run twice: the range copies its non-time parts.
            if term.is_repeatable() {
                // Skip a range that an outer query has already pushed down along with the condition.
                let mut added = relation.normalize(&[on_key.expr.beside_original()]);
                added.retain(|new| !terms.contains(new));
                has_changed |= !added.is_empty();
                new_terms.extend(added);
            }
            new_terms.push(term);
        }
        has_changed.then_some(new_terms)
    });
    if relation.may_have_partitions() {
        protect_default_partitions(relation);
    }
}

/// Whether the equality `term` must stay because the planner can pass its value on to a join: from `time =
/// $1` and `time = other.at`, it concludes that `other.at = $1`.
fn passes_on_a_value<'p>(term: Expr<'p>, conditions: &[Expr<'p>]) -> bool {
    let sides_of = |condition: Expr<'p>| match condition.shape() {
        Shape::CompareTimes(left, Comparison::Equal, right) => Some([left, right]),
        _ => None,
    };
    sides_of(term).is_some_and(|own| {
        conditions.iter().filter_map(|&other| sides_of(other)).any(|sides| {
            sides.iter().all(|side| side.reads_columns())
                && sides.iter().any(|side| own.contains(side))
        })
    })
}

/// Given `id IS NOT NULL AND (id < 1 OR id > 9)`, PostgreSQL 14.23, 16.14 and 17.10 wrongly prune a default
/// partition. Our ranges can form such an `OR`, here or in an outer query, and `max(id)` adds the null test.
/// So on a column with one of our ranges, the null test becomes the equivalent `id >= <least bigint>`.
fn protect_default_partitions(relation: Relation) {
    let comparisons = relation.conditions().into_iter().flat_map(Expr::key_comparisons);
    let keys: Vec<_> = comparisons.filter_map(|(key, _)| column_of(relation, key)).collect();
    if !keys.is_empty() {
        relation.replace_filters(&mut |terms| without_null_tests(relation, terms, &keys));
    }
}

/// Replaces each `IS NOT NULL` on one of the columns `keys` by a comparison. `None` if there is no such test.
fn without_null_tests<'p>(
    relation: Relation<'p>,
    terms: &[Expr<'p>],
    keys: &[usize],
) -> Option<Vec<Expr<'p>>> {
    let replacement = |term: Expr<'p>| match term.shape() {
        Shape::And(terms) => Some(Expr::and(&without_null_tests(relation, &terms, keys)?)),
        Shape::Or(arms) => Some(Expr::or(&without_null_tests(relation, &arms, keys)?)),
        Shape::IsNotNull(key) if keys.contains(&column_of(relation, key)?) => {
            Some(key.compare_key(Comparison::AtLeast, Expr::bigint(i64::MIN), Purpose::default()))
        }
        _ => None,
    };
    let new: Vec<_> = terms.iter().map(|&term| replacement(term)).collect();
    let has_changed = new.iter().any(Option::is_some);
    has_changed.then(|| new.into_iter().zip(terms).map(|(new, &old)| new.unwrap_or(old)).collect())
}

fn column_of<'p>(relation: Relation<'p>, expr: Expr<'p>) -> Option<usize> {
    let Shape::Column { number } = expr.shape() else { return None };
    relation.is_read_by(expr).then_some(number)
}
