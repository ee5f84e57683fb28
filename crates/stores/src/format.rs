//! What the records of all stores have in common.

use engine::lease::protocol::StoreError;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Each record carries this. A client leaves a record of any other version alone.
pub const VERSION: u32 = 1;

const ESCAPED_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub fn unknown_record() -> StoreError {
    StoreError::Unusable(format!("the lease record is not of version {VERSION}"))
}

/// A namespace as plain ASCII with no slash or dot, so that it stays one name in a path.
pub fn escaped(namespace: &str) -> String {
    utf8_percent_encode(namespace, ESCAPED_IN_NAMES).to_string()
}
