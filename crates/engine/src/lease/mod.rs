//! Keeps two servers from using the same worker ID (here also called a *number*). Either they lease their
//! numbers from a shared store, or a server with a fixed number warns when it seems to be a copy of another.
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
