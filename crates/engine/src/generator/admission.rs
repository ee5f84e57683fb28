//! Which layout gets a slot when all are taken.
//!
//! Any role can invent layouts, so the slots are rationed. A preset has priority over any other layout, and a
//! *tenant* (a role in a database) with few slots over a tenant with many. To evict a layout, its slot is
//! first *closed*: the layout gets no more permits, and loses the slot once the slot is idle.

use std::cmp::Reverse;

use super::bookkeeping::{Bookkeeping, SlotHolder};
use super::call::{Call, Halt};
use super::clock::Now;
use super::host::Database;
use super::refusal::Refusal;
use super::settings::LIVE_LAYOUTS;
use super::shared::{LiveSlot, Shared};
use super::shares::{Shares, Tenant};
use crate::base::time::SteadyMs;
use crate::id::layout::Layout;

/// A slot is idle when its last tick ended this long ago. Reusing the slot raises the floor to the end of
/// that tick. No tick is longer than this, so the new floor delays no other layout.
const IDLE_MS: i64 = 1000;

/// A slot is also idle after `max_lead` plus this long without use, on the steady clock. `IDLE_MS` is
/// measured by the mark, which may stand still after a step back, so that rule alone might free no slot.
const UNUSED_MS: i64 = 3000;

/// After this long without use, any layout may take the slot, whoever held it.
const ABANDONED_MS: i64 = 60_000;

/// The slot of `layout`. If the layout has none, this takes or closes a slot, and has the call try again.
pub fn slot_for<D: Database>(call: &mut Call<D>, layout: Layout, now: &Now) -> Result<usize, Halt> {
    let (shared, db) = (call.shared, call.db);
    let claim = Claim::new(shared, db, is_preset(layout), now);
    let own = shared.find_slot(layout.pack());
    if let Some(index) = own.filter(|&index| !claim.is_closed(index)) {
        claim.holder(index).used_at.set(claim.steady.0);
        return Ok(index);
    }

    // How long a slot stays closed to new permits: long enough for it to become idle and be taken.
    let closing_ms = call.settings.max_lead_ms + UNUSED_MS + 2000;
    // Refuse before changing anything: a change moves the generation, which turns a refusal into a retry.
    let lock = db.lock();
    let verdict = claim.judge(own);
    drop(lock);
    match verdict {
        Verdict::Full => return Err(Refusal::TooManyLayouts.into()),
        Verdict::Wait => return Err(call.wait_or_refuse(2 * closing_ms, Refusal::TooManyLayouts)),
        _ => {}
    }
    // Skip this after another change: the layout may have a slot by now, or `now` may predate a rewind.
    shared.change_from(db, call.generation, || match claim.judge(own) {
        Verdict::Take(index) => {
            shared.assign_slot(index, layout, now.time);
            claim.hold(index);
        }
        Verdict::Keep(index) => claim.hold(index),
        Verdict::Close(index) => claim.holder(index).closed_until.set(claim.steady.0 + closing_ms),
        Verdict::Wait | Verdict::Full => {}
    });
    Err(Halt::Retry)
}

/// Whether this role in this database would be refused a slot for a new layout that is not a preset.
pub fn is_full(shared: &Shared, db: &impl Database, now: &Now) -> bool {
    let claim = Claim::new(shared, db, false, now);
    let _lock = db.lock();
    matches!(claim.judge(None), Verdict::Full)
}

fn is_preset(layout: Layout) -> bool {
    Layout::presets().any(|(_, preset)| preset == layout)
}

enum Verdict {
    /// This slot is free or idle.
    Take(usize),
    /// The layout's own slot was closed, but the caller has priority over its holder, and so reopens it.
    Keep(usize),
    /// Close this slot, so that it becomes idle and can then be taken.
    Close(usize),
    /// A slot has been closed, and will be idle soon.
    Wait,
    Full,
}

struct Claim<'a> {
    shared: &'a Shared,
    bookkeeping: &'a Bookkeeping,
    tenant: Tenant,
    is_preset: bool,
    steady: SteadyMs,
}

impl<'a> Claim<'a> {
    fn new(shared: &'a Shared, db: &'a impl Database, is_preset: bool, now: &Now) -> Self {
        let (bookkeeping, tenant) = (db.bookkeeping(), db.tenant());
        Self { shared, bookkeeping, tenant, is_preset, steady: now.reading.steady() }
    }

    /// `own` is the layout's slot, if it has one that is closed. Call this under the lock.
    fn judge(&self, own: Option<usize>) -> Verdict {
        let slots: Vec<LiveSlot> = self.shared.live_slots().collect();
        let shares = &Shares::count(slots.iter().map(|slot| self.tenant_of(slot)));
        if let Some(own) = own {
            let has_right =
                slots.iter().any(|slot| slot.index == own && self.outranks(slot, shares));
            return if has_right { Verdict::Keep(own) } else { Verdict::Full };
        }
        if slots.len() < LIVE_LAYOUTS {
            return Verdict::Take(slots.len());
        }
        let idle =
            slots.iter().filter(|slot| self.is_idle(slot) && self.may_take_idle(slot, shares));
        if let Some(slot) = idle.min_by_key(|slot| slot.end()) {
            return Verdict::Take(slot.index);
        }
        let outranked = || slots.iter().filter(|slot| self.outranks(slot, shares));
        if outranked().any(|slot| self.is_closed(slot.index)) {
            return Verdict::Wait;
        }
        let first_to_go =
            outranked().min_by_key(|slot| (Reverse(shares.of(self.tenant_of(slot))), slot.end()));
        first_to_go.map_or(Verdict::Full, |slot| Verdict::Close(slot.index))
    }

    /// Whether the slot's layout must give way to this claim even while it is in use.
    fn outranks(&self, slot: &LiveSlot, shares: &Shares) -> bool {
        !is_preset(slot.layout)
            && (self.is_preset || shares.must_yield(self.tenant_of(slot), self.tenant))
    }

    fn may_take_idle(&self, slot: &LiveSlot, shares: &Shares) -> bool {
        let is_spare = !self.is_closed(slot.index)
            && !is_preset(slot.layout)
            && shares.excess(self.tenant_of(slot), self.tenant) >= 0;
        is_spare || self.outranks(slot, shares) || self.unused_ms(slot) >= ABANDONED_MS
    }

    fn is_idle(&self, slot: &LiveSlot) -> bool {
        self.shared.mark() - slot.end() >= IDLE_MS
            || self.unused_ms(slot) >= self.shared.settings().max_lead_ms + UNUSED_MS
    }

    fn is_closed(&self, index: usize) -> bool {
        self.steady < SteadyMs(self.holder(index).closed_until.get())
    }

    fn unused_ms(&self, slot: &LiveSlot) -> i64 {
        self.steady - SteadyMs(self.holder(slot.index).used_at.get())
    }

    fn tenant_of(&self, slot: &LiveSlot) -> Tenant {
        Tenant(self.holder(slot.index).tenant.get() as u32)
    }

    fn holder(&self, index: usize) -> &'a SlotHolder {
        &self.bookkeeping.holders[index]
    }

    fn hold(&self, index: usize) {
        let holder = self.holder(index);
        holder.tenant.set(self.tenant.0.into());
        holder.used_at.set(self.steady.0);
        holder.closed_until.set(0);
    }
}
