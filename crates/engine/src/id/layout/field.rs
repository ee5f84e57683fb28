//! The fields of an ID below its time, and the limits that every layout keeps to.

use std::fmt;

/// A `bigint` has 64 bits, but the highest is its sign, and IDs are never negative.
pub(super) const MAX_BITS: u32 = 63;
/// A datacenter or worker number must fit an SQL `integer`.
pub(super) const MAX_IDENTITY_BITS: u8 = 31;
pub(super) const MAX_UNIT_MS: u16 = 1000;
pub(super) const MAX_TEXT_BYTES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Datacenter,
    Worker,
    Sequence,
}

impl Field {
    pub const ALL: [Self; 3] = [Self::Datacenter, Self::Worker, Self::Sequence];
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Datacenter => "datacenter",
            Self::Worker => "worker",
            Self::Sequence => "sequence",
        })
    }
}
