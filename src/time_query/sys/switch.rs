//! The setting that turns our part in planning on and off.

use std::ffi::{CStr, c_void};

use pgrx::guc::{GucContext, GucFlags, GucRegistry, GucSetting};
use pgrx::pg_sys;

pub(super) static IS_ON: GucSetting<bool> = GucSetting::<bool>::new(true);

/// Any role may set it, and `EXPLAIN (SETTINGS)` shows it.
pub fn define_switch(name: &'static CStr, about: &'static CStr) {
    let (context, flags) = (GucContext::Userset, GucFlags::EXPLAIN);
    // SAFETY: the hook cannot fail, so it needs no guard.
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

/// Without this, a prepared statement would keep the very plan that the user wants to be rid of.
extern "C-unwind" fn assigning(new_value: bool, _: *mut c_void) {
    if new_value != IS_ON.get() {
        // SAFETY: this only marks the cached plans as stale, which PostgreSQL allows at any time.
        unsafe { pg_sys::ResetPlanCache() };
    }
}
