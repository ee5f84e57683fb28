//! Why a call gets no ID.

use super::lease_error::LeaseError;
use super::settings::LIVE_LAYOUTS;
use crate::base::diagnostic::{Diagnostic, SqlState};
use crate::base::time::{UnixMs, span};
use crate::id::layout::{Field, Layout};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("snowflake_id.worker_id is not set")]
    NoWorker,
    #[error("{field} ID {value} does not fit layout \"{layout}\"")]
    IdentityTooLarge { field: Field, value: i64, layout: Layout },
    #[error("no lease on a worker ID: {0}")]
    NoLease(LeaseError),
    #[error("clock is {} behind IDs already issued", span(*by_ms))]
    ClockBehind { by_ms: i64, max_lead_ms: i64 },
    #[error("clock is outside the range of layout \"{layout}\"")]
    ClockOutOfRange { time: UnixMs, layout: Layout },
    #[error("layout \"{layout}\" has no IDs left")]
    UsedUp { time: UnixMs, layout: Layout },
    #[error("too many layouts are in use")]
    TooManyLayouts,
    #[error("layout \"daily\" belongs to the daily counters")]
    DailyLayout,
    #[error("cannot rewind the generator under a lease")]
    RewindUnderLease,
    #[error("cannot generate IDs on a standby")]
    Standby,
    #[error("snowflake_nextval has not been called in this session")]
    NoLastValue,
    #[error("this connection cannot see the server's snowflake_id settings")]
    SettingsHidden,
    #[error("{0} has an invalid value")]
    BadSetting(&'static str),
    #[error("sequence snowflake_reservation is missing or not logged")]
    NoReservation,
    #[error("snowflake_reservation was set to {until}, far ahead of the clock")]
    Unvouched { until: UnixMs, now: UnixMs },
}

impl Diagnostic for Refusal {
    fn sql_state(&self) -> SqlState {
        match self {
            Self::IdentityTooLarge { .. } | Self::DailyLayout | Self::BadSetting(_) => {
                SqlState::BadArgument
            }
            Self::ClockOutOfRange { .. } | Self::UsedUp { .. } => SqlState::Exhausted,
            Self::TooManyLayouts => SqlState::LimitPassed,
            Self::Standby => SqlState::ReadOnly,
            Self::NoWorker
            | Self::NoLease(_)
            | Self::ClockBehind { .. }
            | Self::RewindUnderLease
            | Self::NoLastValue
            | Self::SettingsHidden
            | Self::Unvouched { .. }
            | Self::NoReservation => SqlState::NotReady,
        }
    }

    fn detail(&self) -> String {
        match self {
            Self::NoWorker => "Servers that share IDs each need a number of their own.".into(),
            Self::IdentityTooLarge { field, layout, .. } => layout.describe_field(*field),
            Self::NoLease(_) => "Without a lease, another server may have the same number.".into(),
            Self::ClockBehind { max_lead_ms, .. } => format!(
                "snowflake_id.max_lead is {}, and snowflake_id.on_clock_backward is not continue.",
                span(*max_lead_ms)
            ),
            Self::ClockOutOfRange { time, layout } => {
                format!("The clock reads {time}. {}", layout.describe_range())
            }
            Self::UsedUp { time, layout } => {
                format!("The next ID would be dated {time}. {}", layout.describe_range())
            }
            Self::TooManyLayouts => {
                format!(
                    "The server generates in {LIVE_LAYOUTS} layouts at most, and this database or \
                     role has its share of them."
                )
            }
            Self::DailyLayout => "Its IDs have no worker bits, and are unique for each key.".into(),
            Self::RewindUnderLease => "Other servers may have used this worker ID before.".into(),
            Self::Standby => "A standby cannot record which IDs it has issued.".into(),
            Self::NoLastValue => "The last ID is kept for each connection.".into(),
            Self::SettingsHidden => {
                "This process has a value of its own, or may have missed a reload, and no background \
                 worker could be started to read the server's."
                    .into()
            }
            Self::BadSetting(_) => format!("It must be a whole number from 0 to {}.", i32::MAX),
            Self::NoReservation => "It keeps IDs from being issued again after a crash.".into(),
            Self::Unvouched { now, .. } => format!(
                "The clock reads {now}. The value came from setval() or a restore, and no superuser \
                 has vouched for it. Taking it up would date the IDs of every database from then on."
            ),
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::NoWorker => {
                "As a superuser, run these one by one: LOAD 'snowflake_id'; \
                 ALTER SYSTEM SET snowflake_id.worker_id = 1; SELECT pg_reload_conf();"
            }
            Self::IdentityTooLarge { field, .. } => {
                return format!(
                    "Lower snowflake_id.{field}_id, or pass a layout with more {field} bits."
                );
            }
            Self::NoLease(error) => error.cause.hint(),
            Self::ClockBehind { .. } => {
                "Correct the clock, wait for it, or set snowflake_id.on_clock_backward to continue."
            }
            Self::ClockOutOfRange { .. } => "Correct the clock, or use a layout that covers it.",
            Self::UsedUp { .. } => {
                "If a wrong clock took the generator there, see snowflake_accept_clock(rewind => \
                 true). Otherwise move to a layout that ends later."
            }
            Self::TooManyLayouts => {
                "Use a preset or fewer layouts at once, or try again in a few seconds."
            }
            Self::DailyLayout => "Call snowflake_daily_nextval(key) instead.",
            Self::RewindUnderLease => {
                "Unset snowflake_id.lease_url and reload, rewind, and then set it again."
            }
            Self::Standby => "Connect to the primary. Decoding works on a standby.",
            Self::NoLastValue => "Call snowflake_nextval() first, or use INSERT ... RETURNING.",
            Self::SettingsHidden => {
                "Remove snowflake_id settings from the connection, role and database; they are \
                 server-wide. Or raise max_worker_processes."
            }
            Self::BadSetting(_) => "Correct it in the server's configuration, and reload.",
            Self::NoReservation => {
                "Run ALTER SEQUENCE snowflake_reservation SET LOGGED, or create the extension again."
            }
            Self::Unvouched { .. } => {
                "Wait until the clock has passed it. Or, as a superuser in this database, call \
                 snowflake_accept_clock(rewind => true) to discard the value. If IDs with such dates \
                 really exist, call snowflake_accept_clock() to go on above them."
            }
        }
        .into()
    }
}
