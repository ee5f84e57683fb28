//! What goes to the server's log: once for each event, never once for each ID.

use super::lease_error::LeaseError;
use super::settings::{Identity, LEAP_HOLD_MS, Policy};
use crate::base::diagnostic::{Diagnostic, SqlState};
use crate::base::time::{UnixMs, span};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Event {
    #[error("snowflake_id: clock stepped back by {}", span(*by_ms))]
    SteppedBack { by_ms: i64, policy: Policy },
    #[error("snowflake_id: clock leapt forward by {}", span(*by_ms))]
    Leapt { by_ms: i64 },
    #[error("snowflake_id: adopted a clock that is {} later", span(*by_ms))]
    LeapAdopted { by_ms: i64 },
    #[error("snowflake_id: generator rewound to {0}")]
    Rewound(UnixMs),
    #[error("snowflake_id: leased worker ID {} in datacenter {}", .0.worker, .0.datacenter)]
    Leased(Identity),
    #[error("snowflake_id: {0}")]
    LeaseFailed(LeaseError),
}

impl Diagnostic for Event {
    fn sql_state(&self) -> SqlState {
        SqlState::NotReady
    }

    fn detail(&self) -> String {
        match self {
            Self::SteppedBack { policy: Policy::Continue, .. } => {
                "IDs go on upward, and are dated ahead of the clock until it catches up.".into()
            }
            Self::SteppedBack { policy: Policy::Wait, .. } => {
                "Calls wait until the clock catches up.".into()
            }
            Self::SteppedBack { policy: Policy::Error, .. } => {
                "Calls fail until the clock catches up.".into()
            }
            Self::Leapt { .. } => {
                format!(
                    "IDs follow the steady clock until this has held for {}.",
                    span(LEAP_HOLD_MS)
                )
            }
            Self::LeapAdopted { .. } => format!("The leap has held for {}.", span(LEAP_HOLD_MS)),
            Self::Rewound(_) => "IDs that were dated later may be issued again.".into(),
            Self::Leased(_) => "The lease is renewed in the background.".into(),
            Self::LeaseFailed(_) => "IDs are issued only while a lease lasts.".into(),
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::SteppedBack { .. } => {
                "Check the clock. If the earlier time was the wrong one, see \
                 snowflake_accept_clock(rewind => true)."
            }
            Self::Leapt { .. } => "If the new time is right, call snowflake_accept_clock().",
            Self::LeapAdopted { .. } => "Check that the clock is right.",
            Self::Rewound(_) => "Rewind in every other database that has the extension.",
            Self::Leased(_) => "Watch lease_expires_in in snowflake_status.",
            Self::LeaseFailed(error) => error.cause.hint(),
        }
        .into()
    }
}
