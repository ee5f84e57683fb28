//! A short-lived background worker that reads the server's settings for a session which cannot.

use pgrx::bgworkers::{BackgroundWorkerBuilder, BgWorkerStartTime};
use pgrx::pg_sys;

/// Runs the probe and waits, cancellably, until it ends. False if no background worker slot is free.
pub fn run() -> bool {
    // SAFETY: a plain variable of this process.
    let me = unsafe { pg_sys::MyProcPid };
    let probe = BackgroundWorkerBuilder::new("snowflake_id settings")
        .set_library("snowflake_id")
        .set_function("snowflake_settings_probe_main")
        .enable_shmem_access(None)
        .set_start_time(BgWorkerStartTime::ConsistentState)
        .set_notify_pid(me);
    probe.load_dynamic().is_ok_and(|running| running.wait_for_shutdown().is_ok())
}
