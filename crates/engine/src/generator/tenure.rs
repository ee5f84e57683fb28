//! Which identity a call may put into an ID, and within which bounds.

use super::host::Host;
use super::lease_error::{Cause, LeaseError};
use super::refusal::Refusal;
use super::settings::{Identity, Settings};
use super::shared::{Shared, Tenure};
use crate::base::time::{SteadyMs, UnixMs};
use crate::id::layout::{Field, Layout};

/// The server's identity, if it may be used now and fits `layout`. A fixed worker ID never expires.
pub fn tenure_for(
    shared: &Shared,
    host: &impl Host,
    settings: &Settings,
    layout: Layout,
) -> Result<Tenure, Refusal> {
    let tenure = if settings.leased { leased(shared, host)? } else { fixed(settings)? };
    let Identity { datacenter, worker } = tenure.identity;
    for (field, value) in [(Field::Worker, worker), (Field::Datacenter, datacenter)] {
        if value > layout.max(field) {
            return Err(Refusal::IdentityTooLarge { field, value, layout });
        }
    }
    Ok(tenure)
}

fn fixed(settings: &Settings) -> Result<Tenure, Refusal> {
    let worker = settings.worker.ok_or(Refusal::NoWorker)?;
    Ok(Tenure {
        identity: Identity { datacenter: settings.datacenter, worker },
        floor: UnixMs(0),
        ceiling: UnixMs(i64::MAX),
        deadline: SteadyMs(i64::MAX),
    })
}

/// The call checks the deadline itself, so that IDs stop in time even if the keeper hangs.
fn leased(shared: &Shared, host: &impl Host) -> Result<Tenure, Refusal> {
    let otherwise = match shared.tenure() {
        Some(tenure) if host.steady() < tenure.deadline => return Ok(tenure),
        Some(_) => LeaseError::new(Cause::Lapsed, "the lease has expired without being renewed"),
        None => LeaseError::new(Cause::Pending, "waiting for the store to grant one"),
    };
    Err(Refusal::NoLease(shared.lease_error(host).unwrap_or(otherwise)))
}
