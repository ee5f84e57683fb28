//! The `unsafe` that only the way to the stores needs, behind safe functions.

pub mod library;
pub mod log_filter;
