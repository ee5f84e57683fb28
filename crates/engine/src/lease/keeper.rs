//! The rules of a lease, the same for every store. The keeper does no I/O: it says what to ask,
//! and is told the answer.

use std::ops::Range;

use super::protocol::{Applicant, Grant, LeaseReply, LeaseRequest, StoreError, StoreState};
use crate::base::time::{SteadyMs, UnixMs, span};
use crate::generator::event::Event;
use crate::generator::host::Host;
use crate::generator::lease_error::{Cause, LeaseError};
use crate::generator::settings::Identity;
use crate::generator::shared::{Shared, Tenure};

/// Renewals in each TTL. With this many, IDs stop only once the store has been down for most of a TTL.
const RENEWALS: i64 = 10;
/// The last `ttl / MARGIN_DIVISOR` of a lease is left unused, as the store's clock may run a little fast.
const MARGIN_DIVISOR: i64 = 20;
const FIRST_RETRY_MS: i64 = 100;
const LAST_RETRY_MS: i64 = 5000;

/// Keeps one applicant's lease. After [`Keeper::resign`], its token must not be used again.
pub struct Keeper {
    datacenter: i64,
    workers: Range<i64>,
    /// The TTL that the store last granted, or at first the one that was asked for.
    ttl_ms: i64,
    /// The store's last report and when it came. While this is `None`, the keeper asks for no number.
    store: Option<(StoreState, SteadyMs)>,
    /// When the request in flight was made, and the ceiling in it.
    asked: (SteadyMs, UnixMs),
    due: SteadyMs,
    retry_ms: i64,
    logged: Option<Cause>,
}

impl Keeper {
    /// `workers` is the pool of worker IDs to choose from, or just one ID if `snowflake_id.worker_id` is set.
    pub fn new(applicant: &Applicant, workers: Range<i64>) -> Self {
        Self {
            datacenter: applicant.datacenter,
            workers,
            ttl_ms: applicant.ttl_ms,
            store: None,
            asked: Default::default(),
            due: SteadyMs(i64::MIN),
            retry_ms: FIRST_RETRY_MS,
            logged: None,
        }
    }

    /// The next request, if one is due. Call this every few dozen milliseconds, and give each
    /// request's outcome to [`Keeper::on_reply`] before calling it again.
    pub fn poll(&mut self, shared: &Shared, host: &impl Host) -> Option<LeaseRequest> {
        let settings = shared.settings();
        let (high_water, _) = shared.progress(host);
        let now = shared.watch_clock(host);
        let steady = now.reading.steady();
        let reach = high_water.max(now.time + settings.max_lead_ms);
        let tenure = shared.tenure().filter(|tenure| steady < tenure.deadline);
        // Renew early if IDs could reach the ceiling, as after a clock step or a restore, or calls wait.
        let is_cramped = self.logged.is_none() && tenure.is_some_and(|t| reach >= t.ceiling);
        if steady < self.due && !is_cramped {
            return None;
        }

        let Some((store, heard_at)) = self.store else { return Some(LeaseRequest::Look) };
        // Ask for nothing while this server's time is far from the store's. A ceiling computed from a wrong
        // clock would be stored, and would delay every later holder of the number.
        let store_time = store.clock + (steady - heard_at);
        let ahead_ms = reach - settings.max_lead_ms - 1 - store_time;
        let apart_ms = ahead_ms.max(store_time - now.time);
        if apart_ms > settings.max_clock_leap_ms {
            let text =
                format!("this server's IDs and the store's clock are {} apart", span(apart_ms));
            self.store = None;
            self.fail(shared, host, LeaseError::new(Cause::ClocksDiffer, text));
            return None;
        }

        let held = tenure.map(|tenure| tenure.identity.worker);
        let workers = held.map_or(self.workers.clone(), |worker| worker..worker + 1);
        self.asked = (steady, reach + self.ttl_ms);
        Some(LeaseRequest::Hold { workers, ceiling: self.asked.1 })
    }

    /// The request to send, in place of a poll, when a superuser calls `snowflake_accept_store()`.
    pub fn accept_store(&mut self) -> LeaseRequest {
        (self.due, self.retry_ms) = (SteadyMs(i64::MIN), FIRST_RETRY_MS);
        LeaseRequest::Accept
    }

    pub fn on_reply(
        &mut self,
        shared: &Shared,
        host: &impl Host,
        reply: Result<LeaseReply, StoreError>,
    ) {
        let outcome = match reply {
            Ok(LeaseReply::Looked(store)) => self.hear(shared, host, store),
            Ok(LeaseReply::Held(store, grant)) => {
                self.hear(shared, host, store).map(|()| self.take(shared, host, grant))
            }
            Ok(LeaseReply::Taken { holder }) => Err(self.lose(shared, host, &holder)),
            Ok(LeaseReply::Released) => Ok(()),
            Err(error) => Err(error.into()),
        };
        if let Err(error) = outcome {
            // Without a lease, forget the store's state, so that the next poll asks for it again. With a
            // lease, retry the renewal directly, as the lease might run out during an extra round trip.
            self.store = self.store.filter(|_| holds_lease(shared, host));
            self.fail(shared, host, error);
        }
    }

