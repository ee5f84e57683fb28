//! Turns conditions on an ID's time into conditions on the ID, which indexes, partitions and
//! statistics know about.
//!
//! A condition is replaced, not added to, so that it counts once in row estimates. Its replacement
//! is true for exactly the same IDs, but may be null where it was false, or the reverse.

mod bounds;
mod decoded_time;
mod filter;
mod key_range;

use key_range::KeyRange;
use pgrx::Internal;
use pgrx::prelude::*;

use super::sys::planner::{self, Comparison, Expr, Relation, Shape};

pub fn install() {
    planner::install_hook(rewrite);
}

/// The decoders' support function. It returns a null pointer, which leaves the call as it is.
#[pg_extern(sql = false)]
fn time_support(request: Internal) -> i64 {
    if super::settings::TIME_QUERIES.get() {
        planner::mark_query(request);
    }
    0
}

fn rewrite(relation: Relation) {
    filter::apply(relation, &|terms| {
        let ranges: Vec<_> = terms.iter().map(|&term| KeyRange::of(relation, term)).collect();
        ranges
            .iter()
            .map(|range| Some(range.as_ref()?.condition(ranges.iter().flatten())))
            .collect()
    });
    if relation.may_have_partitions() {
        filter::apply(relation, &|terms| {
            terms.iter().map(|&term| not_null_as_range(relation, term)).collect()
        });
    }
}

/// Given `id IS NOT NULL AND (id < 1 OR id > 9)`, PostgreSQL 14.23, 16.14 and 17.10 wrongly prune
/// a default partition. We make such conditions, here or in an outer query that hands them down,
/// and `max(id)` adds the null test by itself. Spelled as a range, it does no harm.
fn not_null_as_range<'p>(relation: Relation<'p>, term: Expr<'p>) -> Option<Expr<'p>> {
    let Shape::IsNotNull(key) = term.shape() else { return None };
    (matches!(key.shape(), Shape::Column { .. }) && key.is_bigint() && relation.is_read_by(key))
        .then(|| key.compare_bigints(Comparison::AtLeast, Expr::bigint(i64::MIN)))
}
