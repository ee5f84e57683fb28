//! The limits of daily counters.

/// The longest key, in UTF-8.
pub const MAX_KEY_BYTES: usize = 256;

/// The largest counter that the `daily` layout holds.
pub const MAX_COUNTER: i64 = u32::MAX as i64;

/// How many keys can be in use at once. Tests have few, so that they have to reuse entries.
pub const LIVE_KEYS: usize = if cfg!(test) { 2 } else { 1024 };
