//! What every other part of the engine builds on: times, errors for users, and one atomic type.

pub mod atom;
pub mod diagnostic;
pub mod memo;
pub mod redact;
pub mod time;
