//! Where calls ask for blocks from Redis, and the background worker answers.
//!
//! Calls that need the same key share a request, and none of them owns it. So a call can be
//! cancelled at any moment and leave nothing to tidy. Everything here happens under the lock.

use super::error::FetchError;
use super::holders::Holders;
use super::limits::MAX_KEY_BYTES;
use super::second::{Day, Second};
use super::source::Source;
use super::table::{Block, Fingerprint, Need, Table};
use crate::base::atom::{Atom, AtomText};
use crate::base::time::SteadyMs;
use crate::generator::shares::Tenant;

/// So many keys can be fetched at once, each over a connection of its own.
pub const LANES: usize = 8;

const FREE: i64 = 0;
const ASKED: i64 = 1;
const FETCHING: i64 = 2;
/// The kind of failure is added to this. Callers can read the failure until the lane is reused.
const FAILED: i64 = 3;

#[derive(Default)]
#[repr(C)]
struct Lane {
    /// The key, or the words of the failure.
    text: AtomText<{ MAX_KEY_BYTES / 8 }>,
    need: [Atom; 4],
    state: Atom,
    ticket: Atom,
    size: Atom,
}

impl Lane {
    fn need(&self) -> Need {
        let [high, low, second, source] = self.need.each_ref().map(Atom::get);
        Need { key: Fingerprint([high, low]), second: Second(second), source: Source(source) }
    }

    fn is_open_for(&self, source: Source) -> bool {
        matches!(self.state.get(), ASKED | FETCHING) && self.need().source == source
    }

    fn is_about(&self, need: Need) -> bool {
        let gist = |need: Need| (need.key, need.second.day(), need.source);
        gist(self.need()) == gist(need)
    }
}

/// Tells a request from the others that have used its lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ticket(i64);

/// What the worker is to fetch.
#[derive(Debug)]
pub struct BlockRequest {
    pub lane: usize,
    ticket: Ticket,
    pub key: Vec<u8>,
    pub day: Day,
    pub size: i64,
}

/// How a call's need stands.
pub(super) enum Progress {
    /// The slot has changed, so look at it again.
    Moot,
    Posted(Ticket),
    Joined(Ticket),
    NoLane,
    Failed(FetchError),
}

#[derive(Default)]
#[repr(C)]
pub(super) struct Mailbox {
    lanes: [Lane; LANES],
    tickets: Atom,
    deliveries: Atom,
}

impl Mailbox {
    /// How many blocks have come, for any key.
    pub fn deliveries(&self) -> i64 {
        self.deliveries.get()
    }

    /// Opens a request for `need`, unless one is open. `awaited` is the one the caller last waited for.
    pub fn ask(
        &self,
        table: &Table,
        (holders, tenant): (&Holders, Tenant),
        (key, need): (&[u8], Need),
        awaited: Option<Ticket>,
        now: SteadyMs,
    ) -> Progress {
        let Some(slot) = table.find(need.key).filter(|slot| !slot.can_meet(need)) else {
            return Progress::Moot;
        };
        let ticket_of = |lane: &Lane| Ticket(lane.ticket.get());
        let about_it = || self.lanes.iter().filter(|lane| lane.is_about(need));
        let own = about_it().find(|lane| Some(ticket_of(lane)) == awaited);
        if let Some(lane) = own.filter(|lane| lane.state.get() >= FAILED) {
            let words = String::from_utf8_lossy(&lane.text.get()).into_owned();
            return Progress::Failed(FetchError::from_parts(lane.state.get() - FAILED, words));
        }
        if let Some(lane) = about_it().find(|lane| lane.is_open_for(need.source)) {
            return Progress::Joined(ticket_of(lane));
        }
        // Take the first free lane, so that a light load opens just one connection to Redis. If none
        // is free, take the oldest that has failed.
        let (open, unused): (Vec<_>, Vec<_>) =
            (0..LANES).partition(|&index| self.lanes[index].is_open_for(need.source));
        let age = |lane: &Lane| (lane.state.get() != FREE).then(|| lane.ticket.get());
        let first = unused.into_iter().min_by_key(|&index| age(&self.lanes[index]));
        let Some(index) = first.filter(|&index| holders.take_lane(index, &open, tenant)) else {
            return Progress::NoLane;
        };

        let lane = &self.lanes[index];
        self.tickets.add(1);
        lane.ticket.set(self.tickets.get());
        let Need { key: Fingerprint([high, low]), second, source } = need;
        lane.need.iter().zip([high, low, second.0, source.0]).for_each(|(atom, to)| atom.set(to));
        lane.size.set(slot.demand(now));
        lane.text.set(key);
        lane.state.set(ASKED);
        Progress::Posted(ticket_of(lane))
    }

    pub fn collect(&self, source: Source) -> Vec<BlockRequest> {
        let mut requests = Vec::new();
        for (index, lane) in self.lanes.iter().enumerate() {
            if lane.is_open_for(source) && lane.state.compare_and_swap(ASKED, FETCHING) {
                requests.push(BlockRequest {
                    lane: index,
                    ticket: Ticket(lane.ticket.get()),
                    key: lane.text.get(),
                    day: lane.need().second.day(),
                    size: lane.size.get(),
                });
            }
        }
        requests
    }

    pub fn answer(
        &self,
        table: &Table,
        request: &BlockRequest,
        fetched: Result<Block, FetchError>,
        now: SteadyMs,
    ) {
        let lane = &self.lanes[request.lane];
        if Ticket(lane.ticket.get()) != request.ticket {
            // A rewind or a change of source has ended the request.
            return;
        }
        match fetched {
            Ok(block) => {
                table.deliver(lane.need(), block, now);
                self.deliveries.add(1);
                lane.state.set(FREE);
            }
            Err(error) => {
                let (kind, words) = error.into_parts();
                lane.text.set(words.as_bytes());
                lane.state.set(FAILED + kind);
            }
        }
    }

    pub fn clear(&self) {
        for lane in &self.lanes {
            lane.state.set(FREE);
            lane.ticket.set(0);
        }
    }

    pub fn reopen(&self) {
        for lane in &self.lanes {
            lane.state.compare_and_swap(FETCHING, ASKED);
        }
    }
}
