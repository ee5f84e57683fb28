//! Leases and daily counters in Redis or Valkey.

mod connection;
mod counter;
mod lease;
mod lineage;
mod socket;

pub use counter::RedisCounters;
pub use lease::RedisStore;
