//! How a connection draws a daily ID: it dates the ID by the generator's rules, then takes a counter value.

use std::cell::Cell;

use super::error::{DailyError, FetchError};
use super::holders::{Admission, Claim, Holders};
use super::limits::MAX_KEY_BYTES;
use super::mailbox::{Progress, Ticket};
use super::second::Second;
use super::source::Source;
use super::state::DailyState;
use super::table::{Fingerprint, Need};
use crate::base::diagnostic::excerpt;
use crate::base::time::{SteadyMs, UnixMs, span};
use crate::generator::call::{Call, Halt};
use crate::generator::clock::RestOfMillisecond;
use crate::generator::host::{Database, Host};
use crate::generator::refusal::Refusal;
use crate::generator::reservation::Reservation;
use crate::generator::shared::Shared;
use crate::id::layout::Layout;

/// A call gives up when no block has arrived, for any key, for this long. It is longer than the Redis
/// client's timeouts, so that the caller usually gets their more precise errors.
const PATIENCE_MS: i64 = 5000;

/// How a call reaches the background worker that fetches blocks of counter values from Redis.
pub trait BlockFetcher {
    /// The source that `counter_url` now selects. It fails if that is Redis and the library is not preloaded.
    fn source(&self) -> Result<Source, DailyError>;

    fn wake_worker(&self);

    /// Runs `is_pending`, and if it returns true, sleeps briefly or until the worker has answered any
    /// request. An answer that arrives between `is_pending` and the sleep also ends the sleep.
    fn wait_if(&self, is_pending: impl FnOnce() -> bool);
}

/// The right to draw IDs of any key, dated from `earliest` to `latest`, for the rest of one millisecond.
#[derive(Clone, Copy)]
struct DailyPermit {
    millisecond: RestOfMillisecond,
    generation: i64,
    source: Source,
    earliest: Second,
    latest: Second,
}

impl DailyPermit {
    #[inline]
    fn draw(&self, shared: &Shared, state: &DailyState, key: Fingerprint) -> Option<i64> {
        // Check the generation before `take`, so that a void permit cannot write a time that a rewind has
        // discarded. Check it afterwards too, because a change may have begun in between.
        let is_good = || shared.is_at(self.generation);
        let entry = state.table.find(key).filter(|_| is_good())?;
        let need = Need { key, second: self.earliest, source: self.source };
        entry.take(need, self.latest).filter(|_| is_good())
    }
}

#[derive(Default)]
pub struct DailyBackend(Cell<Option<DailyPermit>>);

impl DailyBackend {
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    pub fn forget_permit(&self) {
        self.0.set(None);
    }

    /// The hot path. It cannot fail, wait or allocate; `None` means that [`DailyBackend::draw`] must run.
    #[inline]
    pub fn draw_quickly(
        &self,
        shared: &Shared,
        state: &DailyState,
        host: &impl Host,
        key: &[u8],
    ) -> Option<i64> {
        let wall_ns = host.wall_ns();
        let permit = self.0.get().filter(|permit| permit.millisecond.holds(wall_ns))?;
        permit.draw(shared, state, state.table.fingerprint(key))
    }

    /// The path that checks everything: once a millisecond in a burst, and when a block runs out.
    pub fn draw(
        &self,
        shared: &Shared,
        (state, holders): (&DailyState, &Holders),
        db: &(impl Database + BlockFetcher),
        reservation: &Reservation,
        key: &[u8],
    ) -> Result<i64, DailyError> {
        if key.len() > MAX_KEY_BYTES {
            return Err(DailyError::KeyTooLong(key.len()));
        }
        let mut daily_call =
            DailyCall { shared, state, holders, db, key, ticket: None, last_news: None };
        // Each round reads the clock again: the day may have ended while Redis was asked.
        loop {
            let source = db.source()?;
            match Call::run(shared, db, reservation, |call| daily_call.attempt(call, source))? {
                Outcome::Drawn(id, permit) => {
                    self.0.set(Some(permit));
                    return Ok(id);
                }
                Outcome::AskRedis { need, generation } => {
                    daily_call.await_block(need, generation)?
                }
                Outcome::Failed(error) => return Err(error),
            }
        }
    }
}

enum Outcome {
    Drawn(i64, DailyPermit),
    AskRedis { need: Need, generation: i64 },
    Failed(DailyError),
}

struct DailyCall<'a, D> {
    shared: &'a Shared,
    state: &'a DailyState,
    holders: &'a Holders,
    db: &'a D,
    key: &'a [u8],
    ticket: Option<Ticket>,
    /// The mailbox's latest count of delivered blocks, and when this call first saw that count.
    last_news: Option<(i64, SteadyMs)>,
}

