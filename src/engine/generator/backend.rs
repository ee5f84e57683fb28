//! One connection's generator: it draws under a permit, and gets a new one when that runs out.

use std::cell::Cell;

use super::authority::tenure_for;
use super::call::{Call, Halt, Moment};
use super::host::{Database, Host};
use super::lease_error::{Cause, LeaseError};
use super::permit::Permit;
use super::refusal::Refusal;
use super::reservation::Reservation;
use super::shared::{LayoutSlot, Shared};
use crate::engine::base::time::{NS_PER_MS, SteadyMs};
use crate::engine::id::layout::{Layout, PackedLayout};

/// So many layouts can take turns in one statement at full speed.
const PERMITS: usize = 4;

/// How long a call waits for the keeper to get a first lease, or a higher ceiling.
const LEASE_PATIENCE_MS: i64 = 3000;
const LEASE_POLL_NS: i64 = 5 * NS_PER_MS;

/// Everything is in cells, as PostgreSQL may call back to void it in the middle of a call.
pub struct Backend {
    /// The latest first.
    permits: [Cell<Permit>; PERMITS],
    pub reservation: Reservation,
    /// Negative before the first.
    last_id: Cell<i64>,
    /// IDs not yet added to the server's count, which would be a second contended write.
    uncounted: Cell<i64>,
}

impl Default for Backend {
    fn default() -> Self {
        Self::new()
    }
}

impl Backend {
    pub const fn new() -> Self {
        Self {
            permits: [const { Cell::new(Permit::NONE) }; PERMITS],
            reservation: Reservation::new(),
            last_id: Cell::new(-1),
            uncounted: Cell::new(0),
        }
    }

    /// The hot path. It cannot fail, wait or allocate; `None` means that [`Backend::draw`] must run.
    #[inline]
    pub fn draw_quickly(
        &self,
        shared: &Shared,
        host: &impl Host,
        key: &PackedLayout,
    ) -> Option<i64> {
        // First, as reading the clock waits for every load before it.
        let wall_ns = host.wall_ns();
        let permit = self.permits.iter().find(|permit| permit.get().key == *key)?.get();
        if !permit.window.holds(wall_ns) {
            return None;
        }
        permit.draw(shared).map(|id| self.issue(id))
    }

    /// The path that checks everything, about once a millisecond in a burst.
    pub fn draw(
        &self,
        shared: &Shared,
        db: &impl Database,
        layout: Layout,
    ) -> Result<i64, Refusal> {
        if layout == Layout::DAILY {
            return Err(Refusal::DailyLayout);
        }
        let mut pending_since = None;
        let id = Call::run(shared, db, &self.reservation, |call| {
            let (permit, deadline) = match authorize(call, layout) {
                Err(Halt::Refuse(refusal)) => {
                    return Err(await_lease(db, refusal, &mut pending_since));
                }
                other => other?,
            };
            let id = permit.draw(shared).ok_or(Halt::Retry)?;
            // The flush may have taken long.
            if call.settings.leased && db.steady() >= deadline {
                return Err(Halt::Retry);
            }
            self.keep(permit);
            Ok(id)
        })?;
        self.issue(id);
        self.publish_count(shared);
        Ok(id)
    }

    #[inline]
    fn issue(&self, id: i64) -> i64 {
        self.last_id.set(id);
        self.uncounted.set(self.uncounted.get().wrapping_add(1));
        id
    }

    fn keep(&self, permit: Permit) {
        let mut moving = permit;
        for place in &self.permits {
            moving = place.replace(moving);
            if moving.key == permit.key {
                break;
            }
        }
    }

    /// Sends the next call down the path that checks everything.
    pub fn forget_permits(&self) {
        self.permits.iter().for_each(|permit| permit.set(Permit::NONE));
    }

    pub fn publish_count(&self, shared: &Shared) {
        if self.uncounted.get() != 0 {
            shared.counters.ids_issued.add(self.uncounted.take());
        }
    }

    pub fn last_id(&self) -> Result<i64, Refusal> {
        Some(self.last_id.get()).filter(|&id| id >= 0).ok_or(Refusal::NoLastValue)
    }
}

/// Turns a refusal that the keeper is about to mend into a short wait.
fn await_lease(host: &impl Host, refusal: Refusal, since: &mut Option<SteadyMs>) -> Halt {
    let pending = matches!(refusal, Refusal::NoLease(LeaseError { cause: Cause::Pending, .. }));
    if pending && host.steady() - *since.get_or_insert(host.steady()) < LEASE_PATIENCE_MS {
        return Halt::Wait(host.steady_ns() + LEASE_POLL_NS);
    }
    Halt::Refuse(refusal)
}

/// Checks everything, and returns a permit with the deadline of the lease behind it.
fn authorize<D: Database>(call: &mut Call<D>, layout: Layout) -> Result<(Permit, SteadyMs), Halt> {
    let (shared, db) = (call.shared, call.db);
    let tenure = tenure_for(shared, db, &call.settings, layout)?;
    let moment = call.moment(layout, tenure.floor)?;
    let now = &moment.now;
    let Some(index) = shared.find_slot(layout.pack()) else {
        shared.add_slot(db, call.generation, layout, now.time)?;
        return Err(Halt::Retry);
    };

    let first_tick = layout.first_tick_from(moment.floor).max(layout.tick_at(now.time));
    let (tick, lead_tick) = next_tick(call, shared.slot(index), layout, first_tick, &moment)?;
    let time = layout.start_of(tick);
    if time >= tenure.ceiling {
        let pending = LeaseError::new(Cause::Pending, "waiting for the store to raise its ceiling");
        return Err(Refusal::NoLease(shared.lease_error(db).unwrap_or(pending)).into());
    }
    let reserved = call.cover(time.max(now.time))?;

    let last_tick = lead_tick.min(layout.first_tick_from(reserved.min(tenure.ceiling)) - 1);
    let place = (call.generation, index);
    Ok((Permit::new(layout, tenure.identity, place, first_tick..=last_tick, now), tenure.deadline))
}

/// The tick of the next ID, and the last tick that the clock allows.
fn next_tick<D: Database>(
    call: &mut Call<D>,
    slot: &LayoutSlot,
    layout: Layout,
    first_tick: i64,
    moment: &Moment,
) -> Result<(i64, i64), Halt> {
    let (now, max_lead_ms) = (&moment.now, call.settings.max_lead_ms);
    let word = slot.word.get();
    let last_tick = layout.tick_of_word(word);
    let is_full = word == layout.last_word(last_tick);
    let tick = first_tick.max(last_tick.saturating_add(is_full.into()));
    let time = layout.start_of(tick);
    if tick >= layout.ticks() {
        return Err(Refusal::UsedUp { time, layout }.into());
    }
    if last_tick < first_tick && !moment.is_behind {
        // Only the floor can have put this tick ahead of the clock.
        call.settle(time, now)?;
    }
    if time - now.time <= max_lead_ms {
        return Ok((tick, layout.tick_at(now.time + max_lead_ms)));
    }
    if !moment.is_behind {
        return Err(Halt::Wait(now.steady_ns_at(time - max_lead_ms)));
    }
    call.may_run_ahead(time, now)?;
    if tick > last_tick.max(first_tick) && !slot.pay_for_tick(layout, now) {
        return Err(Halt::Wait(now.steady_ns_at(now.time + 1)));
    }
    call.shared.run_ahead(call.db, call.generation, time, now);
    Ok((tick, tick))
}
