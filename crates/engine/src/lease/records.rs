//! What a lease store keeps for one namespace and datacenter, and the two things that it must do.
//! A store decides nothing: [`super::assign`] does.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::protocol::StoreError;
use crate::base::time::UnixMs;

pub trait RecordStore {
    /// What a write needs in order to name the state that was read, such as the records' versions.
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
    /// The store's true time is less than this far past `clock`.
    pub clock_step_ms: i64,
    /// For how long the store keeps a number, if it does not go by the applicant's TTL.
    pub granted_ttl_ms: Option<i64>,
    pub pool: Option<PoolRecord>,
    pub continuity: Continuity,
    /// Those of the numbers asked for that have ever been held.
    pub numbers: BTreeMap<i64, NumberRecord>,
}

/// Beside the pool's record, each store notes what would show it a loss of data, such as the time
/// of its own start. This is what that note says now. Writing the pool's record renews the note.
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
    /// No write has been lost from this time on. It is zero once a superuser has vouched for that.
    pub since: UnixMs,
    pub longest_ttl_ms: i64,
    /// When that TTL was last asked for.
    pub longest_ttl_at: UnixMs,
}

/// It outlives the lease, because the next owner needs its ceiling.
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
