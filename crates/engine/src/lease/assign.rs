//! Chooses a server's worker ID, and makes the last holder's ceiling its floor. Every store uses these rules.

use std::ops::Range;

use super::protocol::{Applicant, Grant, LeaseReply, LeaseRequest, StoreError, StoreState};
use super::records::{
    Continuity, LeaseSnapshot, NumberRecord, PoolRecord, RecordChange, RecordStore,
};
use crate::base::time::UnixMs;

/// Every possible worker ID: the setting is an `integer` that is not negative.
const ALL_WORKERS: Range<i64> = 0..1 << 31;
/// A write is retried only when another server's write has won, so this many suffice for a large fleet.
const ATTEMPTS: usize = 100;
/// The longest TTL is forgotten once nobody has asked for it for this many times its length. The wait after a
/// loss of data grows with that TTL, and one mistyped setting must not lengthen every later wait.
const FORGET_TTL_AFTER: i64 = 3;

#[derive(Debug, PartialEq, Eq)]
enum LeaseStep {
    Write(RecordChange),
    Reply(LeaseReply),
}

/// Carries out one request. After an error it may or may not have taken effect.
///
/// After each write the records are read again, and the reply is based on that read. So if a number only
/// looked free because the store had lost data, the reply reports the loss.
pub fn serve(
    store: &mut impl RecordStore,
    applicant: &Applicant,
    request: &LeaseRequest,
) -> Result<LeaseReply, StoreError> {
    let workers = match request {
        LeaseRequest::Look | LeaseRequest::Accept => ALL_WORKERS,
        LeaseRequest::Hold { workers, .. } => workers.clone(),
        LeaseRequest::Release { worker, .. } => *worker..worker + 1,
    };
    let mut is_renewed = false;
    for _ in 0..ATTEMPTS {
        let (seen, basis) = store.read(&workers)?;
        match decide(&seen, applicant, request, is_renewed) {
            LeaseStep::Reply(reply) => return Ok(reply),
            LeaseStep::Write(change) => {
                let is_written = store.compare_and_set(basis, &change)?;
                is_renewed |= is_written && matches!(change, RecordChange::Number(..));
            }
        }
    }
    Err(StoreError::Unusable(format!("the lease records changed during each of {ATTEMPTS} writes")))
}

/// `is_renewed` says that a number's record has been written for this request.
fn decide(
    seen: &LeaseSnapshot,
    applicant: &Applicant,
    request: &LeaseRequest,
    is_renewed: bool,
) -> LeaseStep {
    let ttl_ms = seen.granted_ttl_ms.unwrap_or(applicant.ttl_ms);
    let mut pool = pool_after(seen, ttl_ms.max(applicant.ttl_ms));
    if *request == LeaseRequest::Accept {
        pool.since = UnixMs(0);
    }
    let intact_ms = seen.clock - pool.since;
    let clock = seen.clock + seen.clock_step_ms / 2;
    let state = StoreState { clock, intact_ms, ttl_ms, longest_ttl_ms: pool.longest_ttl_ms };
    match request {
        LeaseRequest::Release { worker, ceiling } => release(seen, applicant, *worker, *ceiling),
        _ if seen.pool != Some(pool) || seen.continuity != Continuity::Unbroken => {
            LeaseStep::Write(RecordChange::Pool(pool))
        }
        LeaseRequest::Look | LeaseRequest::Accept => LeaseStep::Reply(LeaseReply::Looked(state)),
        LeaseRequest::Hold { workers, ceiling } => {
            let Some(worker) = choose(seen, applicant, workers) else {
                let holder = seen.numbers.values().next().map(|number| number.label.clone());
                return LeaseStep::Reply(LeaseReply::Taken { holder: holder.unwrap_or_default() });
            };
            match held_by(seen, applicant, worker) {
                Some(own) if is_renewed && own.ceiling >= *ceiling => {
                    LeaseStep::Reply(LeaseReply::Held(state, Grant { worker, floor: own.floor }))
                }
                _ => {
                    let last = seen.numbers.get(&worker).cloned().unwrap_or_default();
                    let expires = seen.clock + seen.clock_step_ms + ttl_ms;
                    let number = take_over(last, applicant, *ceiling, expires);
                    LeaseStep::Write(RecordChange::Number(worker, number))
                }
            }
        }
    }
}

