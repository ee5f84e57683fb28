//! What a lease store keeps for one namespace and datacenter, and its two operations: read and
//! compare-and-set. A store decides nothing: [`super::assign`] does.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::protocol::StoreError;
use crate::base::time::UnixMs;

pub trait RecordStore {
    /// What `compare_and_set` needs to tell whether a record has changed since `read`, such as its version.
    type Basis;

    /// Reads the pool's record and those of `workers`, and after them the store's clock.
    fn read(&mut self, workers: &Range<i64>) -> Result<(LeaseSnapshot, Self::Basis), StoreError>;

    /// Writes one record unless it has changed since `basis` was read, and says whether it did.
    /// After an error the write may take effect at any later time, or never.
    fn compare_and_set(
        &mut self,
        basis: Self::Basis,
        change: &RecordChange,
    ) -> Result<bool, StoreError>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeaseSnapshot {
    pub clock: UnixMs,
    /// The resolution of `clock`, such as 1000 for whole seconds. The true time is less than this much later.
    pub clock_step_ms: i64,
    /// For how long the store keeps a number, if it does not go by the applicant's TTL.
    pub granted_ttl_ms: Option<i64>,
    pub pool: Option<PoolRecord>,
    pub continuity: Continuity,
    /// The records of the requested worker IDs. A worker ID that has never been held has no record.
    pub numbers: BTreeMap<i64, NumberRecord>,
}

/// Whether the store may have lost writes. Each write of the pool's record also saves a note, such as the
/// store's start time. Each read checks that note against the store's present state, which reveals a loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Continuity {
    Unbroken,
    /// Nothing was lost, but the note has to be renewed.
    Outdated,
    /// Writes may have been lost.
    Broken,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolRecord {
    /// No write has been lost from this time on. `snowflake_accept_store()` sets it to zero.
    pub since: UnixMs,
    pub longest_ttl_ms: i64,
    /// When that TTL was last asked for.
    pub longest_ttl_at: UnixMs,
}

/// The record of one worker ID. It outlives the lease, because the next owner starts at its ceiling.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NumberRecord {
    /// The token of the last applicant that held the number.
    pub owner: String,
    pub label: String,
    /// The ceiling as it stood when that owner took the number over.
    pub floor: UnixMs,
    /// No owner has issued, or may issue, an ID dated at or after this.
    pub ceiling: UnixMs,
    /// By the store's clock, the number is free from this time on. It is zero after a release.
    pub expires: UnixMs,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RecordChange {
    Pool(PoolRecord),
    Number(i64, NumberRecord),
}
