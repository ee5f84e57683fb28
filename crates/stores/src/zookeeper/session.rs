//! A session that is used only as long as its first connection lasts.
//!
//! The client could reconnect by itself, but that would hide a loss of data: a session can survive
//! ZooKeeper's restart from an old snapshot, and the restart shows only in the ID of a new session.
//! Reconnecting could also fail forever, as a client will not use a server that is behind what it saw.

use std::net::SocketAddr;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use zookeeper_client::{
    Acls, Client, CreateMode, CreateOptions, Error, SessionState, StateWatcher,
};

pub struct ZooKeeperSession {
    pub client: Client,
    /// Whether this session has yet to write its ID into the pool's node.
    pub is_new: bool,
    acls: Acls<'static>,
    as_opened: StateWatcher,
}

impl ZooKeeperSession {
    /// `digest` is `user:password`.
    pub async fn open(
        ensemble: &[SocketAddr],
        digest: Option<String>,
        ttl_ms: i64,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let mut connector = Client::connector()
            .with_session_timeout(Duration::from_millis(ttl_ms.unsigned_abs()))
            // Allow each member half the time limit, so that another can be tried if the first hangs.
            .with_connection_timeout(timeout / 2)
            .with_fail_eagerly()
            // Leave a dropped session to expire. Closing it would free the worker ID while
            // PostgreSQL still generates IDs with it.
            .with_detached();
        let mut acls = Acls::anyone_all();
        if let Some(digest) = digest {
            connector = connector.with_auth("digest", digest.as_bytes());
            acls = Acls::creator_all();
        }
        let ensemble: Vec<_> = ensemble.iter().map(SocketAddr::to_string).collect();
        let client = connector.connect(&ensemble.join(",")).await?;
        let mut as_opened = client.state_watcher();
        if as_opened.state() != SessionState::SyncConnected {
            return Err(Error::ConnectionLoss);
        }
        Ok(Self { client, is_new: true, acls, as_opened })
    }

    pub fn is_unbroken(&self) -> bool {
        let mut watcher = self.as_opened.clone();
        pin!(watcher.changed()).poll(&mut Context::from_waker(Waker::noop())).is_pending()
    }

    /// The session timeout that ZooKeeper granted. By default it grants 2 to 20 times its `tickTime`.
    pub fn ttl_ms(&self) -> i64 {
        self.client.session_timeout().as_millis() as i64
    }

    pub fn options(&self, mode: CreateMode) -> CreateOptions<'static> {
        mode.with_acls(self.acls)
    }
}
