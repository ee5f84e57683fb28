//! Redis and Valkey.

mod connection;
mod counter;
mod history;
mod lease;
mod socket;

pub use counter::RedisCounters;
pub use lease::RedisStore;
