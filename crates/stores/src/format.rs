//! What the records of all stores have in common.

use engine::lease::protocol::StoreError;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// The version of the stored format. A client refuses to use or overwrite a record of another version.
pub const VERSION: u32 = 1;

const ESCAPED_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub fn unknown_record() -> StoreError {
    StoreError::Unusable(format!("the lease record is not of version {VERSION}"))
}

/// Escapes a namespace to ASCII without slashes or dots, so that it is a single component of a path.
pub fn escaped(namespace: &str) -> String {
    utf8_percent_encode(namespace, ESCAPED_IN_NAMES).to_string()
}
