//! Defining settings, and what PostgreSQL knows of where their values came from.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::RangeInclusive;

use pgrx::guc::{GucContext::Sighup, GucEnum, GucFlags, GucRegistry, GucSetting};
use pgrx::pg_sys::{self, GucSource};

use super::timestamp::Timestamptz;

thread_local!(static ON_ASSIGN: Cell<fn()> = const { Cell::new(|| {}) });

/// Has `callback`, which must not fail, run just before any of our settings is given a value.
pub fn on_assign(callback: fn()) {
    ON_ASSIGN.set(callback);
}

extern "C-unwind" fn assigning_number(_: c_int, _: *mut c_void) {
    ON_ASSIGN.get()();
}

extern "C-unwind" fn assigning_text(_: *const c_char, _: *mut c_void) {
    ON_ASSIGN.get()();
}

pub enum Kind<Choices: GucEnum + 'static> {
    Number(&'static GucSetting<i32>, RangeInclusive<i32>),
    Choice(&'static GucSetting<Choices>),
    Text(&'static GucSetting<Option<CString>>),
}

/// Defines a setting for the whole server, which a reload can change.
pub fn define(
    name: &'static CStr,
    about: &'static CStr,
    kind: Kind<impl GucEnum>,
    flags: GucFlags,
) {
    macro_rules! call {
        ($define:ident, $hook:ident, $($setting:expr),+) => {
            // SAFETY: the assign hook cannot fail, so it needs no `#[pg_guard]`.
            unsafe { GucRegistry::$define(name, about, c"", $($setting,)+ Sighup, flags, None, Some($hook), None) }
        };
    }
    match kind {
        Kind::Number(setting, range) => {
            let (min, max) = range.into_inner();
            call!(define_int_guc_with_hooks, assigning_number, setting, min, max);
        }
        Kind::Choice(setting) => call!(define_enum_guc_with_hooks, assigning_number, setting),
        Kind::Text(setting) => call!(define_string_guc_with_hooks, assigning_text, setting),
    }
}

/// Makes a misspelt setting a warning, and from PostgreSQL 15 on an error.
pub fn reserve_prefix(prefix: &'static CStr) {
    #[cfg(feature = "pg14")]
    use pg_sys::EmitWarningsOnPlaceholders as reserve;
    #[cfg(not(feature = "pg14"))]
    use pg_sys::MarkGUCPrefixReserved as reserve;
    // SAFETY: the string outlives the process.
    unsafe { reserve(prefix.as_ptr()) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Default,
    /// A configuration file, or the postmaster's command line.
    Server,
    /// `SET`, a connection option, or a role's or database's default.
    Session,
}

/// Where a setting's value came from. This also works for a name that is not defined yet, but has been set.
pub fn origin(name: &CStr) -> Origin {
    let Some(setting) = find(name) else { return Origin::Default };
    match setting.source.max(setting.reset_source) {
        GucSource::PGC_S_DEFAULT => Origin::Default,
        source if source <= GucSource::PGC_S_ARGV => Origin::Server,
        _ => Origin::Session,
    }
}

#[cfg(not(any(feature = "pg14", feature = "pg15")))]
fn find(name: &CStr) -> Option<pg_sys::config_generic> {
    // SAFETY: gives a live setting, or null. It creates nothing and raises no error.
    unsafe {
        pg_sys::find_option(name.as_ptr(), false, true, pg_sys::DEBUG1 as _).as_ref().copied()
    }
}

#[cfg(any(feature = "pg14", feature = "pg15"))]
fn find(name: &CStr) -> Option<pg_sys::config_generic> {
    // SAFETY: the array has that many live settings, each with a name.
    unsafe {
        let count = pg_sys::GetNumConfigOptions() as usize;
        let all = std::slice::from_raw_parts(pg_sys::get_guc_variables(), count);
        let is_named =
            |other| CStr::from_ptr(other).to_bytes().eq_ignore_ascii_case(name.to_bytes());
        all.iter().map(|&setting| *setting).find(|setting| is_named(setting.name))
    }
}

/// When this process, or the postmaster before it forked, last read the configuration.
pub fn loaded_at() -> Timestamptz {
    // SAFETY: a plain variable of this process.
    Timestamptz(unsafe { pg_sys::PgReloadTime })
}

/// Whether a reload was signalled but not yet done. A backend reloads only between statements.
pub fn is_reload_pending() -> bool {
    // SAFETY: a flag that a signal handler sets, hence the volatile read.
    unsafe { (&raw const pg_sys::ConfigReloadPending).read_volatile() != 0 }
}

/// True in another extension's background worker, which may ignore reloads, as pg_cron's jobs do.
pub fn may_miss_reloads() -> bool {
    // SAFETY: null in any process but a background worker, whose library's name ends in a zero.
    unsafe {
        (pg_sys::MyBgworkerEntry.as_ref())
            .is_some_and(|me| CStr::from_ptr(me.bgw_library_name.as_ptr()) != c"snowflake_id")
    }
}

/// A parallel worker copies its settings from its leader, and so may not have the server's.
pub fn is_parallel_worker() -> bool {
    // SAFETY: a plain variable of this process.
    unsafe { pg_sys::ParallelWorkerNumber >= 0 }
}
