//! The portable edition: plain SQL that an ordinary owner loads, mostly on servers without the library.

mod conformance;
mod generator;
mod identity;
mod leaps;
mod loading;
mod moves;
mod online;
mod rights;
mod spellings;

/// A clock that stands still.
const FROZEN: &str = "2027-01-01 00:00:00";
