//! What a server asks about its lease, and the answers.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::time::UnixMs;

/// The server that asks for a lease. Each client of a store serves one applicant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Applicant {
    pub namespace: String,
    pub datacenter: i64,
    /// A random name for the holder. It is never written to the data directory, or a clone would share it.
    /// After a `Release` the server takes a new token, so a delayed `Release` cannot end a newer lease.
    pub token: String,
    /// Tells an operator which server this is.
    pub label: String,
    pub ttl_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LeaseRequest {
    /// Asks for the store's state and takes no number. Like `Hold`, it first updates the pool's record.
    Look,
    /// Like `Look`, but a superuser declares that the store has forgotten no holder, so nobody needs to wait.
    Accept,
    /// Takes or renews one of `workers`: the one this applicant holds, else the lowest free one.
    /// Raises its ceiling to `ceiling`, and never lowers it.
    Hold { workers: Range<i64>, ceiling: UnixMs },
    /// If this applicant still holds `worker`, frees it and sets its ceiling, but never below its floor.
    Release { worker: i64, ceiling: UnixMs },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LeaseReply {
    Looked(StoreState),
    Held(StoreState, Grant),
    /// Other servers hold all of `workers`. `holder` is the label of the server with the lowest number.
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
    /// For how long the store keeps a number for this applicant. It may differ from the TTL asked for.
    pub ttl_ms: i64,
    /// The longest TTL that any applicant has recently asked for, this applicant included.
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
    /// The program `snowflake_id_stores` is missing, or its version does not fit this library.
    #[error("no client for the store: {0}")]
    NoClient(String),
}

impl StoreError {
    pub fn timed_out(store: &str, limit: Duration) -> Self {
        Self::Unreachable(format!("{store} did not answer within {} ms", limit.as_millis()))
    }
}
