//! The `unsafe` that reads and writes the reservation's sequences, behind safe functions.

pub mod pages;
mod sequence;
pub mod setval;
pub mod wal;
