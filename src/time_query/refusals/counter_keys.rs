//! Stops a statement that picks rows by an ID's time before it touches a row with a counter key.
//!
//! A *counter key* came from a sequence before its table moved to IDs. It decodes to about the
//! epoch, so a row that was written yesterday looks years old. Whether a statement touches one is
//! known only as it runs, so its plan gets a guard that tests each changed row.

use std::collections::{BTreeSet, HashMap, HashSet};

use engine::base::diagnostic::{Diagnostic, SqlState};
use engine::id::layout::Layout;
use pgrx::prelude::*;

use super::left_out::generator_of;
use super::trace::{LayoutArgument, Reading, Trace, Tracer};
use crate::sys::entry::export_function;
use crate::sys::report::raise;
use crate::time_query::sys::Expr;
use crate::time_query::sys::statement::{Change, Column, Guard, Statement, TableColumn};

/// The guards for `change`. Where it is unclear whether the time picks a row, a `DELETE` or `MERGE` gets a
/// guard (`is_wary`), and an `UPDATE` does not.
pub fn guards<'p>(statement: &Statement<'p>, change: &Change<'p>) -> Vec<Guard<'p>> {
    let is_wary = !change.only_updates();
    let tracer = Tracer { statement, enters_functions: true, follows_any_order: is_wary };
    let trace = tracer.trace(vec![change.level.clone()], Vec::new());
    let readings = || trace.readings.iter().filter(|reading| reading.is_of_time);
    let test_of = |first: &Reading| {
        first.function.guard_test(c"refuse_counter_key", refuse_counter_key_wrapper)
    };
    let Some(test) = readings().next().and_then(test_of) else { return Vec::new() };

    let mut by_layout: Vec<(Expr, Vec<Column>)> = Vec::new();
    for reading in readings() {
        check_for_interrupts!();
        let layout = layout_of(reading);
        match by_layout.iter_mut().find(|(known, _)| *known == layout) {
            Some((_, columns)) => columns.push(reading.column),
            None => by_layout.push((layout, vec![reading.column])),
        }
    }
    let view: Vec<_> =
        change.view_columns().into_iter().map(|term| tracer.columns_in(term)).collect();
    let mut guards = Vec::new();
    for (layout, timed) in by_layout {
        let picked = picked_with(timed, &trace, is_wary);
        let own = picked.iter().filter_map(|&column| change.number_in_target(column));
        let shown =
            (1..).zip(&view).filter(|(_, sources)| sources.iter().any(|c| picked.contains(c)));
        let numbers: BTreeSet<_> = own.chain(shown.map(|(number, _)| number)).collect();
        let keys = numbers.into_iter().map(|number| change.column(number));
        guards
            .extend(keys.filter(|key| key.is_integer()).map(|key| change.guard(key, test, layout)));
    }
    guards
}

/// `timed`, the columns whose times are tested, and the columns that are picked through them. With `WHERE
/// snowflake_time(o.id) < $1 AND i.order_id = o.id`, that adds `i.order_id`. In a self-join it also adds the
/// same column in the table's other scan.
///
/// Unless `is_wary`, another table's column counts only in an equality, so `consumer.last_read < o.id` does
/// not. And a self-join counts only if it is on a column that identifies rows.
fn picked_with(mut timed: Vec<Column>, trace: &Trace, is_wary: bool) -> HashSet<Column> {
    // Index the comparisons by scan. An entry is (column, comparison's index, index of the other side).
    let mut compared: HashMap<usize, Vec<_>> = HashMap::new();
    for (number, comparison) in trace.comparisons.iter().enumerate() {
        check_for_interrupts!();
        for side in [0, 1] {
            for &near in &comparison.sides[side].columns {
                compared.entry(near.scan).or_default().push((near, number, 1 - side));
            }
        }
    }
    let (mut picked, mut followed) = (HashSet::new(), HashSet::new());
    while let Some(key) = timed.pop() {
        check_for_interrupts!();
        if !picked.insert(key) {
            continue;
        }
        for &(near, number, side) in compared.get(&key.scan).into_iter().flatten() {
            if !followed.insert((number, side, near.source, key.source)) {
                continue;
            }
            let comparison = &trace.comparisons[number];
            let far = comparison.sides[side].columns.iter().copied();
            let is_same = |far: &Column| far.source == near.source;
            if near == key {
                timed.extend(far.filter(|far| {
                    far.scan != key.scan && (is_wary || comparison.is_equality || is_same(far))
                }));
            } else if is_wary || near.source.identifies_rows() {
                timed.extend(far.filter(is_same).map(|far| Column { scan: far.scan, ..key }));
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
            // The guard cannot read a layout from a row or a subquery, so guess: use the layout of the
            // column's default, or else the preset with the lowest counter limit, which refuses the least.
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

export_function!(refuse_counter_key_wrapper = refuse_counter_key(key, layout, table, number));

/// The function that a guard calls. Its error leaves out the key, which a view may be meant to hide.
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