impl<D: Database + BlockFetcher> DailyCall<'_, D> {
    fn attempt(&self, call: &mut Call<D>, source: Source) -> Result<Outcome, Halt> {
        let (shared, state, generation) = (self.shared, self.state, call.generation);
        let moment = call.moment(Layout::DAILY, UnixMs(0))?;
        if !state.is_level_with(shared.mark()) {
            self.locked(generation, || state.follow(shared.mark())).ok_or(Halt::Retry)?;
        }
        let (now, key) = (moment.now, state.table.fingerprint(self.key));
        let earliest = Second::first_from(moment.floor).max(Second::at(now.time));
        if earliest.start() >= Layout::DAILY.end() {
            return Err(Refusal::UsedUp { time: earliest.start(), layout: Layout::DAILY }.into());
        }
        let need = Need { key, second: earliest, source };
        let Some(entry) = state.table.find(key) else {
            let (tenant, steady) = (self.db.tenant(), now.reading.steady());
            let claim = || Claim { tenant, mark: shared.mark(), now: now.time, steady };
            return match self.locked(generation, || self.holders.admit(&state.table, need, claim()))
            {
                Some(Admission::Full) => Ok(Outcome::Failed(DailyError::TooManyKeys)),
                Some(Admission::Later) => Err(call.poll()),
                Some(Admission::Admitted) | None => Err(Halt::Retry),
            };
        };

        let latest = earliest.max(entry.second());
        // If the key's second is still in the future, tell `approve` to wait for it instead of dating the ID
        // ahead. Only a floor or a new block can have put it there, since a burst raises just the counter.
        let is_to_come = latest.start() > shared.mark().max(now.time);
        call.approve(latest.start(), is_to_come, &moment)?;
        if is_to_come {
            shared.run_ahead(self.db, generation, latest.start(), &now);
        }
        if !entry.can_meet(need) {
            return self.refill(Need { second: latest, ..need }, generation);
        }
        call.cover(latest.start(), &now)?;
        let millisecond = RestOfMillisecond::after(&now);
        let permit = DailyPermit { millisecond, generation, source, earliest, latest };
        let id = permit.draw(shared, state, key).ok_or(Halt::Retry)?;
        Ok(Outcome::Drawn(id, permit))
    }

    fn refill(&self, need: Need, generation: i64) -> Result<Outcome, Halt> {
        if need.source != Source::SHARED_MEMORY {
            return Ok(Outcome::AskRedis { need, generation });
        }
        match self.locked(generation, || self.state.table.grant_rest_of_day(need)) {
            Some(false) => Ok(Outcome::Failed(self.explain(FetchError::UsedUp, need))),
            _ => Err(Halt::Retry),
        }
    }

    fn await_block(&mut self, need: Need, generation: i64) -> Result<(), DailyError> {
        let (db, DailyState { table, mailbox, .. }) = (self.db, self.state);
        let (deliveries, now) = (mailbox.deliveries(), db.steady());
        // Restart the timeout whenever a block arrives for any key: Redis works, and this call is queued.
        self.last_news.take_if(|&mut (seen, _)| seen != deliveries);
        let is_overdue = now - self.last_news.get_or_insert((deliveries, now)).1 >= PATIENCE_MS;
        let mut failure = None;
        db.wait_if(|| {
            let ask = || {
                mailbox.ask(table, (self.holders, db.tenant()), (self.key, need), self.ticket, now)
            };
            match self.locked(generation, ask).unwrap_or(Progress::Moot) {
                Progress::Moot => return false,
                Progress::Failed(error) => failure = Some(error),
                Progress::Posted(ticket) => {
                    self.ticket = Some(ticket);
                    db.wake_worker();
                }
                _ if is_overdue => {
                    let words = format!("no answer within {}", span(PATIENCE_MS));
                    failure = Some(FetchError::Store(words));
                }
                Progress::Joined(ticket) => self.ticket = Some(ticket),
                Progress::NoChannel => {}
            }
            failure.is_none()
        });
        failure.map_or(Ok(()), |error| Err(self.explain(error, need)))
    }

    /// Runs `edit` under the lock. Returns `None` instead if the generation has moved, as after a rewind.
    fn locked<T>(&self, generation: i64, edit: impl FnOnce() -> T) -> Option<T> {
        let _lock = self.db.lock();
        self.shared.is_at(generation).then(edit)
    }

    fn explain(&self, error: FetchError, need: Need) -> DailyError {
        let (key, day) = (excerpt(&String::from_utf8_lossy(self.key)), need.second.day());
        match error {
            FetchError::UsedUp => DailyError::UsedUp { key, day },
            FetchError::NotACounter => DailyError::NotACounter { key, day },
            FetchError::Store(words) => DailyError::NoRedis(words),
        }
    }
}
