//! Refuses statements that would get wrong times, from a counter key or from a layout that is left out.

mod counter_keys;
mod left_out;
mod trace;

use super::sys::statement::{Guard, Statement};

pub fn review<'p>(statement: &Statement<'p>) -> Vec<Guard<'p>> {
    left_out::refuse_wrong_defaults(statement);
    let changes = statement.top.changes().into_iter().filter(|change| change.touches_rows());
    changes.flat_map(|change| counter_keys::guards(statement, &change)).collect()
}
