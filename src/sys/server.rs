//! Facts about the running server.

use std::ffi::CStr;

use pgrx::pg_sys;

#[cfg(any(feature = "pg14", feature = "pg15"))]
use pg_sys::pgstat_fetch_stat_local_beentry as process_at;
#[cfg(not(any(feature = "pg14", feature = "pg15")))]
use pg_sys::pgstat_get_local_beentry_by_index as process_at;

use super::timestamp::Timestamptz;

pub struct Process {
    pub pid: i32,
    pub started_at: Timestamptz,
}

pub fn is_standby() -> bool {
    // SAFETY: reads shared memory, to which this process is attached.
    unsafe { pg_sys::RecoveryInProgress() }
}

pub fn database() -> u32 {
    // SAFETY: a plain variable of this process.
    unsafe { pg_sys::MyDatabaseId }.to_u32()
}

pub fn has_database(oid: u32) -> bool {
    // SAFETY: a catalog read inside a transaction. A database that is missing gives null.
    !unsafe { pg_sys::get_database_name(oid.into()) }.is_null()
}

/// Whether the setting `fsync` is on.
pub fn syncs_files() -> bool {
    // SAFETY: a plain variable of this process.
    unsafe { pg_sys::enableFsync }
}

pub fn postmaster() -> Process {
    // SAFETY: plain variables, inherited from the postmaster.
    unsafe { Process { pid: pg_sys::PostmasterPid, started_at: Timestamptz(pg_sys::PgStartTime) } }
}

/// The WAL writer, which starts anew whenever recovery has finished: after a start, a crash or a promotion.
pub fn wal_writer() -> Option<Process> {
    // SAFETY: the entries are this transaction's own copy of pg_stat_activity, counted from 1.
    unsafe {
        (1..=pg_sys::pgstat_fetch_stat_numbackends())
            .filter_map(|index| Some(&process_at(index).as_ref()?.backendStatus))
            .find(|process| process.st_backendType == pg_sys::BackendType::B_WAL_WRITER)
            .map(|process| Process {
                pid: process.st_procpid,
                started_at: Timestamptz(process.st_proc_start_timestamp),
            })
    }
}

/// The unit of a process's start time in `/proc`.
pub fn clock_ticks_per_second() -> i64 {
    // SAFETY: takes no pointer.
    unsafe { libc::sysconf(libc::_SC_CLK_TCK) }
}

/// A random name that Linux makes up each time that the machine starts.
pub fn boot_id() -> Option<String> {
    Some(std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().into())
}

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// `host:port`, and the `cluster_name` if one is set.
pub fn label() -> String {
    let host = host_name();
    // SAFETY: settings that are fixed at the server's start. The name is never null.
    let (port, name) = unsafe { (pg_sys::PostPortNumber, CStr::from_ptr(pg_sys::cluster_name)) };
    if name.is_empty() {
        format!("{host}:{port}")
    } else {
        format!("{host}:{port} ({})", name.to_string_lossy())
    }
}
