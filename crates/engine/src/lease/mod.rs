//! Keeping servers' worker numbers apart: by leasing them from a store that many servers share, or
//! for a fixed number by noticing a copy.
//!
//! The [`Keeper`] runs in the server and makes the requests of [`protocol`]. [`assign`] answers
//! them from a store's [`records`].

mod accept_error;
pub mod assign;
mod keeper;
pub mod origin;
pub mod protocol;
pub mod records;

pub use accept_error::AcceptError;
pub use keeper::Keeper;
