//! Leases in ZooKeeper, which are stored in these nodes:
//!
//! ```text
//! PATH/NAMESPACE                       empty; we write it to get ZooKeeper's clock as its mtime
//! PATH/NAMESPACE/DATACENTER            the pool's record, and ZooKeeper's lineage
//! PATH/NAMESPACE/DATACENTER/N          the record of worker ID N
//! PATH/NAMESPACE/DATACENTER/N/holder   ephemeral: N is held while this exists
//! ```

mod lineage;
mod nodes;
mod record;
mod session;

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use engine::lease::protocol::{Applicant, StoreError};
use engine::lease::records::{LeaseSnapshot, RecordChange, RecordStore};
use tokio::runtime::{Builder, Handle};
use zookeeper_client::Error;

use self::nodes::{NodePaths, NodeVersions};
use self::session::ZooKeeperSession;
use crate::format::{escaped, unknown_record};
use crate::url::ZooKeeperUrl;
use crate::{addresses, files};

pub struct ZooKeeperStore {
    runtime: Handle,
    url: ZooKeeperUrl,
    paths: NodePaths,
    ttl_ms: i64,
    timeout: Duration,
    /// The session between requests. It is dropped after a failure, so the next request opens another.
    session: Arc<Mutex<Option<ZooKeeperSession>>>,
}

impl ZooKeeperStore {
    pub fn new(
        url: ZooKeeperUrl,
        applicant: &Applicant,
        timeout: Duration,
    ) -> std::io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_time().build()?;
        let handle = runtime.handle().clone();
        // The runtime has its own thread, as the session must keep pinging ZooKeeper between requests.
        // The program opens only one store and keeps it, so the thread never needs to end.
        std::thread::Builder::new()
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;

        let namespace = format!("{}/{}", url.path, escaped(&applicant.namespace));
        let paths = NodePaths { pool: format!("{namespace}/{}", applicant.datacenter), namespace };
        let ttl_ms = applicant.ttl_ms;
        Ok(Self { runtime: handle, url, paths, ttl_ms, timeout, session: Arc::default() })
    }

    fn run<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, StoreError> {
        let bounded = async { tokio::time::timeout(self.timeout, work).await };
        let outcome = self.runtime.block_on(bounded).unwrap_or(Err(Error::Timeout));
        outcome.map_err(|error| explain(error, self.timeout))
    }

    /// Keeps the session for the next request, but for at most half its timeout. Otherwise its pings
    /// would hold the worker ID for as long as this program runs, even if the lease worker has stopped.
    fn keep_session(&mut self, session: ZooKeeperSession) {
        let patience = Duration::from_millis(session.ttl_ms().unsigned_abs() / 2);
        self.session = Arc::new(Mutex::new(Some(session)));
        let kept = Arc::downgrade(&self.session);
        self.runtime.spawn(async move {
            tokio::time::sleep(patience).await;
            drop(kept.upgrade().and_then(|kept| kept.lock().ok()?.take()));
        });
    }

    fn take_session(&self) -> Option<ZooKeeperSession> {
        self.session.lock().ok()?.take().filter(ZooKeeperSession::is_unbroken)
    }

    fn open_session(&self) -> Result<ZooKeeperSession, StoreError> {
        let digest = match &self.url.login {
            Some(login) => Some(format!("{}:{}", login.user, files::password(&login.password)?)),
            None => None,
        };
        // Look the names up here, as the client would treat all the addresses of a name as one server.
        let found = self.url.ensemble.iter().map(|to| addresses::resolve(&to.host, to.port));
        let ensemble: Vec<_> = found.flatten().flatten().collect();
        if ensemble.is_empty() {
            return Err(StoreError::Unreachable("no ZooKeeper host has an address".into()));
        }
        self.run(ZooKeeperSession::open(&ensemble, digest, self.ttl_ms, self.timeout))
    }
}

impl RecordStore for ZooKeeperStore {
    type Basis = NodeVersions;

    fn read(&mut self, workers: &Range<i64>) -> Result<(LeaseSnapshot, NodeVersions), StoreError> {
        loop {
            let kept = self.take_session();
            let was_kept = kept.is_some();
            let session = kept.map_or_else(|| self.open_session(), Ok)?;
            let answer = self.run(nodes::read(&session, &self.paths, workers));
            let answer = answer.and_then(|read| read.ok_or_else(unknown_record));
            if session.is_unbroken() {
                if answer.is_ok() {
                    self.keep_session(session);
                }
                return answer;
            } else if !was_kept {
                return answer.and(Err(explain(Error::ConnectionLoss, self.timeout)));
            }
        }
    }

    fn compare_and_set(
        &mut self,
        old: NodeVersions,
        change: &RecordChange,
    ) -> Result<bool, StoreError> {
        // If the session that read `old` is gone, report a conflict so that the caller reads again.
        let Some(mut session) = self.take_session() else {
            return Ok(false);
        };
        let is_written = self.run(nodes::write(&mut session, &self.paths, old, change))?;
        self.keep_session(session);
        Ok(is_written)
    }
}

fn explain(error: Error, timeout: Duration) -> StoreError {
    match error {
        Error::NoAuth | Error::AuthFailed | Error::InvalidAcl => {
            StoreError::Denied("ZooKeeper refused access to the namespace's nodes".into())
        }
        Error::Timeout => StoreError::timed_out("ZooKeeper", timeout),
        Error::NoHosts => StoreError::Unreachable("no ZooKeeper server took the connection".into()),
        Error::ConnectionLoss
        | Error::SessionExpired
        | Error::SessionMoved
        | Error::ClientClosed
        | Error::Throttled
        | Error::Custom(_) => StoreError::Unreachable(error.to_string()),
        _ => StoreError::Unusable(error.to_string()),
    }
}
