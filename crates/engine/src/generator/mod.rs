//! How an ID is generated. A call starts in `backend`, and goes through `authorize` when it has no permit.
//! The engine reaches the world through the traits in `host`.

mod admission;
mod authorize;
pub mod backend;
pub mod bookkeeping;
pub mod call;
pub mod clock;
pub mod event;
pub mod host;
pub mod lease_error;
#[cfg(all(test, feature = "model"))]
mod model;
mod permit;
pub mod refusal;
pub mod reservation;
pub mod settings;
pub mod shared;
pub mod shares;
pub mod status;
mod tenure;
