//! The clients of the stores, and the loop that answers a background worker with one of them.

mod files;
mod redis;
mod tls;
mod zookeeper;

use std::io::{self, BufRead, Write};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::redis::{RedisCounters, RedisStore};
use self::zookeeper::ZooKeeperStore;
use super::url::StoreUrl;
use super::wire::{self, Job};
use crate::engine::lease::protocol::{Applicant, LeaseReply, LeaseRequest, StoreError};

/// One applicant's way to the records that `engine::lease::protocol` describes.
pub trait LeaseStore {
    fn ask(&mut self, request: &LeaseRequest) -> Result<LeaseReply, StoreError>;
}

/// Speaks the program's side of [`wire`] until `input` ends.
pub fn serve(mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    wire::send(&mut output, &wire::VERSION)?;
    match wire::receive(&mut input)? {
        None => Ok(()),
        Some(Job::Counters { url }) => {
            answer(input, output, || url.parse().map(RedisCounters::new), RedisCounters::take)
        }
        Some(Job::Lease { url, applicant }) => answer(
            input,
            output,
            || open(&url, applicant.clone()),
            |store, request| store.ask(request),
        ),
    }
}

fn answer<Client, Request: DeserializeOwned, Reply: Serialize>(
    mut input: impl BufRead,
    mut output: impl Write,
    open: impl Fn() -> Result<Client, StoreError>,
    ask: impl Fn(&mut Client, &Request) -> Result<Reply, StoreError>,
) -> io::Result<()> {
    let mut kept = None;
    while let Some(request) = wire::receive(&mut input)? {
        let client = kept.take().map_or_else(&open, Ok);
        wire::send(&mut output, &client.and_then(|client| ask(kept.insert(client), &request)))?;
    }
    Ok(())
}

fn open(url: &str, applicant: Applicant) -> Result<Box<dyn LeaseStore>, StoreError> {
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
