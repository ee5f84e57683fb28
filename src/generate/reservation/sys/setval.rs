//! Sees the statement by which a restore sets a sequence: `SELECT setval('name', 123, true)`.
//!
//! `pg_upgrade` restores the reservation that way, and so does a dump made with release 1.0.0. A sequence
//! does not record who has set it, so only an executor hook can tell whether a superuser did.

use std::sync::OnceLock;

use pgrx::pg_sys::{self, NodeTag, Oid, QueryDesc};
use pgrx::{is_a, pg_guard};

static OBSERVER: OnceLock<fn(Oid, i64)> = OnceLock::new();
static mut EARLIER_HOOK: pg_sys::ExecutorFinish_hook_type = None;

/// `observer` gets the sequence and the value, once such a statement has run.
pub fn observe(observer: fn(Oid, i64)) {
    // If loading fails further on, `_PG_init` runs again, and the hook must not chain to itself.
    if OBSERVER.set(observer).is_ok() {
        // SAFETY: only a process's main thread runs queries or loads libraries.
        unsafe {
            EARLIER_HOOK = pg_sys::ExecutorFinish_hook;
            pg_sys::ExecutorFinish_hook = Some(finish_hook);
        }
    }
}

// Declared here because pgrx's binding wraps the call in an error guard, which would slow every statement.
unsafe extern "C-unwind" {
    fn standard_ExecutorFinish(query: *mut QueryDesc);
}

unsafe extern "C-unwind" fn finish_hook(query: *mut QueryDesc) {
    // SAFETY: the argument is the executor's. This frame has nothing to drop, so an error in the
    // earlier hook may jump over it.
    unsafe {
        EARLIER_HOOK.unwrap_or(standard_ExecutorFinish)(query);
        if let Some((sequence, value)) = constant_setval(&*query) {
            tell_observer(sequence, value);
        }
    }
}

#[pg_guard]
extern "C-unwind" fn tell_observer(sequence: Oid, value: i64) {
    OBSERVER.get().inspect(|observer| observer(sequence, value));
}

/// # Safety
/// `query` must have been run, and not yet ended.
unsafe fn constant_setval(query: &QueryDesc) -> Option<(Oid, i64)> {
    // SAFETY: each node is read as the type that its tag names, and a list only within its length.
    unsafe {
        let item = |list: *mut pg_sys::List, index: usize, tag: NodeTag| {
            let list = list.as_ref().filter(|list| index < list.length as usize)?;
            Some((*list.elements.add(index)).ptr_value).filter(|&node| is_a(node.cast(), tag))
        };
        let plan = (*query.plannedstmt).planTree;
        if !is_a(plan.cast(), NodeTag::T_Result) || (*query.estate).es_processed == 0 {
            return None;
        }
        let target = item((*plan).targetlist, 0, NodeTag::T_TargetEntry)?;
        let expr = (*target.cast::<pg_sys::TargetEntry>()).expr;
        let call =
            is_a(expr.cast(), NodeTag::T_FuncExpr).then(|| &*expr.cast::<pg_sys::FuncExpr>())?;
        let setvals = [pg_sys::F_SETVAL_REGCLASS_INT8, pg_sys::F_SETVAL_REGCLASS_INT8_BOOL];
        if !setvals.contains(&call.funcid.to_u32()) {
            return None;
        }
        let argument = |index| {
            let constant = &*item(call.args, index, NodeTag::T_Const)?.cast::<pg_sys::Const>();
            (!constant.constisnull).then(|| constant.constvalue.value())
        };
        Some((Oid::from(argument(0)? as u32), argument(1)? as i64))
    }
}
