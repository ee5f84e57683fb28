//! The checks that an ID must pass, in their order. They end in a permit.

use super::admission::slot_for;
use super::call::{Call, Dating, Halt, Moment};
use super::host::Database;
use super::lease_error::{Cause, LeaseError};
use super::permit::{Limits, Permit};
use super::refusal::Refusal;
use super::shared::LayoutSlot;
use super::tenure::tenure_for;
use crate::base::time::{NS_PER_MS, SteadyMs};
use crate::id::layout::Layout;

/// How long a call waits for the keeper to get a first lease, or a higher ceiling.
const LEASE_PATIENCE_MS: i64 = 3000;

/// The longest life of a permit. Getting a new one notices a restored reservation and marks the slot as used.
const PERMIT_MS: i64 = 500;

/// Checks everything, and returns a permit with the deadline of the lease behind it.
pub fn authorize<D: Database>(
    call: &mut Call<D>,
    layout: Layout,
) -> Result<(Permit, SteadyMs), Halt> {
    let (shared, db) = (call.shared, call.db);
    let tenure =
        tenure_for(shared, db, &call.settings, layout).map_err(|why| await_lease(call, why))?;
    let moment = call.moment(layout, tenure.floor)?;
    let now = &moment.now;
    let index = slot_for(call, layout, now)?;

    let first_tick = layout.first_tick_from(moment.floor).max(layout.tick_at(now.time));
    let (tick, dating) = next_tick(call, shared.slot(index), layout, first_tick, &moment)?;
    let time = layout.start_of(tick);
    if time >= tenure.ceiling {
        let pending = LeaseError::new(Cause::Pending, "waiting for the store to raise its ceiling");
        return Err(await_lease(call, Refusal::NoLease(shared.lease_error(db).unwrap_or(pending))));
    }
    let covered = call.cover(time, now)?;

    let steady = now.reading.steady();
    let ends = tenure.deadline.min(steady + PERMIT_MS.min(covered - now.time));
    let (lead_ms, ends) = match dating {
        Dating::WithinLead => (call.settings.max_lead_ms, ends),
        // The ID is dated more than `max_lead` ahead, where new ticks are rationed. So end the permit at this
        // tick and let it expire at once: the next tick must then pass all the checks again.
        Dating::BeyondLead => (time - now.time, steady),
    };
    let limits = Limits {
        layout,
        floor: moment.floor,
        lead_ms,
        first_tick,
        last_tick: layout.first_tick_from(covered.min(tenure.ceiling)) - 1,
        ends_ns: ends.0 * NS_PER_MS,
    };
    // Assert the bounds here, because calls that draw under the permit check none of them.
    let (earliest, latest) = (layout.start_of(first_tick), layout.start_of(limits.last_tick));
    assert!(moment.floor <= earliest, "a permit starts below the floor");
    assert!(latest < covered, "a permit reaches past the flushed reservation");
    assert!(latest < tenure.ceiling, "a permit reaches past the lease's ceiling");
    assert!(limits.last_tick < layout.ticks(), "a permit reaches past the layout's end");
    let permit = Permit::new(tenure.identity, (call.generation, index), limits, now);
    Ok((permit.ok_or(Halt::Retry)?, tenure.deadline))
}

/// If the keeper is still asking the store for a lease, the call waits a little instead of failing at once.
fn await_lease<D: Database>(call: &mut Call<D>, refusal: Refusal) -> Halt {
    match refusal {
        Refusal::NoLease(LeaseError { cause: Cause::Pending, .. }) => {
            call.wait_or_refuse(LEASE_PATIENCE_MS, refusal)
        }
        _ => Halt::Refuse(refusal),
    }
}

/// The tick of the next ID, once the clock allows it.
fn next_tick<D: Database>(
    call: &mut Call<D>,
    slot: &LayoutSlot,
    layout: Layout,
    first_tick: i64,
    moment: &Moment,
) -> Result<(i64, Dating), Halt> {
    let (now, word) = (&moment.now, slot.word.get());
    let last_tick = layout.tick_of_word(word);
    let is_full = word == layout.last_word(last_tick);
    let tick = first_tick.max(last_tick.saturating_add(is_full.into()));
    let time = layout.start_of(tick);
    if tick >= layout.ticks() {
        return Err(Refusal::UsedUp { time, layout }.into());
    }
    let dating = call.approve(time, last_tick < first_tick, moment)?;
    if dating == Dating::BeyondLead {
        if tick > last_tick.max(first_tick) && !slot.pay_for_tick(layout, now) {
            return Err(Halt::Wait(now.steady_ns_at(now.time + 1)));
        }
        call.shared.run_ahead(call.db, call.generation, time, now);
    }
    Ok((tick, dating))
}
