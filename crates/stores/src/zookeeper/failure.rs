//! Turns the failures of an exchange with ZooKeeper into errors for the user.

use std::time::Duration;

use engine::lease::protocol::StoreError;
use zookeeper_client::Error;

use crate::format::unknown_record;

pub enum ZooKeeperFailure {
    Client(Error),
    UnknownRecord,
}

impl From<Error> for ZooKeeperFailure {
    fn from(error: Error) -> Self {
        Self::Client(error)
    }
}

impl ZooKeeperFailure {
    pub fn explain(self, timeout: Duration) -> StoreError {
        let Self::Client(error) = self else { return unknown_record() };
        match error {
            Error::NoAuth | Error::AuthFailed | Error::InvalidAcl => {
                StoreError::Denied("ZooKeeper refused access to the namespace's nodes".into())
            }
            Error::Timeout => StoreError::timed_out("ZooKeeper", timeout),
            Error::NoHosts => {
                StoreError::Unreachable("no ZooKeeper server took the connection".into())
            }
            Error::ConnectionLoss
            | Error::SessionExpired
            | Error::SessionMoved
            | Error::ClientClosed
            | Error::Throttled
            | Error::Custom(_) => StoreError::Unreachable(error.to_string()),
            _ => StoreError::Unusable(error.to_string()),
        }
    }
}
