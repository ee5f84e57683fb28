//! Recognises the time of an ID column in a query.

use super::sys::{Entry, Expr, Function, Relation, Shape};
use crate::id::decode::{decode_wrapper, time_wrapper};

/// The place of `created_at` in the result of `snowflake_decode`.
pub const CREATED_AT: usize = 1;

/// `snowflake_time(key, layout)` or `(snowflake_decode(key, layout)).created_at`.
#[derive(Clone, Copy, PartialEq)]
pub struct DecodedTime<'p> {
    pub decoder: Function,
    pub key: Expr<'p>,
    pub layout: Expr<'p>,
    pub column: usize,
}

/// If `expr` is the time of an ID column, that column's number. Sorting by the column also sorts by `expr`.
pub fn rises_with<'p>(relation: Relation<'p>, expr: Expr<'p>) -> Option<usize> {
    let time = DecodedTime::of(relation, expr)?;
    time.layout.is_same_for_all_rows().then_some(time.column)
}

impl<'p> DecodedTime<'p> {
    pub fn of(relation: Relation<'p>, expr: Expr<'p>) -> Option<Self> {
        match expr.shape() {
            Shape::Column { number } if relation.is_read_by(expr) => {
                Self::of_union(relation, number)
            }
            _ => Self::spelled_out(expr).filter(|time| relation.is_read_by(time.key)),
        }
    }

    /// Whether an index, a partition key or a check of the relation or its partitions may contain this time.
    /// If so, conditions on the time must stay as written, or the planner could not use that object.
    pub fn organises(self, relation: Relation<'p>) -> bool {
        let mut keys = relation.key_expressions().into_iter().filter_map(Self::spelled_out);
        keys.any(|key| key.column == self.column) || relation.is_organised_by(self.decoder)
    }

    fn spelled_out(expr: Expr<'p>) -> Option<Self> {
        let (call, entry): (_, Entry) = match expr.shape() {
            Shape::Field { row, number: CREATED_AT } => (row.shape(), decode_wrapper),
            other => (other, time_wrapper),
        };
        let Shape::Call(decoder, arguments) = call else { return None };
        let [key, layout] = arguments[..] else { return None };
        let Shape::Column { number: column } = key.shape() else { return None };
        let is_ours = decoder.has_support() && decoder.runs(entry);
        is_ours.then_some(Self { decoder, key, layout, column })
    }

    /// Recognises column `number` of a `UNION ALL` as the time of another of its columns. Every branch must
    /// decode that column in the same layout, as in `SELECT id, snowflake_time(id) FROM ...`.
    fn of_union(relation: Relation<'p>, number: usize) -> Option<Self> {
        let branches = relation.branches();
        let times = branches.iter().map(|columns| Self::spelled_out(columns[number - 1]));
        let times: Vec<_> = times.collect::<Option<_>>()?;
        let first = *times.first().filter(|first| !first.layout.reads_columns())?;
        let column = (1..=branches[0].len()).find(|column| {
            branches.iter().zip(&times).all(|(columns, time)| {
                Self { key: columns[column - 1], column: time.column, ..first } == *time
            })
        })?;
        Some(Self { key: relation.union_column(column), column, ..first })
    }
}
