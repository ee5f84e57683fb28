//! Notes of the calls of `snowflake_min_id` that the planner has replaced by their results.
//!
//! With constant arguments the planner calls the function itself, and not its support function.
//! All that is left in the query is a number. So the function leaves a note, by which the number is
//! recognised when the planner reaches its next hook.

use std::cell::RefCell;

use pgrx::is_a;
use pgrx::pg_sys::{self, FunctionCallInfo, MemoryContext, NodeTag};

use crate::engine::id::layout::Layout;
use crate::pg::sys::planner::{Function, list};

#[derive(Clone, Copy)]
pub struct FoldedBound {
    pub function: Function,
    pub id: i64,
    pub layout: Layout,
    /// True only if that is certain.
    pub leaves_out_layout: bool,
}

#[derive(Default)]
struct Notes {
    /// When the client's statement began. The notes of an earlier one are void.
    statement: pg_sys::TimestampTz,
    /// Each has the memory context of the planner's run, as folding can start further runs.
    bounds: Vec<(MemoryContext, FoldedBound)>,
    has_read_default_layout: bool,
}

thread_local!(static NOTES: RefCell<Option<Notes>> = const { RefCell::new(None) });

fn with_notes<T>(work: impl FnOnce(&mut Notes) -> T) -> T {
    // SAFETY: this only reads a variable.
    let statement = unsafe { pg_sys::GetCurrentStatementStartTimestamp() };
    NOTES.with_borrow_mut(|kept| {
        let current = kept.take().filter(|notes| notes.statement == statement);
        let mut notes = current.unwrap_or(Notes { statement, ..Notes::default() });
        let result = work(&mut notes);
        *kept = (notes.has_read_default_layout || !notes.bounds.is_empty()).then_some(notes);
        result
    })
}

/// Called for each layout that is read from text or bytes. A parameter or a cast may give the
/// default layout, which then looks as if it had been left out.
pub fn note_layout(layout: Layout) -> Layout {
    if layout == Layout::TWITTER {
        with_notes(|notes| notes.has_read_default_layout = true);
    }
    layout
}

/// Notes that the running call of `snowflake_min_id` gives `id`, if the planner has made the call.
#[inline]
pub fn note_bound(call: FunctionCallInfo, layout: Layout, id: i64) {
    // SAFETY: pgrx passes the running call, and each cast follows the node's tag. The planner
    // evaluates a call in a memory context directly below its own.
    unsafe {
        let Some(site) = (*call).flinfo.as_ref() else { return };
        if !is_a(site.fn_expr, NodeTag::T_FuncExpr) {
            return;
        }
        let position = |cell: &pg_sys::ListCell| {
            let is_constant = is_a(cell.ptr_value.cast(), NodeTag::T_Const);
            is_constant.then(|| (*cell.ptr_value.cast::<pg_sys::Const>()).location)
        };
        let [at, named] = &*list::cells((*site.fn_expr.cast::<pg_sys::FuncExpr>()).args) else {
            return;
        };
        let Some((at, named)) = position(at).zip(position(named)) else { return };
        let run = pg_sys::MemoryContextGetParent(site.fn_mcxt);
        with_notes(|notes| {
            // A default has no position in the statement's text. But neither has anything in a
            // view, so this tells only where the time has one.
            let leaves_out_layout =
                layout == Layout::TWITTER && named < 0 && at >= 0 && !notes.has_read_default_layout;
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
        notes.has_read_default_layout = false;
        notes.bounds.extract_if(.., |(of, _)| *of == run).map(|(_, bound)| bound).collect()
    })
}
