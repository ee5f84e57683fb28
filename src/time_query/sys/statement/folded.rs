//! Notes of the calls of `snowflake_min_id` that the planner has replaced by their results.
//!
//! With constant arguments the planner calls the function itself, and not its support function.
//! All that is left in the query is a number. So the function leaves a note, by which the number is
//! recognised when the planner reaches its next hook.

use std::cell::RefCell;

use engine::id::layout::Layout;
use pgrx::is_a;
use pgrx::pg_sys::{self, FunctionCallInfo, MemoryContext, NodeTag};

use crate::time_query::sys::{Function, list};

#[derive(Clone, Copy)]
pub struct FoldedBound {
    pub function: Function,
    pub id: i64,
    pub layout: Layout,
    pub leaves_out_layout: bool,
}

#[derive(Default)]
struct Notes {
    /// When the client's statement began. The notes of an earlier one are void.
    statement: pg_sys::TimestampTz,
    /// Each note has the memory context of its planner run, as folding a function can start a nested run.
    bounds: Vec<(MemoryContext, FoldedBound)>,
    /// Set once the planner has folded the default layout, until it folds the call that left the layout out.
    has_default_layout: bool,
}

thread_local!(static NOTES: RefCell<Option<Notes>> = const { RefCell::new(None) });

fn with_notes<T>(work: impl FnOnce(&mut Notes) -> T) -> T {
    // SAFETY: this only reads a variable.
    let statement = unsafe { pg_sys::GetCurrentStatementStartTimestamp() };
    NOTES.with_borrow_mut(|kept| {
        let current = kept.take().filter(|notes| notes.statement == statement);
        let mut notes = current.unwrap_or(Notes { statement, ..Notes::default() });
        let result = work(&mut notes);
        *kept = (notes.has_default_layout || !notes.bounds.is_empty()).then_some(notes);
        result
    })
}

/// Notes that the call of `snowflake_min_id` that the planner is folding has no layout of its own.
pub fn note_default_layout() {
    with_notes(|notes| notes.has_default_layout = true);
}

/// Drops the note of a left-out layout. The support function calls this, as it sees only unfolded calls.
pub(super) fn forget_default_layout() {
    with_notes(|notes| notes.has_default_layout = false);
}

/// Notes that the running call of `snowflake_min_id` gives `id`, if the planner has made the call.
#[inline]
pub fn note_bound(call: FunctionCallInfo, layout: Layout, id: i64) {
    // SAFETY: `call` is the running one, and each cast follows the node's tag. The planner
    // evaluates a call in a memory context directly below its own.
    unsafe {
        let Some(site) = (*call).flinfo.as_ref() else { return };
        if !is_a(site.fn_expr, NodeTag::T_FuncExpr) {
            return;
        }
        let arguments = list::cells((*site.fn_expr.cast::<pg_sys::FuncExpr>()).args);
        if !arguments.iter().all(|cell| is_a(cell.ptr_value.cast(), NodeTag::T_Const)) {
            return;
        }
        let run = pg_sys::MemoryContextGetParent(site.fn_mcxt);
        with_notes(|notes| {
            let leaves_out_layout =
                std::mem::take(&mut notes.has_default_layout) && layout == Layout::TWITTER;
            let function = Function(site.fn_oid);
            notes.bounds.push((run, FoldedBound { function, id, layout, leaves_out_layout }));
        });
    }
}

#[inline]
pub(super) fn has_notes() -> bool {
    NOTES.with_borrow(Option::is_some)
}

/// Removes the notes of the planner's run that works in the memory context `run`.
pub(super) fn take(run: MemoryContext) -> Vec<FoldedBound> {
    with_notes(|notes| {
        notes.has_default_layout = false;
        notes.bounds.extract_if(.., |(of, _)| *of == run).map(|(_, bound)| bound).collect()
    })
}
