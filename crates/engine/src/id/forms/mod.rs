//! The forms that an ID takes outside its table: encrypted, as text, as a UUID or ULID, and as a shard
//! number. Users store these, so no output may ever change. A new alphabet is a constant in `text.rs`. Any
//! other new form gets a file here, and its SQL function goes into the extension's `src/id/forms.rs`.

pub mod cipher;
pub mod shard;
#[cfg(test)]
mod tests;
pub mod text;
pub mod wide;
