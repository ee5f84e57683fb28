//! Where each background worker starts.

use pgrx::pg_guard;
use pgrx::pg_sys::Datum;

use crate::pg::{daily, lease, reload};

#[pg_guard]
// SAFETY: for this and the next two, the name is this library's alone.
#[unsafe(no_mangle)]
extern "C-unwind" fn snowflake_lease_main(_argument: Datum) {
    lease::run();
}

#[pg_guard]
#[unsafe(no_mangle)]
extern "C-unwind" fn snowflake_counters_main(_argument: Datum) {
    daily::worker::run();
}

#[pg_guard]
#[unsafe(no_mangle)]
extern "C-unwind" fn snowflake_witness_main(_argument: Datum) {
    reload::probe();
}
