//! The planner hooks. They act only on queries that call a decoder or `snowflake_min_id`.
//!
//! A `planner_hook` would miss a connection's first query, as nothing has loaded the library by then. A
//! support function is called during constant folding, which loads it, and the hooks here all run after that.
//!
//! We add our paths before we call the hooks of extensions that were loaded earlier. So in either order of
//! loading, an extension that replaces a table's paths, as TimescaleDB does, replaces the added ones too.

use std::sync::OnceLock;

use pgrx::pg_sys::{self, NodeTag, PlannerInfo, RelOptInfo, UpperRelationKind};
use pgrx::{Internal, PgBox, is_a, pg_guard};

use super::order::sort_keys::RisesWith;
use super::relation::Relation;
use super::statement::{self, Reviewer};
use super::{list, switch};

/// What is done with each relation of a query that passed through [`mark_query`].
pub struct Visitor {
    /// Runs while the conditions on the relation can still change.
    pub rewrite_filters: fn(Relation),
    /// Runs on the parent of a partition, child or branch, just before that member copies its conditions.
    pub review_inheritance: fn(Relation),
    /// Runs once the planner has found its ways to scan the relation, before it joins any.
    pub review_scans: fn(Relation),
    pub rises_with: RisesWith,
}

/// The hash value of the fake function dependency that marks a query. A real function with the same hash does
/// no harm: at worst the hooks visit a query in vain, or a marked query is needlessly planned again.
const MARK: u32 = u32::from_be_bytes(*b"snow");

static VISITOR: OnceLock<Visitor> = OnceLock::new();
static mut EARLIER_INFO_HOOK: pg_sys::get_relation_info_hook_type = None;
static mut EARLIER_SCAN_HOOK: pg_sys::set_rel_pathlist_hook_type = None;
static mut EARLIER_UPPER_HOOK: pg_sys::create_upper_paths_hook_type = None;

pub fn install_hooks(visitor: Visitor, reviewer: Reviewer) {
    // If loading fails further on, `_PG_init` runs again, and a hook must not chain to itself.
    if VISITOR.set(visitor).is_ok() && statement::REVIEWER.set(reviewer).is_ok() {
        // SAFETY: only a process's main thread plans queries or loads libraries.
        unsafe {
            EARLIER_INFO_HOOK = pg_sys::get_relation_info_hook;
            EARLIER_SCAN_HOOK = pg_sys::set_rel_pathlist_hook;
            EARLIER_UPPER_HOOK = pg_sys::create_upper_paths_hook;
            pg_sys::get_relation_info_hook = Some(info_hook);
            pg_sys::set_rel_pathlist_hook = Some(scan_hook);
            pg_sys::create_upper_paths_hook = Some(upper_hook);
        }
    }
}

/// Answers a support function's request by marking the query that is being planned, unless
/// `snowflake_id.time_queries` is off.
///
/// The mark is the first entry in the plan's list of dependencies, to which PostgreSQL only appends.
/// As that list is the planner's own state, nested planning and errors cannot leave a stale mark.
pub fn mark_query(request: Internal) {
    let request = request.unwrap().expect("a STRICT function gets no null").cast_mut_ptr();
    // SAFETY: only the planner can pass an `internal`, and it passes a node. The new entry is in
    // the memory context in which PostgreSQL makes the others.
    unsafe {
        if !switch::IS_ON.get() || !is_a(request, NodeTag::T_SupportRequestSimplify) {
            return;
        }
        let request = &*request.cast::<pg_sys::SupportRequestSimplify>();
        let root = request.root;
        if root.is_null() || (*root).glob.is_null() {
            return;
        }
        // Record the dependency now: we may remove the call, yet changing the function must void the plan.
        pg_sys::record_plan_function_dependency(root, (*request.fcall).funcid);
        if !is_marked(root) {
            let mut mark = PgBox::<pg_sys::PlanInvalItem>::alloc_node(NodeTag::T_PlanInvalItem);
            (mark.cacheId, mark.hashValue) = (pg_sys::SysCacheIdentifier::PROCOID as i32, MARK);
            let glob = (*root).glob;
            (*glob).invalItems = pg_sys::lcons(mark.into_pg().cast(), (*glob).invalItems);
        }
    }
}

/// For a query that decodes no ID, this test and the one in `statement` are the only cost of the hooks.
///
/// # Safety
/// `root` must be the planner's state, and its `glob` must not be null.
#[inline(always)]
unsafe fn is_marked(root: *mut PlannerInfo) -> bool {
    // SAFETY: `invalItems` is a list of `PlanInvalItem`s.
    unsafe {
        list::cells((*(*root).glob).invalItems)
            .first()
            .is_some_and(|cell| (*cell.ptr_value.cast::<pg_sys::PlanInvalItem>()).hashValue == MARK)
    }
}

