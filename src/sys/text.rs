//! The one way in which an argument's text becomes UTF-8, whatever the database's encoding.

use std::ffi::CStr;

use pgrx::pg_sys;

/// An argument of type `text`. pgrx's own `&str` panics in a database that is not in UTF-8.
#[derive(Clone, Copy)]
pub struct Text<'a>(&'a [u8]);

impl<'a> Text<'a> {
    /// `stored` must not outlive the current memory context, in which a converted copy may be made.
    #[inline(always)]
    pub(super) fn new(stored: &'a [u8]) -> Self {
        // ASCII needs no conversion, whatever the database's encoding.
        Self(if stored.is_ascii() { stored } else { convert(stored) })
    }

    #[inline(always)]
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }
}

/// Converts from the database's encoding. If `text` has no equivalent in UTF-8, PostgreSQL raises an error.
pub fn read(text: &[u8]) -> String {
    String::from_utf8_lossy(convert(text)).into_owned()
}

#[cold]
fn convert(text: &[u8]) -> &[u8] {
    let (start, utf8) = (text.as_ptr().cast(), pg_sys::pg_enc::PG_UTF8 as _);
    // SAFETY: a PostgreSQL value is under 1 GB, so its length fits. The result is `text` itself, or else a C
    // string in the current memory context, which neither caller keeps beyond the running call.
    unsafe {
        match pg_sys::pg_server_to_any(start, text.len() as _, utf8).cast_const() {
            same if same == start => text,
            converted => CStr::from_ptr(converted).to_bytes(),
        }
    }
}
