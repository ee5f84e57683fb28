//! All hand-written `unsafe`, behind safe functions.

pub mod calendar;
pub mod callbacks;
pub mod clock;
pub mod condition_variable;
pub mod datum;
pub mod encoding;
mod entry;
pub mod guc;
mod lastval;
pub mod library;
pub mod local;
pub mod log_filter;
pub mod planner;
pub mod report;
pub mod sequence;
pub mod server;
pub mod settings_probe;
pub mod shmem;
pub mod time_range;
pub mod timestamp;
pub mod worker;
