//! The files that a URL names. Each is read for every new connection, so that a renewed password or
//! certificate needs no reload.

use std::path::Path;

use crate::engine::lease::protocol::StoreError;

/// Enough for a bundle of all public authorities, and a limit for a file that never ends.
const MAX_BYTES: u64 = 1 << 20;

/// `option` names the file in errors, which quote no part of a URL.
pub fn read(option: &str, file: &Path) -> Result<Vec<u8>, StoreError> {
    let read = || match std::fs::metadata(file)? {
        about if about.is_file() && about.len() <= MAX_BYTES => std::fs::read(file),
        _ => Err(std::io::Error::other("it is not a regular file of at most 1 MB")),
    };
    read().map_err(|error| unreadable(option, error))
}

pub fn unreadable(option: &str, why: impl std::fmt::Display) -> StoreError {
    let option = option.trim_end_matches("_file");
    StoreError::BadUrl(format!("cannot read its {option} file: {why}"))
}
