//! The `unsafe` that only daily counters need, behind safe functions.

pub mod condition_variable;
