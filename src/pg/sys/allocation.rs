//! Where a named piece of shared memory comes from.
//!
//! It comes from the room that PostgreSQL keeps spare, so nothing needs preloading. But the lock
//! table grows into that room and never gives it back. A piece that no longer fits goes into dynamic
//! shared memory, and since the room only shrinks, every later process looks for it there too.

use std::ffi::{CStr, c_void};
use std::path::PathBuf;

use pgrx::pg_sys::panic::ErrorReport;
use pgrx::{PgLogLevel, PgSqlErrorCode, PgTryBuilder, pg_sys};

/// The start of a dynamic segment holds the piece's name. This keeps the piece aligned.
const LABEL_BYTES: usize = pg_sys::PG_CACHE_LINE_SIZE as usize;

/// Memory that is aligned to a cache line and lasts as long as the process, and whether it is new.
///
/// # Safety
/// The caller must hold `AddinShmemInitLock`, and always ask for the same size under one name.
pub(super) unsafe fn find_or_make(name: &CStr, size: usize) -> (*mut c_void, bool) {
    // SAFETY: as the caller promises.
    unsafe { in_spare_room(name, size).unwrap_or_else(|| in_dynamic_segment(name, size)) }
}

unsafe fn in_spare_room(name: &CStr, size: usize) -> Option<(*mut c_void, bool)> {
    // SAFETY: ShmemInitStruct releases its lock and takes its entry back before it raises this
    // error, so nothing needs aborting. Raising it zeroes the count of held-off interrupts, in which
    // the caller's lock has a share.
    unsafe {
        let held_off = pg_sys::InterruptHoldoffCount;
        let attempt = || {
            let mut found = false;
            Some((pg_sys::ShmemInitStruct(name.as_ptr(), size, &mut found), !found))
        };
        let piece = PgTryBuilder::new(attempt)
            .catch_when(PgSqlErrorCode::ERRCODE_OUT_OF_MEMORY, |_| None)
            .execute();
        pg_sys::InterruptHoldoffCount = held_off;
        piece
    }
}

/// A file tells other processes the segment's handle. It outlives a restart, after which the handle
/// is nobody's or another segment's, so the label is checked.
unsafe fn in_dynamic_segment(name: &CStr, size: usize) -> (*mut c_void, bool) {
    let file = PathBuf::from("pg_dynshmem").join(&*name.to_string_lossy());
    let (label, length) = (name.to_bytes_with_nul(), LABEL_BYTES + size);
    let handle = match std::fs::read(&file) {
        Ok(bytes) => bytes.try_into().ok().map(pg_sys::dsm_handle::from_le_bytes),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => None,
        // To go on would make a second generator beside one that may exist.
        Err(error) => fail(&file, &error),
    };
    // SAFETY: a segment is read only within its length. Pinning keeps it for the life of the server,
    // and its mapping for the life of this process. Until then an error frees it.
    unsafe {
        let start = |segment| pg_sys::dsm_segment_address(segment).cast::<u8>();
        let existing = handle.map(|handle| pg_sys::dsm_attach(handle));
        if let Some(segment) = existing.filter(|segment| !segment.is_null()) {
            if pg_sys::dsm_segment_map_length(segment) >= length
                && std::slice::from_raw_parts(start(segment), label.len()) == label
            {
                pg_sys::dsm_pin_mapping(segment);
                return (start(segment).add(LABEL_BYTES).cast(), false);
            }
            pg_sys::dsm_detach(segment);
        }
        let segment = pg_sys::dsm_create(length, 0);
        start(segment).write_bytes(0, length);
        start(segment).copy_from_nonoverlapping(label.as_ptr(), label.len());
        let handle = pg_sys::dsm_segment_handle(segment).to_le_bytes();
        std::fs::write(&file, handle).unwrap_or_else(|error| fail(&file, &error));
        pg_sys::dsm_pin_segment(segment);
        pg_sys::dsm_pin_mapping(segment);
        (start(segment).add(LABEL_BYTES).cast(), true)
    }
}

fn fail(file: &std::path::Path, error: &std::io::Error) -> ! {
    let message = format!("could not use file \"{}\": {error}", file.display());
    ErrorReport::new(PgSqlErrorCode::ERRCODE_IO_ERROR, message, "snowflake_id")
        .set_detail("It locates the generator's memory, now that the lock table has used up the spare room.")
        .set_hint("Check the disk of the data directory, or preload snowflake_id and restart.")
        .report(PgLogLevel::ERROR);
    unreachable!("an ERROR does not return")
}