    /// Stops generating under the lease, and returns the request that gives the number back. The
    /// ceiling comes down to the last ID, so that a successor need not wait.
    pub fn resign(self, shared: &Shared, host: &impl Host) -> Option<LeaseRequest> {
        let tenure = shared.tenure();
        let ceiling = shared.end_tenure(host);
        shared.set_lease_error(host, None);
        tenure.map(|t| LeaseRequest::Release {
            worker: t.identity.worker,
            ceiling: ceiling.min(t.ceiling),
        })
    }

    /// Notes the store's state. After the store has lost data, a server without a lease gets an error for two
    /// TTLs plus `max_lead`, because the store may have forgotten a holder. That holder can issue IDs for one
    /// more TTL, dated up to `max_lead` ahead, by a clock that may be another TTL ahead. The wait also lets
    /// such a holder register its number again.
    fn hear(
        &mut self,
        shared: &Shared,
        host: &impl Host,
        store: StoreState,
    ) -> Result<(), LeaseError> {
        let left_ms = 2 * store.longest_ttl_ms + shared.settings().max_lead_ms - store.intact_ms;
        if left_ms > 0 && !holds_lease(shared, host) {
            self.retry_ms = self.retry_ms.min(left_ms);
            let left = span((left_ms + 999) / 1000 * 1000);
            let text =
                format!("waiting out a store that is new or may have lost data, {left} more");
            return Err(LeaseError::new(Cause::StoreLostData, text));
        }
        (self.store, self.ttl_ms) = (Some((store, host.steady())), store.ttl_ms);
        Ok(())
    }

    fn take(&mut self, shared: &Shared, host: &impl Host, grant: Grant) {
        let (asked_at, ceiling) = self.asked;
        let identity = Identity { datacenter: self.datacenter, worker: grant.worker };
        let same = shared.tenure().filter(|old| old.identity == identity);
        let is_news = self.logged.take().is_some() || same.is_none() || !holds_lease(shared, host);
        let tenure = Tenure {
            identity,
            floor: same.map_or(grant.floor, |old| old.floor.max(grant.floor)),
            ceiling: same.map_or(ceiling, |old| old.ceiling.max(ceiling)),
            // Count from before the request was sent, so that this server stops before the store frees the
            // number. If the store's clock jumps and frees it sooner, the ceiling still keeps the IDs apart.
            deadline: asked_at + (self.ttl_ms - self.ttl_ms / MARGIN_DIVISOR),
        };
        shared.set_tenure(host, tenure);
        self.retry_ms = FIRST_RETRY_MS;
        self.due = asked_at + self.ttl_ms / RENEWALS;
        if is_news {
            shared.set_lease_error(host, None);
            host.log(&Event::Leased(identity));
        }
    }

    fn lose(&mut self, shared: &Shared, host: &impl Host, holder: &str) -> LeaseError {
        let held = shared.tenure().filter(|_| holds_lease(shared, host));
        if shared.tenure().is_some() {
            shared.end_tenure(host);
        }
        let Range { start, end } = self.workers;
        match held.map(|tenure| tenure.identity.worker).or((end - start == 1).then_some(start)) {
            Some(worker) => {
                LeaseError::new(Cause::Taken, format!("worker ID {worker} is held by {holder}"))
            }
            None => {
                let text = format!("pool used up: all {} worker IDs are leased", end - start);
                LeaseError::new(Cause::PoolUsedUp, text)
            }
        }
    }

    /// Stores the error for calls to report, logs it if its cause is new, and delays the next request.
    fn fail(&mut self, shared: &Shared, host: &impl Host, error: LeaseError) {
        let parts = if holds_lease(shared, host) { MARGIN_DIVISOR } else { 4 };
        self.due = host.steady() + self.retry_ms.min(self.ttl_ms / parts);
        self.retry_ms = (self.retry_ms * 2).min(LAST_RETRY_MS);
        shared.set_lease_error(host, Some(&error));
        if self.logged.replace(error.cause) != Some(error.cause) {
            host.log(&Event::LeaseFailed(error));
        }
    }
}

fn holds_lease(shared: &Shared, host: &impl Host) -> bool {
    shared.tenure().is_some_and(|tenure| host.steady() < tenure.deadline)
}

impl From<StoreError> for LeaseError {
    fn from(error: StoreError) -> Self {
        let cause = match error {
            StoreError::BadUrl(_) => Cause::BadUrl,
            StoreError::Unreachable(_) => Cause::Unreachable,
            StoreError::Denied(_) => Cause::Denied,
            StoreError::Unusable(_) => Cause::Unusable,
            StoreError::NoClient(_) => Cause::NoClient,
        };
        Self::new(cause, error.to_string())
    }
}
