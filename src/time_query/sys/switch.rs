//! The setting `snowflake_id.time_queries`, which turns the planner hooks on and off.

use std::ffi::{CStr, c_void};

use pgrx::guc::{GucContext, GucFlags, GucRegistry, GucSetting};
use pgrx::pg_sys;

pub(super) static IS_ON: GucSetting<bool> = GucSetting::<bool>::new(true);

/// Any role may set it, and `EXPLAIN (SETTINGS)` shows it.
pub fn define_switch(name: &'static CStr, about: &'static CStr) {
    let (context, flags) = (GucContext::Userset, GucFlags::EXPLAIN);
    // SAFETY: the assign hook cannot fail, so it needs no `#[pg_guard]`.
    unsafe {
        GucRegistry::define_bool_guc_with_hooks(
            name,
            about,
            c"",
            &IS_ON,
            context,
            flags,
            None,
            Some(assigning),
            None,
        );
    }
}

/// Invalidates cached plans when the setting changes, or a prepared statement would keep its old plan.
extern "C-unwind" fn assigning(new_value: bool, _: *mut c_void) {
    if new_value != IS_ON.get() {
        // SAFETY: this only marks the cached plans as stale, which PostgreSQL allows at any time.
        unsafe { pg_sys::ResetPlanCache() };
    }
}
