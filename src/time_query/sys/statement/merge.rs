//! The parts of a `MERGE`, which differ between the versions of PostgreSQL. Version 14 has none.

use pgrx::pg_sys::{CmdType, List, Node, Query};

#[cfg(not(feature = "pg14"))]
pub fn action_list(query: &Query) -> *mut List {
    query.mergeActionList
}

#[cfg(feature = "pg14")]
pub fn action_list(_: &Query) -> *mut List {
    std::ptr::null_mut()
}

/// What each action does, and where its condition is kept.
#[cfg(not(feature = "pg14"))]
pub fn actions(query: &Query) -> Vec<(CmdType::Type, *mut *mut Node)> {
    use crate::time_query::sys::list;
    // SAFETY: the list holds actions, which live as long as their query.
    unsafe {
        let actions = list::pointers::<pgrx::pg_sys::MergeAction>(query.mergeActionList);
        actions.into_iter().map(|action| ((*action).commandType, &raw mut (*action).qual)).collect()
    }
}

#[cfg(feature = "pg14")]
pub fn actions(_: &Query) -> Vec<(CmdType::Type, *mut *mut Node)> {
    Vec::new()
}

#[cfg(not(any(feature = "pg14", feature = "pg15", feature = "pg16")))]
pub fn join_condition(query: &Query) -> *mut Node {
    query.mergeJoinCondition
}

/// Before PostgreSQL 17 it is part of the join tree.
#[cfg(any(feature = "pg14", feature = "pg15", feature = "pg16"))]
pub fn join_condition(_: &Query) -> *mut Node {
    std::ptr::null_mut()
}
