//! Reads the files that a URL names. Clients read them again for every new connection, so that a
//! renewed password or certificate needs no reload.

use std::path::Path;

use engine::lease::protocol::StoreError;

use crate::url::Password;

/// Enough for a bundle of all public certificate authorities.
const MAX_BYTES: u64 = 1 << 20;

/// Errors name the file by its `option` and not by its path, as any part of a URL may be a password.
pub fn read(option: &str, file: &Path) -> Result<Vec<u8>, StoreError> {
    let read = || match std::fs::metadata(file)? {
        about if about.is_file() && about.len() <= MAX_BYTES => std::fs::read(file),
        _ => Err(std::io::Error::other("it is not a regular file of at most 1 MB")),
    };
    read().map_err(|error| unreadable(option, error))
}

pub fn text(option: &str, file: &Path) -> Result<String, StoreError> {
    String::from_utf8(read(option, file)?).map_err(|_| unreadable(option, "it is not UTF-8"))
}

/// The line break that an editor or `echo` puts at a file's end is no part of the password.
pub fn password(password: &Password) -> Result<String, StoreError> {
    match password {
        Password::Typed(typed) => Ok(typed.clone()),
        Password::File(file) => Ok(text("password", file)?.trim_end_matches(['\r', '\n']).into()),
    }
}

pub fn unreadable(option: &str, why: impl std::fmt::Display) -> StoreError {
    StoreError::BadUrl(format!("cannot read its {option} file: {why}"))
}
