//! Works back from a bound on a date, a truncated time or a local time to a bound on the time.
//!
//! The result is an expression that the executor evaluates, so a prepared statement follows the
//! session's time zone when that changes.

use super::calendar_bounds::{self, DAY};
use super::key_range::End;
use crate::time_query::sys::{Comparison, Entry, Expr, Function, Shape, Type};

/// One conversion of a time. A date counts as its local midnight, and a zone of `None` is the session's.
#[derive(Clone, Copy)]
enum CalendarStep<'p> {
    ToLocal { zone: Option<Expr<'p>> },
    Truncate { unit: Expr<'p> },
    ToInstant { zone: Option<Expr<'p>> },
}

/// A value that casts, `AT TIME ZONE` and `date_trunc` compute from `source`.
pub struct CalendarValue<'p> {
    pub source: Expr<'p>,
    /// The last step comes first, since bounds travel from the value back to its source.
    steps: Vec<CalendarStep<'p>>,
    is_instant: bool,
}

impl<'p> CalendarValue<'p> {
    pub fn of(expr: Expr<'p>) -> Option<Self> {
        let (mut source, mut steps) = (expr, Vec::new());
        while let Some((input, more)) = last_call(source) {
            source = input;
            steps.extend(more);
        }
        let is_instant = expr.result_type() == Type::TIMESTAMPTZ;
        (!steps.is_empty()).then_some(Self { source, steps, is_instant })
    }

    pub fn arguments(&self) -> Vec<Expr<'p>> {
        let argument = |step: &CalendarStep<'p>| match *step {
            CalendarStep::ToLocal { zone } | CalendarStep::ToInstant { zone } => zone,
            CalendarStep::Truncate { unit } => Some(unit),
        };
        self.steps.iter().filter_map(argument).collect()
    }

    /// An expression for the earliest or latest `source` for which `value <comparison> operand` can hold.
    /// `at` is `operand` as a `timestamptz`. `None` if a needed SQL function is missing or not permitted.
    pub fn time_bound(
        &self,
        decoder: Function,
        end: End,
        comparison: Comparison,
        operand: Expr<'p>,
        at: Expr<'p>,
    ) -> Option<Expr<'p>> {
        let (mut bound, implicit) = match operand.result_type() {
            _ if self.is_instant => (at, None),
            // An extra step: PostgreSQL converts a local time to an instant to compare it with one.
            Type::TIMESTAMPTZ => (at, Some(CalendarStep::ToInstant { zone: None })),
            Type::DATE => (midnight_of(operand), None),
            _ => (operand, None),
        };
        let (upper, mut inclusive) = (Expr::boolean(end == End::Last), comparison.admits_equal());
        for step in implicit.iter().chain(&self.steps) {
            let named = |zone: Option<Expr<'p>>| zone.unwrap_or_else(|| Expr::text(""));
            let (name, entry, argument): (_, Entry, _) = match *step {
                CalendarStep::ToLocal { zone } => (
                    c"_snowflake_instant_bound",
                    calendar_bounds::instant_bound_wrapper,
                    named(zone),
                ),
                CalendarStep::Truncate { unit } => {
                    (c"_snowflake_period_bound", calendar_bounds::period_bound_wrapper, unit)
                }
                CalendarStep::ToInstant { zone } => {
                    (c"_snowflake_local_bound", calendar_bounds::local_bound_wrapper, named(zone))
                }
            };
            let arguments = [bound, upper, Expr::boolean(inclusive), argument];
            (bound, inclusive) = (decoder.call_sibling(name, entry, &arguments)?, true);
        }
        Some(bound)
    }
}

/// The input of the calendar function that `expr` calls, and that function's steps, last one first.
fn last_call<'p>(expr: Expr<'p>) -> Option<(Expr<'p>, Vec<CalendarStep<'p>>)> {
    use CalendarStep::{ToInstant, ToLocal, Truncate};
    let Shape::Call(function, arguments) = expr.shape() else { return None };
    let day = || Truncate { unit: Expr::text("day") };
    let truncate_in = |zone, unit| vec![ToInstant { zone }, Truncate { unit }, ToLocal { zone }];
    Some(match (function, &arguments[..]) {
        (Function::DATE_OF_INSTANT, &[input]) => (input, vec![day(), ToLocal { zone: None }]),
        (Function::DATE_OF_LOCAL, &[input]) => (input, vec![day()]),
        (Function::LOCAL_OF_DATE, &[input]) => (input, Vec::new()),
        (Function::LOCAL_OF_INSTANT, &[input]) => (input, vec![ToLocal { zone: None }]),
        (Function::INSTANT_OF_DATE | Function::INSTANT_OF_LOCAL, &[input]) => {
            (input, vec![ToInstant { zone: None }])
        }
        (Function::INSTANT_AT_ZONE, &[zone, input]) => (input, vec![ToLocal { zone: Some(zone) }]),
        (Function::LOCAL_AT_ZONE, &[zone, input]) => (input, vec![ToInstant { zone: Some(zone) }]),
        (Function::TRUNCATE_LOCAL, &[unit, input]) => (input, vec![Truncate { unit }]),
        (Function::TRUNCATE_INSTANT, &[unit, input]) => (input, truncate_in(None, unit)),
        (Function::TRUNCATE_IN_ZONE, &[unit, input, zone]) => {
            (input, truncate_in(Some(zone), unit))
        }
        _ => return None,
    })
}

/// Casts `date` to a timestamp. Dates reach further than timestamps, so it is capped first, or the cast could
/// fail. The cap changes no result: all dates past [`calendar_bounds::LATEST`] give the same bounds.
fn midnight_of(date: Expr) -> Expr {
    let past_latest = Expr::date((calendar_bounds::LATEST / DAY + 2) as i32);
    Function::LOCAL_OF_DATE.call(&[Function::EARLIER_DATE.call(&[date, past_latest])])
}
