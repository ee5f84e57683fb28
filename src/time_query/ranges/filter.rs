//! Finds the condition on the key that goes with each condition of a filter.
//!
//! Only conditions under `AND` and `OR` are replaced. There, null and false both reject a row, and a part
//! that matches more rows never makes the whole match fewer. The planner has already pushed `NOT` down.

use super::key_range::RangeFit;
use super::{budget, conditions};
use crate::time_query::decoded_time::DecodedTime;
use crate::time_query::sys::{Expr, Relation, Shape};

/// A copy of a condition in which each test of an ID's time is replaced by a range of the key.
pub struct KeyCondition<'p> {
    pub expr: Expr<'p>,
    /// Whether it is true for the same IDs as the original. Otherwise it may be true for more.
    pub is_exact: bool,
    pub times: Vec<DecodedTime<'p>>,
}

/// For each of `terms`, which must all hold, its condition on the key if it has one.
pub fn key_conditions<'p>(
    relation: Relation<'p>,
    terms: &[Expr<'p>],
) -> Vec<Option<KeyCondition<'p>>> {
    in_conjunction(relation, terms, true)
}

fn in_conjunction<'p>(
    relation: Relation<'p>,
    terms: &[Expr<'p>],
    allows_costly: bool,
) -> Vec<Option<KeyCondition<'p>>> {
    let range_of = |&term| {
        let test = conditions::time_test(relation, term);
        test.filter(|test| allows_costly || test.fit != RangeFit::WideAndCostly)?
            .key_range(relation)
    };
    let ranges: Vec<_> = terms.iter().map(range_of).collect();
    let alongside: Vec<_> = ranges.iter().flatten().collect();
    let conditions = ranges.iter().zip(terms).map(|(range, &term)| match range {
        Some(range) => Some(KeyCondition {
            expr: range.condition(&alongside),
            is_exact: range.fit == RangeFit::Exact,
            times: vec![range.time],
        }),
        None => within(relation, term, allows_costly),
    });
    conditions.collect()
}

fn within<'p>(
    relation: Relation<'p>,
    term: Expr<'p>,
    allows_costly: bool,
) -> Option<KeyCondition<'p>> {
    // Allow no costly ranges (see `budget`) in a join condition, as it is evaluated for every pair of rows.
    let allows_costly = || allows_costly && relation.is_alone_in(term);
    match term.shape() {
        Shape::And(terms) => {
            combine(&terms, in_conjunction(relation, &terms, allows_costly()), Expr::and)
        }
        Shape::Or(arms) => {
            let allows_costly = arms.len() <= budget::MOST_ARMS && allows_costly();
            let new = arms.iter().flat_map(|&arm| in_conjunction(relation, &[arm], allows_costly));
            combine(&arms, new.collect(), Expr::or)
        }
        _ => None,
    }
}

fn combine<'p>(
    old: &[Expr<'p>],
    new: Vec<Option<KeyCondition<'p>>>,
    join: fn(&[Expr<'p>]) -> Expr<'p>,
) -> Option<KeyCondition<'p>> {
    let changed = || new.iter().flatten();
    changed().next()?;
    let parts = new.iter().zip(old).map(|(new, &old)| new.as_ref().map_or(old, |new| new.expr));
    Some(KeyCondition {
        expr: join(&parts.collect::<Vec<_>>()),
        is_exact: changed().all(|part| part.is_exact),
        times: changed().flat_map(|part| part.times.clone()).collect(),
    })
}
