//! The server-wide state in shared memory. `state` has the fields, and the other files have the methods.

mod change;
mod identity;
mod quiet;
mod slots;
mod state;
mod timeline;

pub use identity::Tenure;
pub use slots::LiveSlot;
pub use state::{LayoutSlot, Shared};
