//! Reviews a whole statement that calls a decoder or `snowflake_min_id`, once in each run of the planner.
//!
//! The review runs at the first sign of one of our functions: a call of the support function, or a note in
//! `folded`. A `planner_hook` would miss a connection's first statement, as the library is not loaded yet.
//! Although planning has begun, the outermost query still shows the calls as written, with no default
//! arguments filled in: the planner changes only copies of subqueries, and replaces an expression only once
//! it has folded all of it.

mod column;
mod folded;
mod guard;
mod level;
mod merge;
mod term;

use std::sync::OnceLock;

use pgrx::pg_sys::{self, NodeTag, PlannerInfo};
use pgrx::{Internal, is_a, pg_guard};

pub use column::{DefaultCall, TableColumn};
pub use folded::{FoldedBound, note_bound, note_default_layout};
pub use guard::Guard;
pub use level::{Change, Level};
pub use term::{Column, Term};

use super::{list, switch};

pub struct Statement<'p> {
    pub top: Level<'p>,
    /// The calls of `snowflake_min_id` that the planner has already replaced by their results.
    pub folded: Vec<FoldedBound>,
}

/// Raises an error, or returns the tests that the statement's changed rows must pass.
pub type Reviewer = for<'p> fn(&Statement<'p>) -> Vec<Guard<'p>>;

/// The state of a reviewed statement. It poses as one of the plan's dependencies (`invalItems`), and so needs
/// no clean-up after the planner's run. A copy of the plan copies only the field `dependency`.
#[repr(C)]
struct Review {
    dependency: pg_sys::PlanInvalItem,
    top: *mut PlannerInfo,
    /// The guards whose queries the planner has not come to yet.
    pending: *mut pg_sys::List,
}

/// No catalog cache has this number, so it tells a [`Review`] from the real dependencies.
const NO_CACHE: i32 = -i32::from_be_bytes(*b"snow");

pub(super) static REVIEWER: OnceLock<Reviewer> = OnceLock::new();

pub fn review_for(request: &Internal) {
    folded::forget_default_layout();
    // SAFETY: only the planner can pass an `internal`, and it passes a node.
    unsafe {
        let Some(request) = request.get::<pg_sys::SupportRequestSimplify>() else { return };
        if is_a(std::ptr::from_ref(request).cast_mut().cast(), NodeTag::T_SupportRequestSimplify) {
            // Skip the expression of an index, a check or a generated column, which has no query to review.
            let root = request.root;
            if !root.is_null() && !(*root).glob.is_null() && !(*root).parse.is_null() {
                advance(root, true);
            }
        }
    }
}

/// Whether the restore of a dump is filling a materialized view. A dump turns `check_function_bodies` off,
/// and `REFRESH MATERIALIZED VIEW` runs as a security-restricted operation.
pub fn is_restoring_a_view() -> bool {
    // SAFETY: both are plain reads of this backend's state.
    unsafe { !pg_sys::check_function_bodies && pg_sys::InSecurityRestrictedOperation() }
}

/// For a query that calls none of our functions, this test is the only cost of the review.
///
/// # Safety
/// `root` must be the planner's state, and its `glob` must not be null.
#[inline]
pub(super) unsafe fn advance_if_needed(root: *mut PlannerInfo) {
    // SAFETY: as the caller promises.
    unsafe {
        if folded::has_notes() || review_of(root).is_some_and(|seen| !(*seen).pending.is_null()) {
            advance_guarded(root);
        }
    }
}

#[pg_guard]
#[inline(never)]
unsafe extern "C-unwind" fn advance_guarded(root: *mut PlannerInfo) {
    // SAFETY: `root` is a hook's argument.
    unsafe { advance(root, false) }
}

/// Reviews the statement at the first sign of our functions, and places the guards whose queries are ready.
///
/// # Safety
/// `root` must be the planner's state for a query of the statement.
unsafe fn advance(root: *mut PlannerInfo, has_met_a_call: bool) {
    // SAFETY: the caller promises a valid `root`. The reviewer cannot keep the `Statement`, and the new
    // entries are in the memory context in which PostgreSQL makes the other dependencies.
    unsafe {
        let folded = folded::take((*root).planner_cxt);
        let seen = match review_of(root) {
            Some(seen) => seen,
            None if switch::IS_ON.get() && (has_met_a_call || !folded.is_empty()) => {
                let top = top_of(root);
                let reviewer = REVIEWER.get().expect("the reviewer is set before the hooks are");
                let guards = reviewer(&Statement { top: Level::outermost(top), folded });
                let dependency = pg_sys::PlanInvalItem {
                    type_: NodeTag::T_PlanInvalItem,
                    cacheId: NO_CACHE,
                    hashValue: 0,
                };
                let pending = list::of(guards.into_iter().map(allocate));
                let seen = allocate(Review { dependency, top, pending });
                (*(*root).glob).invalItems =
                    pg_sys::lappend((*(*root).glob).invalItems, seen.cast());
                seen
            }
            None => return,
        };
        let mut pending = list::pointers::<Guard>((*seen).pending);
        pending.retain(|&guard| !(*guard).place_around(root));
        (*seen).pending = list::of(pending);
    }
}

/// The review of `root`'s statement, if it has had one. A subquery that is being merged into the outermost
/// query has no `parent_root`, so it gets a review of its own, apart from that of the real statement.
///
/// # Safety
/// `root` must be the planner's state, and its `glob` must not be null.
unsafe fn review_of(root: *mut PlannerInfo) -> Option<*mut Review> {
    // SAFETY: the list holds `PlanInvalItem`s, and each with `NO_CACHE` is the first field of a `Review`.
    unsafe {
        let dependencies = list::cells((*(*root).glob).invalItems).iter();
        dependencies
            .map(|cell| cell.ptr_value.cast::<pg_sys::PlanInvalItem>())
            .filter(|&item| (*item).cacheId == NO_CACHE)
            .map(|item| item.cast::<Review>())
            .find(|&seen| (*seen).top == top_of(root))
    }
}

/// # Safety
/// `root` must be the planner's state.
unsafe fn outwards_from(root: *mut PlannerInfo) -> impl Iterator<Item = *mut PlannerInfo> {
    // SAFETY: an outer query's state outlives an inner one's.
    std::iter::successors(Some(root), |&root| unsafe {
        Some((*root).parent_root).filter(|parent| !parent.is_null())
    })
}

/// # Safety
/// `root` must be the planner's state.
unsafe fn top_of(root: *mut PlannerInfo) -> *mut PlannerInfo {
    // SAFETY: as the caller promises.
    unsafe { outwards_from(root).last().unwrap_or(root) }
}

/// Moves `value` into the current memory context, which never drops it.
fn allocate<T>(value: T) -> *mut T {
    const { assert!(!std::mem::needs_drop::<T>() && align_of::<T>() <= 8) };
    // SAFETY: palloc returns room with that alignment, or raises an error.
    unsafe {
        let place = pg_sys::palloc(size_of::<T>()).cast::<T>();
        place.write(value);
        place
    }
}
