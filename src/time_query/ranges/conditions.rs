//! Recognises the forms of condition on an ID's time that can be turned into a range of the key.

use super::bounds;
use super::calendar::CalendarValue;
use super::key_range::{End, RangeFit, TimeTest};
use crate::time_query::decoded_time::DecodedTime;
use crate::time_query::sys::{Comparison, Expr, Function, Relation, Shape, Type};

/// `None` if `condition` is not about an ID's time in `relation`, or is best left alone.
pub fn time_test<'p>(relation: Relation<'p>, condition: Expr<'p>) -> Option<TimeTest<'p>> {
    match condition.shape() {
        Shape::CompareTimes(left, comparison, right) => {
            let sides = [(left, comparison, right), (right, comparison.mirrored(), left)];
            sides.into_iter().find_map(|(time, comparison, operand)| {
                compared(relation, time, comparison, operand, RangeFit::Exact)
                    .or_else(|| on_the_calendar(relation, time, comparison, operand))
            })
        }
        Shape::CompareRows { left, comparison, right, ends_in_integer } => {
            let sides = [(&left, comparison, &right), (&right, comparison.mirrored(), &left)];
            sides.into_iter().find_map(|(row, comparison, operands)| {
                let page =
                    ends_in_integer.then(|| keyset_page(relation, row, comparison, operands));
                page.flatten().or_else(|| led_by_time(relation, row[0], comparison, operands[0]))
            })
        }
        // Only `tstzrange` is accepted, as another range type over `timestamptz` may have another order.
        Shape::Contains { range, element } if range.result_type() == Type::TSTZRANGE => {
            let time = searchable(relation, element, &[range])?;
            Some(TimeTest::new(time, RangeFit::Exact, End::BOTH, move |end| end.id_in(time, range)))
        }
        // `min` and `max` add `time IS NOT NULL`. Make it the range of all IDs, which an index can search.
        Shape::IsNotNull(time) => {
            Some(TimeTest::new(searchable(relation, time, &[])?, RangeFit::Exact, &[], |_| None))
        }
        _ => None,
    }
}

fn compared<'p>(
    relation: Relation<'p>,
    time: Expr<'p>,
    comparison: Comparison,
    operand: Expr<'p>,
    fit: RangeFit,
) -> Option<TimeTest<'p>> {
    // Leave a join on equal times alone: it can be a hash or merge join, which a join on a range cannot.
    if comparison == Comparison::Equal && operand.reads_columns() {
        return None;
    }
    let time = searchable(relation, time, &[operand])?;
    let bound = move |end: End| end.id_at(time, instant(time, operand)?, comparison.admits_equal());
    Some(TimeTest::new(time, fit, End::set_by(comparison), bound))
}

/// A date, a truncated time or a local time, compared with a value.
fn on_the_calendar<'p>(
    relation: Relation<'p>,
    expr: Expr<'p>,
    comparison: Comparison,
    operand: Expr<'p>,
) -> Option<TimeTest<'p>> {
    let value = CalendarValue::of(expr)?;
    let inputs = [value.arguments(), vec![operand]].concat();
    // Leave join conditions alone: the range's ends are slow to compute, and might be for every pair of rows.
    if inputs.iter().any(|input| input.reads_columns()) {
        return None;
    }
    let time = searchable(relation, value.source, &inputs)?;
    let bound = move |end: End| {
        let at = instant(time, operand)?;
        end.id_at(time, value.time_bound(time.decoder, end, comparison, operand, at)?, true)
    };
    Some(TimeTest::new(time, RangeFit::WideAndCostly, End::set_by(comparison), bound))
}

/// `(time, id) < (at, key)` holds for the IDs dated before `at`, and for those dated at it that are
/// below `key`. Together they are one range. The other comparisons work alike.
fn keyset_page<'p>(
    relation: Relation<'p>,
    row: &[Expr<'p>],
    comparison: Comparison,
    operands: &[Expr<'p>],
) -> Option<TimeTest<'p>> {
    let time = searchable(relation, row[0], operands)?;
    let is_its_key = matches!(row[1].shape(), Shape::Column { number } if number == time.column);
    if !is_its_key || !relation.is_read_by(row[1]) {
        return None;
    }
    let (at, key) = (operands[0], as_bigint(operands[1])?);
    // Ends are inclusive, so `< key` becomes `<= key - 1`. If that would overflow, `NULLIF` gives null, and
    // the range holds no ID that is dated exactly `at`.
    let step = |limit, by| Function::ADD_BIGINTS.call(&[key.null_if(limit), Expr::bigint(by)]);
    let key = match comparison {
        Comparison::Less => step(i64::MIN, -1),
        Comparison::Greater => step(i64::MAX, 1),
        _ => key,
    };
    let bound = move |end: End| {
        let at = instant(time, at)?;
        let (of_other_times, with_ties) = (end.id_at(time, at, false)?, end.id_at(time, at, true)?);
        Some(match end {
            End::First => of_other_times.least(Function::LARGER_BIGINT.call(&[with_ties, key])),
            End::Last => of_other_times.greatest(Function::SMALLER_BIGINT.call(&[with_ties, key])),
        })
    };
    Some(TimeTest::new(time, RangeFit::Exact, End::set_by(comparison), bound))
}

/// A comparison of rows that start with the time, such as `(time, name) < ($1, $2)`. The later fields decide
/// between equal times, so the range is that of `time <= $1`.
fn led_by_time<'p>(
    relation: Relation<'p>,
    time: Expr<'p>,
    comparison: Comparison,
    operand: Expr<'p>,
) -> Option<TimeTest<'p>> {
    let comparison = match comparison {
        Comparison::Less => Comparison::AtMost,
        Comparison::Greater => Comparison::AtLeast,
        other => other,
    };
    compared(relation, time, comparison, operand, RangeFit::Wide)
}

/// Recognises `time` as an ID's time, if its layout and `operands` stay the same throughout one scan.
fn searchable<'p>(
    relation: Relation<'p>,
    time: Expr<'p>,
    operands: &[Expr<'p>],
) -> Option<DecodedTime<'p>> {
    let holds_for_a_scan = |expr: &Expr<'p>| expr.is_repeatable() && !relation.is_read_by(*expr);
    DecodedTime::of(relation, time).filter(|time| {
        // Do not rewrite a call that the role may not make, so that it still raises its permission error.
        operands.iter().chain([&time.layout]).all(holds_for_a_scan) && time.decoder.is_permitted()
    })
}

/// The `timestamptz` that PostgreSQL compares a time with, given `operand`.
fn instant<'p>(time: DecodedTime<'p>, operand: Expr<'p>) -> Option<Expr<'p>> {
    let convert = |entry| time.decoder.call_sibling(c"_snowflake_instant", entry, &[operand]);
    match operand.result_type() {
        Type::TIMESTAMPTZ => Some(operand),
        Type::TIMESTAMP => convert(bounds::instant_of_timestamp_wrapper),
        Type::DATE => convert(bounds::instant_of_date_wrapper),
        _ => None,
    }
}

fn as_bigint(integer: Expr) -> Option<Expr> {
    match integer.result_type() {
        Type::BIGINT => Some(integer),
        Type::INTEGER => Some(Function::BIGINT_OF_INTEGER.call(&[integer])),
        Type::SMALLINT => Some(Function::BIGINT_OF_SMALLINT.call(&[integer])),
        _ => None,
    }
}
