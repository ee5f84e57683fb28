//! Which tenant (a role in a database) holds each entry of the table and each channel of the mailbox, and who
//! gets one when they run short. This is a piece of shared memory of its own, to be used under the lock. It
//! only serves fairness: if it is out of date, IDs are still unique.

use std::cmp::Reverse;

use super::limits::LIVE_KEYS;
use super::mailbox::CHANNELS;
use super::second::Second;
use super::table::{Need, Table};
use crate::base::atom::Atom;
use crate::base::time::{SteadyMs, UnixMs};
use crate::generator::shares::{Shares, Tenant};

/// After so many seconds without use, any key may take the entry, whoever held it.
const ABANDONED_SECONDS: i64 = 60;

/// A tenant may not take another's idle entry if it already holds over this many entries more than the other.
const GREEDY_ENTRIES: i64 = LIVE_KEYS as i64 / 8;

#[derive(Default)]
#[repr(C)]
pub struct Holders {
    entries: Tenants<{ LIVE_KEYS / 2 }>,
    channels: Tenants<{ CHANNELS / 2 }>,
    /// The steady time before which `pay` lets no further entry be taken from a key that is in use.
    paid_until: Atom,
}

/// An array of tenants, packed two to an atom.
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

#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub tenant: Tenant,
    pub mark: UnixMs,
    pub now: UnixMs,
    pub steady: SteadyMs,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Admission {
    Admitted,
    /// The tenant has a right to an entry, and will get one within a second or so.
    Later,
    Full,
}

impl Holders {
    /// Gives the key an idle entry. If there is none, it takes a *busy* entry (one used in the current
    /// second) from a tenant that has more than its share, and the key starts in the next second.
    pub(super) fn admit(&self, table: &Table, need: Need, claim: Claim) -> Admission {
        let current = Second::at(claim.mark);
        // This loop ends: it repeats only if a call has just moved the chosen entry into a later second, and
        // no call dates an ID far past the mark.
        while table.find(need.key).is_none() {
            let Some((index, last)) = self.choose(table, need, claim) else {
                return Admission::Full;
            };
            let is_clock_behind = Second::at(claim.now) < current;
            if last > current || last == current && is_clock_behind && !self.pay(claim.steady) {
                return Admission::Later;
            }
            if table.reassign(index, need, current.max(last.next())) {
                self.entries.set(index, claim.tenant);
            }
        }
        Admission::Admitted
    }

    /// The index of the best entry to take from its key, and the second of that entry's last ID.
    fn choose(&self, table: &Table, need: Need, claim: Claim) -> Option<(usize, Second)> {
        let current = Second::at(claim.mark);
        // Rank entries not used today equally, so the nearest to the key's hash wins and lookups stay short.
        let last_used_today =
            |&(_, last): &(usize, Second)| Some(last).filter(|last| last.day() >= current.day());
        let is_abandoned = |&(_, last): &(usize, Second)| current.0 - last.0 > ABANDONED_SECONDS;
        let entries = || table.last_seconds(need.key);
        entries().filter(is_abandoned).min_by_key(last_used_today).or_else(|| {
            let holder = |index: usize| self.entries.get(index);
            let shares = Shares::count((0..LIVE_KEYS).map(holder));
            let is_spare = |&(index, last): &(usize, Second)| {
                last < current && shares.excess(holder(index), claim.tenant) >= -GREEDY_ENTRIES
            };
            entries().filter(is_spare).min_by_key(|&(_, last)| last).or_else(|| {
                let outranked =
                    entries().filter(|&(index, _)| shares.must_yield(holder(index), claim.tenant));
                outranked.min_by_key(|&(index, last)| (Reverse(shares.of(holder(index))), last))
            })
        })
    }

    /// Allows one busy entry to be taken per second of steady time, while the clock is behind the mark. Each
    /// such eviction starts the new key a second later, and calls do not wait for that second to come.
    /// Without this limit, keys that keep evicting each other would date IDs ever further ahead.
    fn pay(&self, steady: SteadyMs) -> bool {
        steady.0 >= self.paid_until.get() && self.paid_until.raise((steady + 1000).0)
    }

    /// Gives `tenant` the channel, if its share allows. `open` lists the channels in use. The last free
    /// channel is kept for a database that holds none, and the last but one for a role that holds none.
    pub(super) fn take_channel(&self, channel: usize, open: &[usize], tenant: Tenant) -> bool {
        let share =
            Shares::count(open.iter().map(|&channel| self.channels.get(channel))).of(tenant);
        let is_allowed = match CHANNELS - open.len() {
            1 => share.of_database == 0,
            2 => share.of_role == 0,
            _ => true,
        };
        if is_allowed {
            self.channels.set(channel, tenant);
        }
        is_allowed
    }
}
