//! Every rule of the extension, with no PostgreSQL, no I/O, no clock reads and no `unsafe`.
//!
//! Each module imports only from those before it: `base`, `id`, `generator`, `lease`, `daily`, `wire`, `sim`.

#![forbid(unsafe_code)]

pub mod base;
pub mod daily;
pub mod generator;
pub mod id;
pub mod lease;
#[cfg(all(test, not(feature = "model")))]
mod sim;
pub mod wire;
