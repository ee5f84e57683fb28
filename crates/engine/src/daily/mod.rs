//! Daily counters. The high bits of an ID are a second, and the low bits its key's counter for that UTC day.
//!
//! One rule keeps a key's IDs unique on this server: they only ever grow. Whenever the counter falls (a new
//! day, a restart, a lost entry in the table, another Redis), the key moves to a later second.
//!
//! Counter values come in *blocks* (ranges) from a *source*. Shared memory grants all of the day's remaining
//! values as one block. Blocks from Redis are fetched by a background worker, via the mailbox.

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
pub use mailbox::{BlockRequest, CHANNELS};
pub use source::Source;
pub use state::DailyState;
pub use table::Block;
