//! The `unsafe` that only `src/stores` needs, behind safe functions.

pub mod log_filter;
