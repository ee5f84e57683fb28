//! All hand-written `unsafe`, behind safe functions.

mod allocation;
pub mod calendar;
pub mod callbacks;
pub mod clock;
pub mod condition_variable;
pub mod datum;
pub mod entry;
pub mod guc;
pub mod lastval;
pub mod library;
pub mod local;
pub mod log_filter;
pub mod planner;
pub mod preload;
pub mod report;
pub mod reservation;
pub mod role;
mod sequence;
pub mod server;
pub mod settings_probe;
pub mod setval;
pub mod shmem;
pub mod text;
pub mod time_range;
pub mod timestamp;
pub mod wal;
pub mod worker;
