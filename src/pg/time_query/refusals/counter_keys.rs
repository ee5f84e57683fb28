//! Stops a statement that picks rows by an ID's time before it touches a row with a counter key.
//!
//! A *counter key* came from a sequence before its table moved to IDs. It decodes to about the
//! epoch, so a row that was written yesterday looks years old. Whether a statement touches one is
//! known only as it runs, so its plan gets a guard that tests each changed row.

use std::collections::HashSet;

use pgrx::prelude::*;

use super::left_out::generator_of;
use super::trace::{LayoutArgument, Reading, Trace, Tracer};
use crate::engine::base::diagnostic::{Diagnostic, SqlState};
use crate::engine::id::layout::Layout;
use crate::pg::sys::planner::Expr;
use crate::pg::sys::planner::statement::{Change, Column, Guard, Statement, TableColumn};
use crate::pg::sys::report::raise;

pub fn guards<'p>(statement: &Statement<'p>, change: &Change<'p>) -> Vec<Guard<'p>> {
    let tracer = Tracer { statement, enters_functions: true };
    let trace = tracer.trace(vec![change.level.clone()], Vec::new());
    let view: Vec<_> =
        change.view_columns().into_iter().map(|term| tracer.columns_in(term)).collect();
    let (mut read, mut guarded, mut guards) = (Vec::new(), Vec::new(), Vec::new());
    for reading in trace.readings.iter().filter(|reading| reading.is_of_time) {
        let layout = layout_of(reading);
        if !is_new(&mut read, (reading.column, layout)) {
            continue;
        }
        let name = c"_snowflake_refuse_counter_key";
        let Some(test) = reading.function.guard_test(name, refuse_counter_key_wrapper) else {
            continue;
        };
        let picked = picked_with(reading.column, &trace);
        let own = picked.iter().filter_map(|&column| change.number_in_target(column));
        let shown =
            (1..).zip(&view).filter(|(_, sources)| sources.iter().any(|c| picked.contains(c)));
        for key in own.chain(shown.map(|(number, _)| number)).map(|number| change.column(number)) {
            if key.is_integer() && is_new(&mut guarded, (key, layout)) {
                guards.push(change.guard(key, test, layout));
            }
        }
    }
    guards
}

fn is_new<T: PartialEq>(known: &mut Vec<T>, item: T) -> bool {
    let is_new = !known.contains(&item);
    known.extend(is_new.then_some(item));
    is_new
}

/// The columns whose keys are picked by the time of `timed`: itself, those that it is compared
/// with, and the same column in another scan of its table that is matched with this one, by `ctid`
/// or by any other column.
fn picked_with(timed: Column, trace: &Trace) -> Vec<Column> {
    let (mut picked, mut seen, mut to_do) = (Vec::new(), HashSet::new(), vec![timed]);
    while let Some(key) = to_do.pop() {
        if !seen.insert(key) {
            continue;
        }
        picked.push(key);
        let directions = trace.comparisons.iter().flat_map(|[a, b]| [(a, b), (b, a)]);
        for (near, far) in directions {
            for near in near.iter().filter(|near| near.scan == key.scan) {
                to_do.extend(far.iter().filter(|far| far.scan != key.scan).filter_map(|&far| {
                    if *near == key {
                        Some(far)
                    } else {
                        (near.source == far.source).then_some(Column { scan: far.scan, ..key })
                    }
                }));
            }
        }
    }
    picked
}

fn layout_of<'p>(reading: &Reading<'p>) -> Expr<'p> {
    let layout = match &reading.layout {
        LayoutArgument::LeftOut => Layout::TWITTER,
        LayoutArgument::Folded(layout) => *layout,
        LayoutArgument::Written(term) => match term.standalone() {
            Some(layout) => return layout,
            // It comes from a row or a subquery, which the guard cannot read. Unless the column's
            // default tells, take the preset with the smallest counter keys.
            None => generator_of(reading.column.source, reading.function).map_or_else(
                || {
                    let presets = Layout::presets().map(|(_, preset)| preset);
                    presets.min_by_key(Layout::counter_limit).unwrap_or(Layout::TWITTER)
                },
                |(_, layout)| layout,
            ),
        },
    };
    reading.function.layout_argument(layout)
}

/// The guard's test. The error does not show the key, which a view may be there to hide.
#[pg_extern(sql = false)]
fn refuse_counter_key(key: i64, layout: Layout, table: pg_sys::Oid, number: i16) -> bool {
    if key < layout.counter_limit() {
        let names = TableColumn { table, number }.names();
        let [table, column] = names.unwrap_or_else(|| ["the table".into(), "id".into()]);
        raise(CounterKey { table, column, limit: layout.counter_limit() });
    }
    true
}

#[derive(Debug, thiserror::Error)]
#[error("cannot pick a row of {table} by the time of a counter key")]
struct CounterKey {
    table: String,
    column: String,
    limit: i64,
}

impl Diagnostic for CounterKey {
    fn sql_state(&self) -> SqlState {
        SqlState::NotReady
    }

    fn detail(&self) -> String {
        let Self { column, limit, .. } = self;
        format!(
            "The statement would change a row whose {column} is below {limit}. Such a key came from \
             a sequence, and decodes to about the layout's epoch however new its row is."
        )
    }

    fn hint(&self) -> String {
        let Self { column, limit, .. } = self;
        format!(
            "To leave such rows alone, add the condition {column} >= {limit}, also where a subquery \
             picks a batch. To give them their real times, re-key them with snowflake_rekey."
        )
    }
}