/// The pool's record, updated for any loss of data and for an applicant that asks for `ttl_ms`.
fn pool_after(seen: &LeaseSnapshot, ttl_ms: i64) -> PoolRecord {
    let latest = seen.clock + seen.clock_step_ms;
    let mut pool = seen.pool.unwrap_or_default();
    // Count the store as intact only from now on if it is new, has lost data, or its clock has gone back.
    if seen.pool.is_none() || seen.continuity == Continuity::Broken || pool.since > latest {
        (pool.since, pool.longest_ttl_at) = (latest, seen.clock);
    }
    let (longest_ms, age_ms) = (pool.longest_ttl_ms, seen.clock - pool.longest_ttl_at);
    // Refresh `longest_ttl_at` only once per TTL, or every renewal of every server would write this record.
    let is_confirmed = ttl_ms == longest_ms && age_ms > longest_ms;
    if ttl_ms > longest_ms || is_confirmed || age_ms > FORGET_TTL_AFTER.saturating_mul(longest_ms) {
        (pool.longest_ttl_ms, pool.longest_ttl_at) = (ttl_ms, seen.clock);
    }
    pool
}

/// The number that the applicant already holds, or else the lowest free number. An applicant can hold a
/// number without knowing it, if the store's reply was lost.
fn choose(seen: &LeaseSnapshot, applicant: &Applicant, workers: &Range<i64>) -> Option<i64> {
    let own = seen.numbers.keys().find(|&&worker| held_by(seen, applicant, worker).is_some());
    own.copied().or_else(|| workers.clone().find(|&worker| held(seen, worker).is_none()))
}

fn take_over(
    last: NumberRecord,
    applicant: &Applicant,
    ceiling: UnixMs,
    expires: UnixMs,
) -> NumberRecord {
    NumberRecord {
        floor: if last.owner == applicant.token { last.floor } else { last.ceiling },
        ceiling: ceiling.max(last.ceiling),
        owner: applicant.token.clone(),
        label: applicant.label.clone(),
        expires,
    }
}

fn release(seen: &LeaseSnapshot, applicant: &Applicant, worker: i64, ceiling: UnixMs) -> LeaseStep {
    let Some(own) = held_by(seen, applicant, worker).cloned() else {
        return LeaseStep::Reply(LeaseReply::Released);
    };
    // Never lower the ceiling below the floor, because earlier owners' IDs may reach up to the floor.
    let number = NumberRecord { ceiling: ceiling.max(own.floor), expires: UnixMs(0), ..own };
    LeaseStep::Write(RecordChange::Number(worker, number))
}

fn held(seen: &LeaseSnapshot, worker: i64) -> Option<&NumberRecord> {
    seen.numbers.get(&worker).filter(|number| seen.clock < number.expires)
}

fn held_by<'a>(
    seen: &'a LeaseSnapshot,
    applicant: &Applicant,
    worker: i64,
) -> Option<&'a NumberRecord> {
    held(seen, worker).filter(|number| number.owner == applicant.token)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Applicant `a` took number 0 over at a floor of 500, and holds it for one more millisecond.
    fn number_written(token: &str, request: LeaseRequest, clock: i64) -> Option<NumberRecord> {
        let (floor, ceiling, expires) = (UnixMs(500), UnixMs(900), UnixMs(101));
        let number =
            NumberRecord { owner: "a".into(), label: String::new(), floor, ceiling, expires };
        let seen = LeaseSnapshot {
            clock: UnixMs(clock),
            clock_step_ms: 1000,
            granted_ttl_ms: None,
            pool: Some(PoolRecord { longest_ttl_ms: 3000, ..PoolRecord::default() }),
            continuity: Continuity::Unbroken,
            numbers: [(0, number)].into(),
        };
        let (namespace, label, token) = (String::new(), String::new(), token.into());
        let applicant = Applicant { namespace, datacenter: 0, token, label, ttl_ms: 3000 };
        match decide(&seen, &applicant, &request, false) {
            LeaseStep::Write(RecordChange::Number(0, number)) => Some(number),
            _ => None,
        }
    }

    #[test]
    fn a_renewal_is_written_even_if_the_ceiling_is_high_enough() {
        let hold = LeaseRequest::Hold { workers: 0..1, ceiling: UnixMs(700) };
        let number = number_written("a", hold, 100).unwrap();
        assert_eq!([number.floor, number.ceiling, number.expires], [500, 900, 4100].map(UnixMs));
    }

    #[test]
    fn a_successor_waits_for_the_expiry_and_starts_at_the_old_ceiling() {
        let hold = || LeaseRequest::Hold { workers: 0..1, ceiling: UnixMs(700) };
        assert_eq!(number_written("b", hold(), 100), None);
        assert_eq!(number_written("b", hold(), 101).unwrap().floor, UnixMs(900));
    }

    #[test]
    fn only_the_holder_releases_and_never_below_its_floor() {
        let release = || LeaseRequest::Release { worker: 0, ceiling: UnixMs(200) };
        assert_eq!(number_written("b", release(), 100), None);
        let number = number_written("a", release(), 100).unwrap();
        assert_eq!((number.ceiling, number.expires), (UnixMs(500), UnixMs(0)));
    }
}
