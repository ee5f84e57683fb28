//! Clients of the stores that servers share. Nothing here knows of PostgreSQL.

#![forbid(unsafe_code)]

pub mod redis;
pub mod url;
mod zookeeper;

use std::time::Duration;

use self::redis::RedisStore;
use self::url::StoreUrl;
use self::zookeeper::ZooKeeperStore;
use crate::engine::lease::protocol::{Applicant, LeaseReply, LeaseRequest, StoreError};

/// One applicant's way to the records that `engine::lease::protocol` describes.
pub trait LeaseStore {
    /// Blocks for a bounded time. After an error the request may or may not have taken effect,
    /// and the next one starts on a new connection.
    fn ask(&mut self, request: &LeaseRequest) -> Result<LeaseReply, StoreError>;
}

/// Connects on first use. The store may start threads, which inherit the caller's signal mask.
pub fn open(url: &str, applicant: Applicant) -> Result<Box<dyn LeaseStore>, StoreError> {
    // Short enough that a lease outlives a request that is lost.
    let timeout = Duration::from_millis((applicant.ttl_ms / 3).clamp(1000, 5000).unsigned_abs());
    Ok(match url.parse()? {
        StoreUrl::Redis(url) => Box::new(RedisStore::new(url, applicant, timeout)),
        StoreUrl::ZooKeeper(url) => Box::new(
            ZooKeeperStore::new(url, applicant, timeout)
                .map_err(|error| StoreError::Unusable(format!("cannot start a client: {error}")))?,
        ),
    })
}
