//! The server-wide state, as it lies in shared memory.
//!
//! `state` has the fields, and each other file the methods for one group of them.

mod change;
mod identity;
mod quiet;
mod slots;
mod state;
mod timeline;

pub use identity::Tenure;
pub use slots::LiveSlot;
pub use state::{LayoutSlot, Shared};
