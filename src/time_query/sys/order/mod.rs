//! Offers the planner scans in the order of a key as scans in the order of the key's time.

pub mod indexes;
pub mod partitions;
pub mod sort_keys;
