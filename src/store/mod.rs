//! The way to the stores that servers share. Nothing here knows of the server that it runs in.
//!
//! A background worker uses a [`link`] to start the program in `src/main.rs`, and sends it the
//! messages of [`wire`]. That program holds the `clients`, one for each kind of store.

#![forbid(unsafe_code)]

#[cfg(feature = "clients")]
pub mod clients;
pub mod link;
pub mod url;
pub mod wire;
