//! The loop that answers a background worker, with the client that its URL names.

use std::io::{self, Write};
use std::time::Duration;

use engine::lease::assign;
use engine::lease::protocol::{Applicant, LeaseReply, LeaseRequest, StoreError};
use engine::lease::records::RecordStore;
use engine::wire::{self, Job};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::documents::DocumentRecords;
use crate::etcd::EtcdStore;
use crate::kubernetes::KubernetesStore;
use crate::postgresql::PostgresStore;
use crate::redis::{RedisCounters, RedisStore};
use crate::url::StoreUrl;
use crate::zookeeper::ZooKeeperStore;

type LeaseClient = Box<dyn FnMut(&LeaseRequest) -> Result<LeaseReply, StoreError>>;

/// Speaks the program's side of [`wire`] until the worker closes the connection.
pub fn serve() -> io::Result<()> {
    send(&wire::VERSION)?;
    match receive()? {
        None => Ok(()),
        Some(Job::Counters { url }) => {
            answer(|| url.parse().map(RedisCounters::new), RedisCounters::take)
        }
        Some(Job::Lease { url, applicant }) => {
            answer(|| open(&url, &applicant), |client, request| client(request))
        }
    }
}

fn answer<Client, Request: DeserializeOwned, Reply: Serialize>(
    open: impl Fn() -> Result<Client, StoreError>,
    ask: impl Fn(&mut Client, &Request) -> Result<Reply, StoreError>,
) -> io::Result<()> {
    let mut kept = None;
    while let Some(request) = receive()? {
        let client = kept.take().map_or_else(&open, Ok);
        send(&client.and_then(|client| ask(kept.insert(client), &request)))?;
    }
    Ok(())
}

fn send(message: &impl Serialize) -> io::Result<()> {
    io::stdout().write_all(&wire::encode(message))
}

fn receive<T: DeserializeOwned>() -> io::Result<Option<T>> {
    Ok(io::stdin().lines().next().transpose()?.and_then(|line| wire::decode(&line)))
}

/// Makes the client for the URL's store. No client connects before its first request.
fn open(url: &str, applicant: &Applicant) -> Result<LeaseClient, StoreError> {
    // Time out after about a third of the TTL, so that a request can be retried before the lease expires.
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
