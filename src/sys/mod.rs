//! The `unsafe` that several features need: PostgreSQL's C interface, behind safe functions.

mod allocation;
pub mod clock;
pub mod datum;
pub mod entry;
pub mod guc;
pub mod library;
pub mod local;
pub mod preload;
pub mod report;
pub mod role;
pub mod server;
pub mod shmem;
pub mod text;
pub mod timestamp;
pub mod worker;
