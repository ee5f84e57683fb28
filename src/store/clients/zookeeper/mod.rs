//! Leases in ZooKeeper.
//!
//! ```text
//! PATH/NAMESPACE                       written to read ZooKeeper's clock
//! PATH/NAMESPACE/DATACENTER            since when nothing was lost: a `record::Pool`
//! PATH/NAMESPACE/DATACENTER/N          worker number N: a `record::Number`
//! PATH/NAMESPACE/DATACENTER/N/holder   ephemeral: N is held while this exists
//! ```

mod numbers;
mod record;
mod session;
mod survey;

use std::time::Duration;

use futures_channel::oneshot;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::runtime::{Builder, Handle};
use zookeeper_client::Error;

use self::session::Session;
use crate::engine::lease::protocol::{Applicant, LeaseReply, LeaseRequest, StoreError};
use crate::store::clients::LeaseStore;
use crate::store::url::ZooKeeperUrl;

const DEFAULT_PATH: &str = "/snowflake_id";
const ESCAPED_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub struct ZooKeeperStore {
    runtime: Handle,
    /// Dropping this ends the runtime's thread.
    _running: oneshot::Sender<()>,
    timeout: Duration,
    client: Client,
}

struct Client {
    url: ZooKeeperUrl,
    applicant: Applicant,
    paths: Paths,
    session: Option<Session>,
}

struct Paths {
    namespace: String,
    pool: String,
}

/// Why an attempt failed.
enum Failure {
    ZooKeeper(Error),
    UnknownRecord,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::ZooKeeper(error)
    }
}

impl ZooKeeperStore {
    pub fn new(
        url: ZooKeeperUrl,
        applicant: Applicant,
        timeout: Duration,
    ) -> std::io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_time().build()?;
        let (handle, (running, stopped)) = (runtime.handle().clone(), oneshot::channel());
        // The session must answer and ping between requests too.
        std::thread::Builder::new().spawn(move || runtime.block_on(stopped))?;

        let root = if url.path.is_empty() { DEFAULT_PATH } else { &url.path };
        let namespace =
            format!("{root}/{}", utf8_percent_encode(&applicant.namespace, ESCAPED_IN_NAMES));
        let paths = Paths { pool: format!("{namespace}/{}", applicant.datacenter), namespace };
        let client = Client { url, applicant, paths, session: None };
        Ok(Self { runtime: handle, _running: running, timeout, client })
    }
}

impl LeaseStore for ZooKeeperStore {
    fn ask(&mut self, request: &LeaseRequest) -> Result<LeaseReply, StoreError> {
        let (client, timeout) = (&mut self.client, self.timeout);
        let bounded = async { tokio::time::timeout(timeout, client.ask(request, timeout)).await };
        match self.runtime.block_on(bounded).unwrap_or(Err(Error::Timeout.into())) {
            Ok(reply) => Ok(reply),
            Err(Failure::UnknownRecord) => Err(StoreError::Unusable(format!(
                "the lease record is not of version {}",
                record::VERSION
            ))),
            Err(Failure::ZooKeeper(error)) => Err(explain(error, timeout)),
        }
    }
}

impl Client {
    /// Tries until it has an answer. The session is kept only if that went well.
    async fn ask(
        &mut self,
        request: &LeaseRequest,
        timeout: Duration,
    ) -> Result<LeaseReply, Failure> {
        let mut kept = self.session.take().filter(Session::is_unbroken);
        loop {
            let reused = kept.is_some();
            let mut session = match kept.take() {
                Some(session) => session,
                None => Session::open(&self.url, self.applicant.ttl_ms, timeout).await?,
            };
            let answer = self.ask_until_settled(&mut session, request).await;
            if session.is_unbroken() {
                self.session = answer.is_ok().then_some(session);
                return answer;
            } else if !reused {
                return answer.and(Err(Error::ConnectionLoss.into()));
            }
        }
    }

    /// Starts over whenever another server, or an expiry, got between a read and its write.
    async fn ask_until_settled(
        &self,
        session: &mut Session,
        request: &LeaseRequest,
    ) -> Result<LeaseReply, Failure> {
        use Error::{BadVersion, NoNode, NodeExists};
        loop {
            match self.attempt(session, request).await {
                Err(Failure::ZooKeeper(BadVersion | NodeExists)) => {}
                Err(Failure::ZooKeeper(NoNode)) => session.create_path(&self.paths.pool).await?,
                answer => return answer,
            }
        }
    }

    async fn attempt(
        &self,
        session: &mut Session,
        request: &LeaseRequest,
    ) -> Result<LeaseReply, Failure> {
        let Self { applicant, paths, .. } = self;
        match request {
            LeaseRequest::Look => {
                Ok(LeaseReply::Looked(survey::survey(session, paths, applicant).await?))
            }
            LeaseRequest::Hold { workers, ceiling } => {
                survey::read(session, paths).await?;
                let held =
                    numbers::hold(session, &paths.pool, applicant, workers, *ceiling).await?;
                // Afterwards, so that it shows every loss that may have freed the number.
                let state = survey::survey(session, paths, applicant).await?;
                Ok(held.map_or_else(
                    |holder| LeaseReply::Taken { holder },
                    |grant| LeaseReply::Held(state, grant),
                ))
            }
            LeaseRequest::Release { worker, ceiling } => {
                numbers::release(session, &paths.pool, applicant, *worker, *ceiling).await?;
                Ok(LeaseReply::Released)
            }
        }
    }
}

fn explain(error: Error, timeout: Duration) -> StoreError {
    match error {
        Error::NoAuth | Error::AuthFailed | Error::InvalidAcl => {
            StoreError::Denied("ZooKeeper refused access to the namespace's nodes".into())
        }
        Error::Timeout => StoreError::Unreachable(format!(
            "ZooKeeper did not answer within {} ms",
            timeout.as_millis()
        )),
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
