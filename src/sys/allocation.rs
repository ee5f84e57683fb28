//! Where a named piece of shared memory comes from.
//!
//! A piece comes from the spare room in PostgreSQL's main shared memory, so nothing needs preloading. But the
//! lock table grows into that room and never gives it back. A piece that no longer fits goes into a dynamic
//! segment. The room only shrinks, so every later process also fails to fit the piece, and finds the segment.

use std::ffi::{CStr, c_void};
use std::path::PathBuf;

use pgrx::pg_sys::panic::ErrorReport;
use pgrx::{PgLogLevel, PgSqlErrorCode, PgTryBuilder, pg_sys};

/// A dynamic segment starts with a *label*, the piece's name. This length keeps the piece behind it aligned.
const LABEL_BYTES: usize = pg_sys::PG_CACHE_LINE_SIZE as usize;

/// Memory that is aligned to a cache line and lasts as long as the process, and whether it is new.
///
/// # Safety
/// The caller must hold `AddinShmemInitLock`, and always ask for the same size under one name.
pub(super) unsafe fn find_or_make(name: &CStr, size: usize) -> (*mut c_void, bool) {
    // SAFETY: as the caller promises.
    unsafe { in_spare_room(name, size).unwrap_or_else(|| in_dynamic_segment(name, size)) }
}

/// Raises an error if a dynamic segment holds another piece of this name than `ours`. Another release, with a
/// larger piece, may have had to use a segment although the spare room was enough for this library's piece.
///
/// # Safety
/// The caller must hold `AddinShmemInitLock`.
pub(super) unsafe fn refuse_another(name: &CStr, ours: *mut c_void) {
    // SAFETY: as the caller promises.
    if unsafe { find_dynamic(name) }.is_some_and(|(piece, _)| piece != ours) {
        refuse(name);
    }
}

unsafe fn in_spare_room(name: &CStr, size: usize) -> Option<(*mut c_void, bool)> {
    // SAFETY: ShmemInitStruct releases its lock and removes its entry before it raises either error, so the
    // error can be caught without an abort. An error zeroes `InterruptHoldoffCount`, which must be restored
    // because the lock that the caller holds is counted there.
    unsafe {
        let held_off = pg_sys::InterruptHoldoffCount;
        let attempt = || {
            let mut found = false;
            Some((pg_sys::ShmemInitStruct(name.as_ptr(), size, &mut found), !found))
        };
        let piece = PgTryBuilder::new(attempt)
            .catch_when(PgSqlErrorCode::ERRCODE_OUT_OF_MEMORY, |_| None)
            // This error means that the name is registered with another size.
            .catch_when(PgSqlErrorCode::ERRCODE_INTERNAL_ERROR, |_| refuse(name))
            .execute();
        pg_sys::InterruptHoldoffCount = held_off;
        piece
    }
}

#[cold]
#[inline(never)]
unsafe fn in_dynamic_segment(name: &CStr, size: usize) -> (*mut c_void, bool) {
    // SAFETY: the new segment has room for the label and the piece. Pinning keeps the segment for the
    // life of the server, and its mapping for the life of this process. Until then an error frees it.
    unsafe {
        match find_dynamic(name) {
            Some((piece, found_size)) if found_size == size => return (piece, false),
            Some(_) => refuse(name),
            None => {}
        }
        let segment = pg_sys::dsm_create(LABEL_BYTES + size, 0);
        let start = pg_sys::dsm_segment_address(segment);
        start.copy_from_nonoverlapping(name.as_ptr().cast(), name.count_bytes() + 1);
        let (file, handle) = (handle_file(name), pg_sys::dsm_segment_handle(segment));
        std::fs::write(&file, handle.to_le_bytes()).unwrap_or_else(|error| fail(&file, &error));
        pg_sys::dsm_pin_segment(segment);
        pg_sys::dsm_pin_mapping(segment);
        (start.add(LABEL_BYTES), true)
    }
}

/// The file tells other processes the handle of the piece's dynamic segment.
fn handle_file(name: &CStr) -> PathBuf {
    PathBuf::from("pg_dynshmem").join(&*name.to_string_lossy())
}

/// The piece in a dynamic segment and its size, if there is one. The file outlives a restart, after
/// which its handle names no segment or somebody else's, so the segment's label is checked.
unsafe fn find_dynamic(name: &CStr) -> Option<(*mut c_void, usize)> {
    let (file, label) = (handle_file(name), name.to_bytes_with_nul());
    let handle = match std::fs::read(&file) {
        Ok(bytes) => pg_sys::dsm_handle::from_le_bytes(bytes.try_into().ok()?),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return None,
        // Raise any other error: taking it for "no piece" could create a second generator.
        Err(error) => fail(&file, &error),
    };
    // SAFETY: a segment is read only within its length, and detached only if it was attached here.
    unsafe {
        let mapped = pg_sys::dsm_find_mapping(handle);
        let segment = if mapped.is_null() { pg_sys::dsm_attach(handle).as_mut()? } else { mapped };
        let start = pg_sys::dsm_segment_address(segment);
        let size = pg_sys::dsm_segment_map_length(segment).saturating_sub(LABEL_BYTES);
        if size > 0 && std::slice::from_raw_parts(start.cast::<u8>(), label.len()) == label {
            pg_sys::dsm_pin_mapping(segment);
            return Some((start.add(LABEL_BYTES), size));
        }
        if mapped.is_null() {
            pg_sys::dsm_detach(segment);
        }
        None
    }
}

pub(super) fn refuse(name: &CStr) -> ! {
    let message =
        "this server is running a version of snowflake_id with another format of shared memory";
    ErrorReport::new(
        PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        message,
        "snowflake_id",
    )
    .set_detail(format!(
        "The two libraries cannot share {name:?}, and two generators could repeat IDs."
    ))
    .set_hint("Restart the server, so that only the installed library runs.")
    .report(PgLogLevel::ERROR);
    unreachable!("an ERROR does not return")
}

fn fail(file: &std::path::Path, error: &std::io::Error) -> ! {
    let message = format!("could not use file \"{}\": {error}", file.display());
    ErrorReport::new(PgSqlErrorCode::ERRCODE_IO_ERROR, message, "snowflake_id")
        .set_detail("It locates the generator's memory, now that the lock table has used up the spare room.")
        .set_hint("Check the disk of the data directory, or preload snowflake_id and restart.")
        .report(PgLogLevel::ERROR);
    unreachable!("an ERROR does not return")
}
