//! What a server asks about its lease, and the answers.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::time::UnixMs;

/// Who asks. A store's client serves one applicant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Applicant {
    pub namespace: String,
    pub datacenter: i64,
    /// Random, and never written to the data directory, which gets cloned. It is not used again
    /// after a release, so a release that arrives late cannot end a newer lease.
    pub token: String,
    /// Tells an operator which server this is.
    pub label: String,
    pub ttl_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LeaseRequest {
    /// Takes no number. Like `Hold`, it starts the namespace's record if that is missing or stale.
    Look,
    /// A look by which a superuser vouches that the store knows every holder of a number.
    Accept,
    /// Takes or renews one of `workers`: the one this applicant holds, else the lowest free one.
    /// Raises its ceiling to `ceiling`, and never lowers it.
    Hold { workers: Range<i64>, ceiling: UnixMs },
    /// If this applicant still holds `worker`: frees it, and sets its ceiling to `ceiling` or its
    /// floor, whichever is later.
    Release { worker: i64, ceiling: UnixMs },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LeaseReply {
    Looked(StoreState),
    Held(StoreState, Grant),
    /// Others hold every one of `workers`. `holder` is the label of the one with the lowest.
    Taken {
        holder: String,
    },
    Released,
}

/// What a store knows of itself and of the namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoreState {
    pub clock: UnixMs,
    /// For how long the store can show that it has lost no write of this namespace.
    pub intact_ms: i64,
    /// For how long it keeps a number for this applicant, which may not be what was asked for.
    pub ttl_ms: i64,
    /// The longest TTL of any applicant that it remembers, this one included.
    pub longest_ttl_ms: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub worker: i64,
    pub floor: UnixMs,
}

/// The texts go to the log and to every role, so they never hold a password or a URL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum StoreError {
    #[error("bad URL: {0}")]
    BadUrl(String),
    #[error("store unreachable: {0}")]
    Unreachable(String),
    #[error("wrong password or missing permission: {0}")]
    Denied(String),
    /// Such as a record of a later version, or a store that is read-only.
    #[error("store unusable: {0}")]
    Unusable(String),
    /// The program with the clients is missing, or does not fit this library.
    #[error("no client for the store: {0}")]
    NoClient(String),
}

impl StoreError {
    pub fn timed_out(store: &str, limit: Duration) -> Self {
        Self::Unreachable(format!("{store} did not answer within {} ms", limit.as_millis()))
    }
}
