//! Why `snowflake_accept_store` or `snowflake_accept_worker_id` did nothing.

use crate::base::diagnostic::{Diagnostic, SqlState};
use crate::generator::lease_error::LeaseError;

#[derive(Debug, thiserror::Error)]
pub enum AcceptError {
    #[error("snowflake_id.lease_url is not set")]
    NoStore,
    #[error("cannot accept the lease store on a standby")]
    Standby,
    #[error("cannot accept the lease store: {0}")]
    Store(LeaseError),
    #[error("this server has no fixed worker ID")]
    NoFixedWorker,
    #[error("could not write file \"snowflake_id.origin\": {0}")]
    Unwritable(String),
}

impl Diagnostic for AcceptError {
    fn sql_state(&self) -> SqlState {
        match self {
            Self::Standby => SqlState::ReadOnly,
            _ => SqlState::NotReady,
        }
    }

    fn detail(&self) -> String {
        match self {
            Self::NoStore => "Only a server that leases its worker ID has a store to accept.",
            Self::Standby => "A standby holds no lease, and does not talk to the store.",
            Self::Store(_) => "The acceptance is written to the store, so that must answer.",
            Self::NoFixedWorker => "Only a fixed worker ID is copied along with a server.",
            Self::Unwritable(_) => "That file in the data directory notes where the ID is in use.",
        }
        .into()
    }

    fn hint(&self) -> String {
        match self {
            Self::NoStore => "Set snowflake_id.lease_url and reload first.",
            Self::Standby => "Call it on a primary that uses the same store.",
            Self::Store(error) => error.cause.hint(),
            Self::NoFixedWorker => "Set snowflake_id.worker_id, or leave the number to the lease.",
            Self::Unwritable(_) => "Check the disk, and the owner of that file.",
        }
        .into()
    }
}
