//! The one way in which an argument's text becomes a Rust string, whatever the database's encoding.

use std::borrow::Cow;
use std::ffi::CStr;

use pgrx::pg_sys;

/// `text` is a function's argument. If it has no equivalent in UTF-8, PostgreSQL raises its own error.
pub fn read(text: &[u8]) -> Cow<'_, str> {
    let (start, utf8) = (text.as_ptr().cast(), pg_sys::pg_enc::PG_UTF8 as _);
    // SAFETY: an argument has less than 1 GB. The result is `text` itself, or else a C string in
    // the current memory context, which is copied at once.
    unsafe {
        match pg_sys::pg_server_to_any(start, text.len() as _, utf8).cast_const() {
            same if same == start => String::from_utf8_lossy(text),
            converted => CStr::from_ptr(converted).to_string_lossy().into_owned().into(),
        }
    }
}
