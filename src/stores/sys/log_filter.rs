//! Hides the stores' URLs, which hold passwords, in the server's log, by the rules of `engine::base::redact`.

use std::ffi::{CStr, CString, c_char};

use engine::base::redact;
use pgrx::{PgSqlErrorCode, pg_sys};

static mut EARLIER: pg_sys::emit_log_hook_type = None;

/// Call this only while the library is being preloaded.
pub fn install() {
    // SAFETY: the postmaster has one thread, and is the only process yet.
    unsafe {
        EARLIER = pg_sys::emit_log_hook;
        pg_sys::emit_log_hook = Some(filter);
    }
}

#[pgrx::pg_guard]
unsafe extern "C-unwind" fn filter(report: *mut pg_sys::ErrorData) {
    // SAFETY: PostgreSQL passes the report that it is about to write. Its texts are null or end in
    // a zero, and it frees the message afterwards, so the new one is allocated as the old one was.
    unsafe {
        let pg_sys::ErrorData { message_id, message, assoc_context, sqlerrcode, .. } = *report;
        let statement = bytes(pg_sys::debug_query_string);
        let setting = redact::set_by(statement);
        (*report).hide_stmt |= setting.is_some();
        let is_syntax = sqlerrcode == PgSqlErrorCode::ERRCODE_SYNTAX_ERROR as i32;
        let safe = match setting {
            Some(setting) if is_syntax => Some(redact::syntax_error(setting)),
            Some(setting) => redact::quoted_statement(bytes(message), statement, setting),
            None => redact::change(bytes(message_id), bytes(message)),
        };
        if let Some(safe) = safe.and_then(|safe| CString::new(safe).ok()) {
            (*report).message = pg_sys::MemoryContextStrdup(assoc_context, safe.as_ptr());
            pg_sys::pfree(message.cast());
        }
        if let Some(earlier) = EARLIER {
            pg_sys::ffi::pg_guard_ffi_boundary(|| earlier(report));
        }
    }
}

/// # Safety
/// `pointer` is null, or a string that ends in a zero and outlives the result.
unsafe fn bytes<'a>(pointer: *const c_char) -> &'a [u8] {
    // SAFETY: as the caller promises.
    if pointer.is_null() { &[] } else { unsafe { CStr::from_ptr(pointer) }.to_bytes() }
}
