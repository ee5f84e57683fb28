//! The forms that an ID takes outside its table: encrypted, as text, as 128 bits, as a shard.
//! Users store these, so no output may ever change.

pub mod cipher;
pub mod shard;
#[cfg(test)]
mod tests;
pub mod text;
pub mod wide;
