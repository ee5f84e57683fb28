//! Where calls ask for blocks from Redis, and the background worker answers.
//!
//! Each request occupies one *channel*. Calls that need the same key share a request, and none of them owns
//! it, so a call can be cancelled at any moment without cleanup. Everything here happens under the lock.

use super::error::FetchError;
use super::holders::Holders;
use super::limits::MAX_KEY_BYTES;
use super::second::{Day, Second};
use super::source::Source;
use super::table::{Block, Fingerprint, Need, Table};
use crate::base::atom::{Atom, AtomText};
use crate::base::time::SteadyMs;
use crate::generator::shares::Tenant;

/// This many keys can be fetched at once, each over its own connection to Redis.
pub const CHANNELS: usize = 8;

const FREE: i64 = 0;
const ASKED: i64 = 1;
const FETCHING: i64 = 2;
/// A failed channel's state is this plus the kind of `FetchError`. It stays until the channel is reused.
const FAILED: i64 = 3;

#[derive(Default)]
#[repr(C)]
struct Channel {
    /// The key, or after a failure the error's text.
    text: AtomText<{ MAX_KEY_BYTES / 8 }>,
    need: [Atom; 4],
    state: Atom,
    ticket: Atom,
    size: Atom,
}

impl Channel {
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

/// A request's serial number, which tells it from earlier and later requests in the same channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ticket(i64);

#[derive(Debug)]
pub struct BlockRequest {
    pub channel: usize,
    ticket: Ticket,
    pub key: Vec<u8>,
    pub day: Day,
    pub size: i64,
}

pub(super) enum Progress {
    /// No request is needed: the key has got a block or lost its entry meanwhile, so the call starts again.
    Moot,
    Posted(Ticket),
    Joined(Ticket),
    NoChannel,
    Failed(FetchError),
}

#[derive(Default)]
#[repr(C)]
pub(super) struct Mailbox {
    channels: [Channel; CHANNELS],
    tickets: Atom,
    deliveries: Atom,
}

impl Mailbox {
    pub fn deliveries(&self) -> i64 {
        self.deliveries.get()
    }

    /// Opens a request for `need`, or joins an open one. `awaited` is the caller's previous request.
    pub fn ask(
        &self,
        table: &Table,
        (holders, tenant): (&Holders, Tenant),
        (key, need): (&[u8], Need),
        awaited: Option<Ticket>,
        now: SteadyMs,
    ) -> Progress {
        let Some(entry) = table.find(need.key).filter(|entry| !entry.can_meet(need)) else {
            return Progress::Moot;
        };
        let ticket_of = |channel: &Channel| Ticket(channel.ticket.get());
        let about_it = || self.channels.iter().filter(|channel| channel.is_about(need));
        let own = about_it().find(|channel| Some(ticket_of(channel)) == awaited);
        if let Some(channel) = own.filter(|channel| channel.state.get() >= FAILED) {
            let words = String::from_utf8_lossy(&channel.text.get()).into_owned();
            return Progress::Failed(FetchError::from_parts(channel.state.get() - FAILED, words));
        }
        if let Some(channel) = about_it().find(|channel| channel.is_open_for(need.source)) {
            return Progress::Joined(ticket_of(channel));
        }
        // Take the first free channel, so that a light load opens just one connection to Redis. If none is
        // free, take the oldest whose request has failed or was meant for another source.
        let (open, unused): (Vec<_>, Vec<_>) =
            (0..CHANNELS).partition(|&index| self.channels[index].is_open_for(need.source));
        let age = |channel: &Channel| (channel.state.get() != FREE).then(|| channel.ticket.get());
        let first = unused.into_iter().min_by_key(|&index| age(&self.channels[index]));
        let Some(index) = first.filter(|&index| holders.take_channel(index, &open, tenant)) else {
            return Progress::NoChannel;
        };

        let channel = &self.channels[index];
        self.tickets.add(1);
        channel.ticket.set(self.tickets.get());
        let Need { key: Fingerprint([high, low]), second, source } = need;
        channel
            .need
            .iter()
            .zip([high, low, second.0, source.0])
            .for_each(|(atom, to)| atom.set(to));
        channel.size.set(entry.demand(now));
        channel.text.set(key);
        channel.state.set(ASKED);
        Progress::Posted(ticket_of(channel))
    }

    pub fn collect(&self, source: Source) -> Vec<BlockRequest> {
        let mut requests = Vec::new();
        for (index, channel) in self.channels.iter().enumerate() {
            if channel.is_open_for(source) && channel.state.compare_and_swap(ASKED, FETCHING) {
                requests.push(BlockRequest {
                    channel: index,
                    ticket: Ticket(channel.ticket.get()),
                    key: channel.text.get(),
                    day: channel.need().second.day(),
                    size: channel.size.get(),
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
        let channel = &self.channels[request.channel];
        if Ticket(channel.ticket.get()) != request.ticket {
            // Drop the answer: a rewind or a change of source has ended the request that it belongs to.
            return;
        }
        match fetched {
            Ok(block) => {
                table.deliver(channel.need(), block, now);
                self.deliveries.add(1);
                channel.state.set(FREE);
            }
            Err(error) => {
                let (kind, words) = error.into_parts();
                channel.text.set(words.as_bytes());
                channel.state.set(FAILED + kind);
            }
        }
    }

    pub fn clear(&self) {
        for channel in &self.channels {
            channel.state.set(FREE);
            channel.ticket.set(0);
        }
    }

    pub fn reopen(&self) {
        for channel in &self.channels {
            channel.state.compare_and_swap(FETCHING, ASKED);
        }
    }
}
