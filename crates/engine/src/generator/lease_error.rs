//! Why a server has no lease, in words that every role may see.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct LeaseError {
    pub cause: Cause,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The keeper is still waiting for the store. Nothing has failed yet, so calls wait a little.
    Pending,
    Lapsed,
    NotPreloaded,
    BadUrl,
    Unreachable,
    Denied,
    Unusable,
    PoolUsedUp,
    Taken,
    StoreLostData,
    ClocksDiffer,
    NoClient,
}

impl LeaseError {
    pub fn new(cause: Cause, text: impl Into<String>) -> Self {
        Self { cause, text: text.into() }
    }
}

impl Cause {
    /// Must be in the order of declaration, because shared memory stores a cause as its position here.
    pub const ALL: [Self; 12] = [
        Self::Pending,
        Self::Lapsed,
        Self::NotPreloaded,
        Self::BadUrl,
        Self::Unreachable,
        Self::Denied,
        Self::Unusable,
        Self::PoolUsedUp,
        Self::Taken,
        Self::StoreLostData,
        Self::ClocksDiffer,
        Self::NoClient,
    ];

    pub fn hint(self) -> &'static str {
        match self {
            Self::Pending | Self::Lapsed => {
                "Check that the store answers, and that the snowflake_id lease worker is running."
            }
            Self::NotPreloaded => "Add snowflake_id to shared_preload_libraries and restart.",
            Self::BadUrl => {
                "Correct snowflake_id.lease_url, or the file that it names. An example is \
                 postgresql://role@host/database?password_file=/path."
            }
            Self::Unreachable => "Check the store and the network. Generating resumes by itself.",
            Self::Denied => "Check the credentials in snowflake_id.lease_url, and their rights.",
            Self::Unusable => "Point snowflake_id.lease_url at a store that takes writes.",
            Self::PoolUsedUp => "Raise snowflake_id.lease_workers, or stop another server.",
            Self::Taken => "Unset snowflake_id.worker_id, or stop the server that holds it.",
            Self::StoreLostData => {
                "Wait: generating starts by itself. If the store is new and no server holds a \
                 number from before, a superuser can end the wait with snowflake_accept_store()."
            }
            Self::ClocksDiffer => "Correct the clock of this server or of the store.",
            Self::NoClient => {
                "Install the extension's files again with make install or a package, and restart."
            }
        }
    }
}
