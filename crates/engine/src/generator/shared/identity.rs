//! Who this server is: its settings and any lease. Backends reload at different moments, so this copy counts.

use super::state::{IdentityState, Shared};
use crate::base::atom::Atom;
use crate::base::time::{SteadyMs, UnixMs};
use crate::generator::host::Host;
use crate::generator::lease_error::{Cause, LeaseError};
use crate::generator::settings::{Identity, Policy, Settings};

/// The right to use a leased identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tenure {
    pub identity: Identity,
    /// Earlier holders' IDs are dated before this.
    pub floor: UnixMs,
    /// Later holders start at this time, so this server's IDs must be dated before it.
    pub ceiling: UnixMs,
    /// After this, another server may hold the number.
    pub deadline: SteadyMs,
}

fn store<const N: usize>(atoms: &[Atom; N], values: [i64; N]) {
    atoms.iter().zip(values).for_each(|(atom, value)| atom.set(value));
}

impl Shared {
    pub fn settings(&self) -> Settings {
        let [datacenter, worker, leased, max_lead_ms, policy, max_clock_leap_ms] =
            self.identity.settings.each_ref().map(Atom::get);
        Settings {
            datacenter,
            // The worker ID is stored plus one, so that zeroed memory means "not set".
            worker: (worker > 0).then_some(worker - 1),
            leased: leased != 0,
            max_lead_ms,
            on_clock_backward: Policy::ALL[policy as usize],
            max_clock_leap_ms,
        }
    }

    pub fn configure(&self, host: &impl Host, settings: Settings) {
        let values = [
            settings.datacenter,
            settings.worker.map_or(0, |worker| worker + 1),
            settings.leased.into(),
            settings.max_lead_ms,
            settings.on_clock_backward as i64,
            settings.max_clock_leap_ms,
        ];
        self.change(host, || store(&self.identity.settings, values));
    }

    /// The identity that IDs carry, whether or not its lease has run out.
    pub fn identity(&self) -> Option<Identity> {
        let Settings { datacenter, worker, leased, .. } = self.settings();
        if leased {
            return self.tenure().map(|tenure| tenure.identity);
        }
        worker.map(|worker| Identity { datacenter, worker })
    }

    pub fn tenure(&self) -> Option<Tenure> {
        (self.identity.has_tenure.get() != 0).then(|| {
            let [datacenter, worker, floor, ceiling, deadline] =
                self.identity.tenure.each_ref().map(Atom::get);
            Tenure {
                identity: Identity { datacenter, worker },
                floor: UnixMs(floor),
                ceiling: UnixMs(ceiling),
                deadline: SteadyMs(deadline),
            }
        })
    }

    /// Only the lease's keeper calls this and [`Shared::end_tenure`].
    pub fn set_tenure(&self, host: &impl Host, new: Tenure) {
        let Tenure { identity, floor, ceiling, deadline } = new;
        let values = [identity.datacenter, identity.worker, floor.0, ceiling.0, deadline.0];
        let write = || {
            store(&self.identity.tenure, values);
            self.identity.has_tenure.set(1);
        };
        match self.tenure() {
            // A renewal needs no new generation: it only extends the limits, so IDs in flight stay valid.
            Some(old) if (old.identity, old.floor) == (identity, floor) => write(),
            _ => self.change(host, write),
        }
    }

    /// Stops the use of a leased identity. Every ID that carries it is dated before the result.
    pub fn end_tenure(&self, host: &impl Host) -> UnixMs {
        self.change(host, || {
            self.identity.has_tenure.set(0);
            self.high_water()
        })
    }

    pub fn lease_error(&self, host: &impl Host) -> Option<LeaseError> {
        let _lock = host.lock();
        let IdentityState { error_cause, error_text, .. } = &self.identity;
        let cause = *Cause::ALL.get(usize::try_from(error_cause.get() - 1).ok()?)?;
        Some(LeaseError::new(cause, String::from_utf8_lossy(&error_text.get())))
    }

    pub fn set_lease_error(&self, host: &impl Host, error: Option<&LeaseError>) {
        let _lock = host.lock();
        self.identity.error_cause.set(error.map_or(0, |error| error.cause as i64 + 1));
        self.identity.error_text.set(error.map_or(b"", |error| error.text.as_bytes()));
    }
}
