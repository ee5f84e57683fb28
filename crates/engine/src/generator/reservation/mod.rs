//! The durable record that lets a database start above its own IDs. No ID is returned unless a flushed record
//! lies beyond its date. The record runs a *window* ahead, so it costs a few writes a second at any rate, and
//! none at rest.

mod inheritance;
pub mod record;
mod renewal;
mod repair;
mod window;

pub use inheritance::Inheritance;
pub use renewal::Reservation;
pub use repair::{accept_clock, begin, is_refused, restore, rewind, summary};
