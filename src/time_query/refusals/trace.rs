//! Finds which columns a statement reads as IDs, through its views, subqueries and joins.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use engine::id::layout::Layout;
use pgrx::check_for_interrupts;

use crate::id::decode::{decode_wrapper, time_wrapper};
use crate::id::forms::{to_ulid_wrapper, to_uuid_wrapper};
use crate::time_query::decoded_time::CREATED_AT;
use crate::time_query::min_id::min_id_wrapper;
use crate::time_query::sys::statement::{Column, Level, Statement, Term};
use crate::time_query::sys::{Entry, Function};

#[derive(Clone)]
pub enum LayoutArgument<'p> {
    LeftOut,
    Written(Term<'p>),
    /// The planner has replaced the call by its result, so only the layout's value is known.
    Folded(Layout),
}

/// A column that is decoded, or compared with `snowflake_min_id`.
#[derive(Clone)]
pub struct Reading<'p> {
    pub column: Column,
    pub function: Function,
    pub layout: LayoutArgument<'p>,
    /// False if the query takes something other than the time from the ID, such as its worker or a UUID.
    pub is_of_time: bool,
}

#[derive(Default)]
pub struct Trace<'p> {
    pub readings: Vec<Reading<'p>>,
    pub comparisons: Vec<Comparison<'p>>,
    /// A cache, as a column of a large `UNION` or `VALUES` has many origins and may be compared many times.
    origins: HashMap<(usize, i16, Option<usize>), Rc<Origins<'p>>>,
}

/// A comparison that has columns on both sides.
pub struct Comparison<'p> {
    pub sides: [Rc<Origins<'p>>; 2],
    pub is_equality: bool,
}

/// The table columns and the calls of `snowflake_min_id` that a value may come from.
#[derive(Default)]
pub struct Origins<'p> {
    pub columns: Vec<Column>,
    bounds: Vec<(Function, LayoutArgument<'p>)>,
}

#[derive(Clone, Copy)]
pub struct Tracer<'a, 'p> {
    pub statement: &'a Statement<'p>,
    /// Whether to look into the SQL functions that the planner inlines. Inlining fills in default arguments,
    /// so a layout that is left out there looks as if it were written.
    pub enters_functions: bool,
    /// Whether to follow `ORDER BY` and `GROUP BY` even in a query that has no `LIMIT` or the like.
    pub follows_any_order: bool,
}

impl<'p> Tracer<'_, 'p> {
    /// Finds the readings and comparisons in `terms`, and in the clauses that pick the rows of `levels`.
    pub fn trace(self, mut levels: Vec<Level<'p>>, mut terms: Vec<Term<'p>>) -> Trace<'p> {
        let (mut trace, mut seen_levels, mut seen) =
            (Trace::default(), HashSet::new(), HashSet::new());
        loop {
            check_for_interrupts!();
            if let Some(term) = terms.pop() {
                if seen.insert(term.identity()) {
                    self.note(&term, &mut trace);
                    levels.extend(term.subquery());
                    terms.extend(
                        self.body_of(&term).map_or_else(|| term.inputs(), |body| vec![body]),
                    );
                }
            } else if let Some(level) = levels.pop() {
                if seen_levels.insert(level.identity()) {
                    terms.extend(level.criteria());
                    if self.follows_any_order {
                        terms.extend(level.arrangement());
                    }
                    levels.extend(level.subqueries());
                }
            } else {
                return trace;
            }
        }
    }

    pub fn columns_in(self, term: Term<'p>) -> Vec<Column> {
        self.origins(term).columns
    }

    fn note(self, term: &Term<'p>, trace: &mut Trace<'p>) {
        if let Some((function, [Some(key), layout])) = our_call(term) {
            let readers: [Entry; 4] =
                [time_wrapper, decode_wrapper, to_uuid_wrapper, to_ulid_wrapper];
            if let Some(reader) = function.position_in(&readers) {
                let is_of_time = reader < 2 && term.field().is_none_or(|field| field == CREATED_AT);
                let layout = layout.map_or(LayoutArgument::LeftOut, LayoutArgument::Written);
                let origins = self.known_origins(key, trace);
                trace.readings.extend(origins.columns.iter().map(|&column| Reading {
                    column,
                    function,
                    layout: layout.clone(),
                    is_of_time,
                }));
            }
        }
        for sides in term.comparisons() {
            let [left, right] = sides.map(|side| self.known_origins(side, trace));
            for (key, other) in [(&left, &right), (&right, &left)] {
                for (function, layout) in &other.bounds {
                    trace.readings.extend(key.columns.iter().map(|&column| Reading {
                        column,
                        function: *function,
                        layout: layout.clone(),
                        is_of_time: true,
                    }));
                }
            }
            if !left.columns.is_empty() && !right.columns.is_empty() {
                trace
                    .comparisons
                    .push(Comparison { sides: [left, right], is_equality: term.is_equality() });
            }
        }
    }

    fn known_origins(self, term: Term<'p>, trace: &mut Trace<'p>) -> Rc<Origins<'p>> {
        match term.variable_identity() {
            Some(variable) => {
                trace.origins.entry(variable).or_insert_with(|| self.origins(term).into()).clone()
            }
            None => self.origins(term).into(),
        }
    }

    fn origins(self, term: Term<'p>) -> Origins<'p> {
        let (mut origins, mut seen, mut terms) = (Origins::default(), HashSet::new(), vec![term]);
        while let Some(term) = terms.pop() {
            check_for_interrupts!();
            if seen.insert(term.identity()) {
                origins.columns.extend(term.column());
                origins.bounds.extend(self.bound(&term));
                terms.extend(self.body_of(&term).map_or_else(|| term.carried(), |body| vec![body]));
            }
        }
        origins
    }

    fn bound(self, term: &Term<'p>) -> Option<(Function, LayoutArgument<'p>)> {
        if let Some(id) = term.folded_bigint() {
            // Allow a difference of 1: the planner folds `snowflake_min_id(...) - 1`, the usual upper bound
            // of a `BETWEEN`, into one constant.
            let folded = self.statement.folded.iter().find(|bound| bound.id.abs_diff(id) <= 1)?;
            let layout = match folded.leaves_out_layout {
                true => LayoutArgument::LeftOut,
                false => LayoutArgument::Folded(folded.layout),
            };
            return Some((folded.function, layout));
        }
        let (function, [_, layout]) = our_call(term)?;
        let layout = layout.map_or(LayoutArgument::LeftOut, LayoutArgument::Written);
        function.runs(min_id_wrapper).then_some((function, layout))
    }

    fn body_of(self, term: &Term<'p>) -> Option<Term<'p>> {
        self.enters_functions.then(|| term.inlined())?
    }
}

fn our_call<'p>(term: &Term<'p>) -> Option<(Function, [Option<Term<'p>>; 2])> {
    term.call().filter(|(function, _)| function.has_support())
}
