//! Who holds the table's slots and the mailbox's lanes, and who gets one when they run short.
//!
//! This is a piece of shared memory of its own. It only decides whose turn it is, so a connection
//! with an earlier release's library does no harm by leaving it out of date. Use it under the lock.

use std::cmp::Reverse;

use super::limits::LIVE_KEYS;
use super::mailbox::LANES;
use super::second::Second;
use super::table::{Need, Table};
use crate::base::atom::Atom;
use crate::base::time::{SteadyMs, UnixMs};
use crate::generator::shares::{Shares, Tenant};

/// After so many seconds without use, any key may take the slot, whoever held it.
const ABANDONED_SECONDS: i64 = 60;

/// A tenant that has more than this many slots above another leaves the other's idle slots alone.
const GREEDY_SLOTS: i64 = LIVE_KEYS as i64 / 8;

#[derive(Default)]
#[repr(C)]
pub struct Holders {
    slots: Tenants<{ LIVE_KEYS / 2 }>,
    lanes: Tenants<{ LANES / 2 }>,
    /// While the clock is behind, the steady time from which a busy slot may be taken again.
    paid_until: Atom,
}

/// Two tenants to a word.
#[repr(transparent)]
struct Tenants<const WORDS: usize>([Atom; WORDS]);

impl<const WORDS: usize> Default for Tenants<WORDS> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Atom::default()))
    }
}

impl<const WORDS: usize> Tenants<WORDS> {
    fn get(&self, index: usize) -> Tenant {
        Tenant((self.0[index / 2].get() >> (index % 2 * 32)) as u32)
    }

    fn set(&self, index: usize, tenant: Tenant) {
        let (word, change) = (&self.0[index / 2], i64::from(self.get(index).0 ^ tenant.0));
        word.set(word.get() ^ change << (index % 2 * 32));
    }
}

/// A tenant's wish for a slot.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub tenant: Tenant,
    /// The latest time known to have come.
    pub mark: UnixMs,
    pub now: UnixMs,
    pub steady: SteadyMs,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Admission {
    Admitted,
    /// The tenant has a right to a slot, and will get one within a second or so.
    Later,
    Full,
}

impl Holders {
    /// Gives the key an idle slot. If there is none, it takes a busy one from a tenant that has more
    /// than its share, and the key starts in the next second.
    pub(super) fn admit(&self, table: &Table, need: Need, claim: Claim) -> Admission {
        let current = Second::at(claim.mark);
        // A round fails only if a call has just moved the chosen slot into a later second. No call
        // goes far past the mark, so the loop ends.
        while table.find(need.key).is_none() {
            let Some((index, last)) = self.choose(table, need, claim) else {
                return Admission::Full;
            };
            let is_clock_behind = Second::at(claim.now) < current;
            if last > current || last == current && is_clock_behind && !self.pay(claim.steady) {
                return Admission::Later;
            }
            if table.reassign(index, need, current.max(last.next())) {
                self.slots.set(index, claim.tenant);
            }
        }
        Admission::Admitted
    }

    /// The slot that is first to go, and the second of its last ID.
    fn choose(&self, table: &Table, need: Need, claim: Claim) -> Option<(usize, Second)> {
        let current = Second::at(claim.mark);
        // Slots that were not used today count as equal, so that the key stays near its best place.
        let last_used_today =
            |&(_, last): &(usize, Second)| Some(last).filter(|last| last.day() >= current.day());
        let is_abandoned = |&(_, last): &(usize, Second)| current.0 - last.0 > ABANDONED_SECONDS;
        let slots = || table.last_seconds(need.key);
        slots().filter(is_abandoned).min_by_key(last_used_today).or_else(|| {
            let holder = |index: usize| self.slots.get(index);
            let shares = Shares::count((0..LIVE_KEYS).map(holder));
            let is_spare = |&(index, last): &(usize, Second)| {
                last < current && shares.excess(holder(index), claim.tenant) >= -GREEDY_SLOTS
            };
            slots().filter(is_spare).min_by_key(|&(_, last)| last).or_else(|| {
                let outranked =
                    slots().filter(|&(index, _)| shares.must_yield(holder(index), claim.tenant));
                outranked.min_by_key(|&(index, last)| (Reverse(shares.of(holder(index))), last))
            })
        })
    }

    /// Taking a busy slot opens the next second. While the clock is behind, nothing waits for that
    /// second to come, so this allows one for each that really passes.
    fn pay(&self, steady: SteadyMs) -> bool {
        steady.0 >= self.paid_until.get() && self.paid_until.raise((steady + 1000).0)
    }

    /// Gives `tenant` the lane, if its share allows. `open` are the lanes in use. The last free lane
    /// is kept for a database that has none, and the one before it for a role that has none.
    pub(super) fn take_lane(&self, lane: usize, open: &[usize], tenant: Tenant) -> bool {
        let share = Shares::count(open.iter().map(|&lane| self.lanes.get(lane))).of(tenant);
        let is_allowed = match LANES - open.len() {
            1 => share.of_database == 0,
            2 => share.of_role == 0,
            _ => true,
        };
        if is_allowed {
            self.lanes.set(lane, tenant);
        }
        is_allowed
    }
}
