//! The clients of the stores, and the loop that answers a background worker with one of them.

mod addresses;
mod documents;
mod etcd;
mod files;
mod format;
mod http;
mod kubernetes;
mod postgresql;
mod redis;
mod tls;
mod zookeeper;

use std::io::{self, BufRead, Write};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::documents::DocumentRecords;
use self::etcd::EtcdStore;
use self::kubernetes::KubernetesStore;
use self::postgresql::PostgresStore;
use self::redis::{RedisCounters, RedisStore};
use self::zookeeper::ZooKeeperStore;
use super::url::StoreUrl;
use super::wire::{self, Job};
use crate::engine::lease::assign;
use crate::engine::lease::protocol::{Applicant, LeaseReply, LeaseRequest, StoreError};
use crate::engine::lease::records::RecordStore;

type LeaseClient = Box<dyn FnMut(&LeaseRequest) -> Result<LeaseReply, StoreError>>;

/// Speaks the program's side of [`wire`] until `input` ends.
pub fn serve(mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    wire::send(&mut output, &wire::VERSION)?;
    match wire::receive(&mut input)? {
        None => Ok(()),
        Some(Job::Counters { url }) => {
            answer(input, output, || url.parse().map(RedisCounters::new), RedisCounters::take)
        }
        Some(Job::Lease { url, applicant }) => {
            answer(input, output, || open(&url, &applicant), |client, request| client(request))
        }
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

/// Every client connects on first use.
fn open(url: &str, applicant: &Applicant) -> Result<LeaseClient, StoreError> {
    // This is short enough that a lease outlives a request that is lost.
    let timeout = Duration::from_millis((applicant.ttl_ms / 3).clamp(1000, 5000).unsigned_abs());
    Ok(match url.parse()? {
        StoreUrl::Postgres(url) => {
            client(DocumentRecords::new(PostgresStore::new(url, applicant, timeout)), applicant)
        }
        StoreUrl::Etcd(url) => {
            client(DocumentRecords::new(EtcdStore::new(url, applicant, timeout)), applicant)
        }
        StoreUrl::Kubernetes(url) => {
            client(DocumentRecords::new(KubernetesStore::new(url, applicant, timeout)), applicant)
        }
        StoreUrl::Redis(url) => client(RedisStore::new(url, applicant, timeout), applicant),
        StoreUrl::ZooKeeper(url) => {
            let store = ZooKeeperStore::new(url, applicant, timeout);
            client(store.map_err(|error| StoreError::NoClient(error.to_string()))?, applicant)
        }
    })
}

fn client(mut store: impl RecordStore + 'static, applicant: &Applicant) -> LeaseClient {
    let applicant = applicant.clone();
    Box::new(move |request| assign::serve(&mut store, &applicant, request))
}
