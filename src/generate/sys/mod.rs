//! The `unsafe` that only the generator needs, behind safe functions.

pub mod callbacks;
pub mod lastval;
pub mod settings_probe;
