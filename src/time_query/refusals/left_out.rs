//! Refuses a call such as `snowflake_time(id)` if the default layout would give the column wrong times.

use std::collections::HashSet;

use engine::base::diagnostic::{Diagnostic, SqlState};
use engine::id::layout::Layout;

use super::trace::{LayoutArgument, Tracer};
use crate::sys::report::raise;
use crate::time_query::sys::Function;
use crate::time_query::sys::statement::{self, DefaultCall, Statement, TableColumn};

pub fn refuse_wrong_defaults(statement: &Statement) {
    if statement::is_restoring_a_view() {
        return;
    }
    let changes = statement.top.changes().into_iter().map(|change| change.level);
    let levels: Vec<_> = changes.chain([statement.top.clone()]).collect();
    let results = levels.iter().flat_map(|level| level.results()).collect();
    let trace = Tracer { statement, enters_functions: false, follows_any_order: true }
        .trace(levels, results);
    let mut seen = HashSet::new();
    for reading in trace.readings {
        let column = reading.column.source;
        if matches!(reading.layout, LayoutArgument::LeftOut)
            && seen.insert(column)
            && let Some((generated, layout)) = generator_of(column, reading.function)
            && !layout.has_time_field_of(&Layout::TWITTER)
            && let Some((column, generated)) = column.names().zip(generated.names())
        {
            raise(LeftOut { column: column.join("."), generated: generated.join("."), layout });
        }
    }
}

/// The column whose default makes the IDs that `column` holds, and their layout. The search follows foreign
/// keys and parent tables. Domains' defaults are tried last, as any column's own default overrides them.
pub fn generator_of(column: TableColumn, decoder: Function) -> Option<(TableColumn, Layout)> {
    let (mut passed, mut to_do) = (Vec::new(), vec![column]);
    while let Some(column) = to_do.pop() {
        if let Some(call) = column.default_call(decoder) {
            return Some((column, layout_of(&call)?));
        }
        if !passed.contains(&column) {
            passed.push(column);
            to_do.extend([column.referenced(), column.in_parents()].concat());
        }
    }
    let of_domain = |column: TableColumn| layout_of(&column.domain_default_call(decoder)?);
    passed.into_iter().find_map(|column| Some((column, of_domain(column)?)))
}

fn layout_of(call: &DefaultCall) -> Option<Layout> {
    match call.name.as_str() {
        "snowflake_daily_nextval" => Some(Layout::DAILY),
        "snowflake_nextval" | "snowflake_id" | "snowflake_serial" => {
            if call.has_arguments {
                call.layout
            } else {
                Some(Layout::TWITTER)
            }
        }
        _ => None,
    }
}

#[derive(Debug, thiserror::Error)]
#[error("layout is left out for {column}, whose IDs are not in the default layout")]
struct LeftOut {
    column: String,
    generated: String,
    layout: Layout,
}

impl Diagnostic for LeftOut {
    fn sql_state(&self) -> SqlState {
        SqlState::BadArgument
    }

    fn detail(&self) -> String {
        let Self { generated, layout, .. } = self;
        format!(
            "The default of {generated} generates IDs in layout \"{layout}\". \
             Read in layout \"twitter\", they would get wrong times."
        )
    }

    fn hint(&self) -> String {
        format!("Pass '{}' as the function's last argument.", self.layout)
    }
}
