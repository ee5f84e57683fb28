//! Flushing the write-ahead log.

use engine::generator::host::Lsn;
use pgrx::pg_sys;

pub fn is_flushed(lsn: Lsn) -> bool {
    // SAFETY: only compares positions.
    !unsafe { pg_sys::XLogNeedsFlush(lsn) }
}

/// If the log cannot be written, PostgreSQL stops the server, and the caller gets no ID.
pub fn flush(lsn: Lsn) {
    // SAFETY: `lsn` was read from a page, so the log reaches that far.
    unsafe { pg_sys::XLogFlush(lsn) };
}

/// Has the WAL writer flush, as it does after a commit with `synchronous_commit` off.
pub fn flush_soon(lsn: Lsn) {
    // SAFETY: `lsn` was read from a page, so the log reaches that far.
    unsafe { pg_sys::XLogSetAsyncXactLSN(lsn) };
}
