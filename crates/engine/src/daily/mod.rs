//! Daily counters. An ID is a second, then its key's counter for that second's UTC day.
//!
//! One rule keeps a key's IDs unique on this server: they only ever grow. Whatever lowers the
//! counter (a new day, a restart, a key that lost its slot, another Redis) moves on to a later second.
//!
//! Counter values come in *blocks* from a *source*. Shared memory grants the rest of the day at
//! once; Redis grants what a background worker asks of it, through the mailbox.

mod draw;
mod error;
mod holders;
mod limits;
mod mailbox;
#[cfg(all(test, feature = "model"))]
mod model;
mod second;
mod source;
mod state;
mod table;
#[cfg(all(test, not(feature = "model")))]
mod tests;

pub use draw::{BlockFetcher, DailyBackend};
pub use error::{DailyError, FetchError};
pub use holders::Holders;
pub use limits::MAX_COUNTER;
pub use mailbox::{BlockRequest, LANES};
pub use source::Source;
pub use state::DailyState;
pub use table::Block;
