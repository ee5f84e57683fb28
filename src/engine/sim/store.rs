//! A lease store that does what the protocol says, and no more.

use std::collections::BTreeMap;

use super::machine::{LEASE_TTL_MS, TRUE_OFFSET_NS};
use super::reached::Reached;
use crate::engine::base::time::{NS_PER_MS, UnixMs};
use crate::engine::lease::protocol::{Applicant, Grant, LeaseReply, LeaseRequest, StoreState};

#[derive(Clone, Default)]
struct Number {
    owner: String,
    expires_ms: i64,
    ceiling: UnixMs,
    floor: UnixMs,
}

#[derive(Default)]
pub struct Store {
    numbers: BTreeMap<i64, Number>,
    /// As they were before each request.
    snapshots: Vec<BTreeMap<i64, Number>>,
    restarted_ms: Option<i64>,
}

impl Store {
    /// Comes back without the effects of so many requests, or of any.
    pub fn restart(&mut self, lost: usize, now_ms: i64) -> Reached {
        self.restarted_ms = Some(now_ms);
        let snapshot = self.snapshots.iter().rev().nth(lost).cloned();
        let what = snapshot.as_ref().map_or(Reached::StoreEmptied, |_| Reached::StoreRolledBack);
        self.numbers = snapshot.unwrap_or_default();
        what
    }

    pub fn serve(
        &mut self,
        applicant: &Applicant,
        request: LeaseRequest,
        now_ms: i64,
    ) -> LeaseReply {
        self.snapshots.push(self.numbers.clone());
        let state = StoreState {
            clock: UnixMs(TRUE_OFFSET_NS / NS_PER_MS + now_ms),
            intact_ms: self.restarted_ms.map_or(i64::MAX / 2, |then_ms| now_ms - then_ms),
            ttl_ms: applicant.ttl_ms,
            longest_ttl_ms: LEASE_TTL_MS,
        };
        let holder = |worker: &i64| {
            self.numbers
                .get(worker)
                .filter(|number| now_ms < number.expires_ms)
                .map(|number| &number.owner)
        };
        match request {
            LeaseRequest::Look => LeaseReply::Looked(state),
            LeaseRequest::Hold { mut workers, ceiling } => {
                let own = workers.clone().find(|worker| holder(worker) == Some(&applicant.token));
                let Some(worker) = own.or_else(|| workers.find(|worker| holder(worker).is_none()))
                else {
                    return LeaseReply::Taken { holder: String::new() };
                };
                let number = self.numbers.entry(worker).or_default();
                if number.owner != applicant.token {
                    (number.owner, number.floor) = (applicant.token.clone(), number.ceiling);
                }
                number.expires_ms = now_ms + applicant.ttl_ms;
                number.ceiling = number.ceiling.max(ceiling);
                LeaseReply::Held(state, Grant { worker, floor: number.floor })
            }
            LeaseRequest::Release { worker, ceiling } => {
                if holder(&worker) == Some(&applicant.token) {
                    let number = self.numbers.entry(worker).or_default();
                    (number.expires_ms, number.ceiling) = (0, ceiling.max(number.floor));
                }
                LeaseReply::Released
            }
        }
    }
}
