//! The one way in which an argument's text becomes a Rust string, whatever the database's encoding.

use std::borrow::Cow;
use std::ffi::CStr;

use pgrx::callconv::{Arg, ArgAbi};
use pgrx::{impl_sql_translatable, pg_sys};

/// An argument of type `text`. pgrx's own `&str` panics in a database that is not in UTF-8.
pub struct Text(String);

impl Text {
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl_sql_translatable!(Text, "text");

// SAFETY: the install script declares such an argument as `text`, and its function as STRICT.
unsafe impl<'fcx> ArgAbi<'fcx> for Text {
    unsafe fn unbox_arg_unchecked(arg: Arg<'_, 'fcx>) -> Self {
        // SAFETY: the argument is not null, and a `text` is stored like a `bytea`.
        Self(read(unsafe { arg.unbox_unchecked() }).into_owned())
    }
}

/// Converts from the database's encoding. If `text` has no equivalent in UTF-8, PostgreSQL raises an error.
pub fn read(text: &[u8]) -> Cow<'_, str> {
    let (start, utf8) = (text.as_ptr().cast(), pg_sys::pg_enc::PG_UTF8 as _);
    // SAFETY: a PostgreSQL value is under 1 GB, so its length fits. The result is `text` itself, or else a C
    // string in the current memory context, which is copied at once.
    unsafe {
        match pg_sys::pg_server_to_any(start, text.len() as _, utf8).cast_const() {
            same if same == start => String::from_utf8_lossy(text),
            converted => CStr::from_ptr(converted).to_string_lossy().into_owned().into(),
        }
    }
}