unsafe extern "C-unwind" fn info_hook(
    root: *mut PlannerInfo,
    table: pg_sys::Oid,
    has_children: bool,
    rel: *mut RelOptInfo,
) {
    // SAFETY: the arguments are the planner's. This frame has nothing to drop, so an error in the
    // earlier hook may jump over it.
    unsafe {
        if let Some(earlier) = EARLIER_INFO_HOOK {
            earlier(root, table, has_children, rel);
        }
        if is_marked(root) {
            visit_filters(root, rel);
        }
        statement::advance_if_needed(root);
    }
}

unsafe extern "C-unwind" fn scan_hook(
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
    number: pg_sys::Index,
    entry: *mut pg_sys::RangeTblEntry,
) {
    // SAFETY: the arguments are the planner's, and this frame has nothing to drop if an error jumps over it.
    unsafe {
        let is_ours = is_marked(root);
        if is_ours {
            offer_orders(root, rel);
        }
        if let Some(earlier) = EARLIER_SCAN_HOOK {
            earlier(root, rel, number, entry);
        }
        // Run after other hooks: their paths need the index-search conditions that `visit_scans` removes.
        if is_ours {
            visit_scans(root, rel);
        }
    }
}

unsafe extern "C-unwind" fn upper_hook(
    root: *mut PlannerInfo,
    stage: UpperRelationKind::Type,
    input: *mut RelOptInfo,
    output: *mut RelOptInfo,
    extra: *mut std::ffi::c_void,
) {
    // SAFETY: the arguments are the planner's, and this frame has nothing to drop if an error jumps over it.
    unsafe {
        if stage == UpperRelationKind::UPPERREL_ORDERED && is_marked(root) {
            visit_sort(root, input, output);
        }
        if let Some(earlier) = EARLIER_UPPER_HOOK {
            earlier(root, stage, input, output, extra);
        }
        // Review here too: a query with no table, like `SELECT snowflake_min_id(...)`, runs no other hook.
        statement::advance_if_needed(root);
    }
}

fn visitor() -> &'static Visitor {
    VISITOR.get().expect("the visitor is set before the hooks are")
}

#[pg_guard]
#[inline(never)]
unsafe extern "C-unwind" fn visit_filters(root: *mut PlannerInfo, rel: *mut RelOptInfo) {
    // SAFETY: the planner is building `rel`, and the visitor cannot keep the `Relation` beyond its call.
    let relation = unsafe { Relation::new(root, rel) };
    // Rewrite only a relation with no parent, as partitions copy their parent's rewritten conditions. This
    // hook is never called for a `UNION ALL` itself, so rewrite a union when its first table comes by.
    let Some(parent) = relation.parent() else { return (visitor().rewrite_filters)(relation) };
    if parent.is_union() && relation.is_first_table_of(parent) {
        (visitor().rewrite_filters)(parent);
    }
    (visitor().review_inheritance)(parent);
}

#[pg_guard]
#[inline(never)]
unsafe extern "C-unwind" fn offer_orders(root: *mut PlannerInfo, rel: *mut RelOptInfo) {
    // SAFETY: the planner is working on `rel`.
    let relation = unsafe { Relation::new(root, rel) };
    // Add nothing if an extension loaded after us has replaced the scans, as our paths might miss rows.
    if relation.is_empty() || !relation.has_only_plain_scans() {
        return;
    }
    if relation.has_members() {
        relation.add_partitions_in_order(visitor().rises_with);
    } else {
        relation.add_ordered_index_scans(visitor().rises_with);
    }
}

#[pg_guard]
#[inline(never)]
unsafe extern "C-unwind" fn visit_scans(root: *mut PlannerInfo, rel: *mut RelOptInfo) {
    // SAFETY: the planner is working on `rel`, and the visitor cannot keep the `Relation` beyond its call.
    let relation = unsafe { Relation::new(root, rel) };
    if relation.is_empty() {
        return;
    }
    if relation.has_members() {
        relation.add_up_members();
    }
    (visitor().review_scans)(relation);
}

#[pg_guard]
#[inline(never)]
unsafe extern "C-unwind" fn visit_sort(
    root: *mut PlannerInfo,
    input: *mut RelOptInfo,
    output: *mut RelOptInfo,
) {
    // SAFETY: the planner has just made the paths of `output`, which sort those of `input`.
    unsafe {
        if (*input).reloptkind == pg_sys::RelOptKind::RELOPT_BASEREL {
            Relation::new(root, input).offer_partitions_as_sorted(output, visitor().rises_with);
        }
    }
}
