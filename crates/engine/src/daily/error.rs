//! Why a call gets no daily ID, beyond the reasons that it shares with any other ID.

use super::limits::{LIVE_KEYS, MAX_COUNTER, MAX_KEY_BYTES};
use super::second::Day;
use crate::base::diagnostic::{Diagnostic, SqlState};
use crate::generator::refusal::Refusal;
use crate::lease::protocol::StoreError;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FetchError {
    UsedUp,
    NotACounter,
    Store(String),
}

impl From<&StoreError> for FetchError {
    fn from(error: &StoreError) -> Self {
        Self::Store(error.to_string())
    }
}

/// An error passes through shared memory as a number and a text.
impl FetchError {
    pub(super) fn into_parts(self) -> (i64, String) {
        match self {
            Self::UsedUp => (0, String::new()),
            Self::NotACounter => (1, String::new()),
            Self::Store(words) => (2, words),
        }
    }

    pub(super) fn from_parts(kind: i64, words: String) -> Self {
        match kind {
            0 => Self::UsedUp,
            1 => Self::NotACounter,
            _ => Self::Store(words),
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DailyError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("counter key is too long")]
    KeyTooLong(usize),
    #[error("too many counter keys are in use")]
    TooManyKeys,
    #[error("daily counter \"{key}\" is used up")]
    UsedUp { key: String, day: Day },
    #[error("value of daily counter \"{key}\" in Redis is no counter")]
    NotACounter { key: String, day: Day },
    #[error("cannot fetch daily counter values from Redis: {0}")]
    NoRedis(String),
    #[error("snowflake_id.counter_url needs the library to be preloaded")]
    NotPreloaded,
}

impl Diagnostic for DailyError {
    fn sql_state(&self) -> SqlState {
        match self {
            Self::Refused(refusal) => refusal.sql_state(),
            Self::KeyTooLong(_) | Self::TooManyKeys => SqlState::LimitPassed,
            Self::UsedUp { .. } => SqlState::Exhausted,
            Self::NotACounter { .. } | Self::NoRedis(_) | Self::NotPreloaded => SqlState::NotReady,
        }
    }

    fn detail(&self) -> String {
        match self {
            Self::Refused(refusal) => refusal.detail(),
            Self::KeyTooLong(bytes) => {
                format!("It has {bytes} bytes in UTF-8; the limit is {MAX_KEY_BYTES}.")
            }
            Self::TooManyKeys => {
                format!(
                    "The server holds {LIVE_KEYS} keys, and this database or role has used its share \
                     of them in the current second."
                )
            }
            Self::UsedUp { day, .. } => {
                format!("It has reached {MAX_COUNTER} for the UTC day {day}.")
            }
            Self::NotACounter { key, day } => {
                format!(
                    "id:counter:{key}:{day} holds something other than a whole number from 0 up."
                )
            }
            Self::NoRedis(_) => {
                "Counting locally instead could repeat the IDs of other servers.".into()
            }
            Self::NotPreloaded => "A background worker fetches the counters from Redis.".into(),
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::Refused(refusal) => return refusal.hint(),
            Self::KeyTooLong(_) => "Use a short name for the kind of ID, such as 'order'.",
            Self::TooManyKeys => {
                "Use a key for each kind of ID, not for each row, or try again in a second."
            }
            Self::UsedUp { .. } => "Wait for midnight UTC, or use snowflake_nextval().",
            Self::NotACounter { .. } => {
                "Find what wrote it, and set it to a number above every value used that day."
            }
            Self::NoRedis(_) => {
                "Check that Redis is up, that snowflake_id.counter_url is right, and that \
                 pg_stat_activity shows the worker \"snowflake_id counters\". Then try again."
            }
            Self::NotPreloaded => {
                "Add snowflake_id to shared_preload_libraries, and restart the server."
            }
        }
        .into()
    }
}
