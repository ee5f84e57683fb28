//! Leasing a worker number from a store that many servers share.

mod keeper;
pub mod protocol;

pub use keeper::Keeper;
