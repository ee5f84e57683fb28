//! One call that needs a safe time: it tries, waits, and tries again.

use super::clock::Now;
use super::host::Database;
use super::refusal::Refusal;
use super::reservation::{Reservation, WINDOW_MS};
use super::settings::{Policy, Settings};
use super::shared::Shared;
use crate::engine::base::time::{NS_PER_MS, SteadyMs, UnixMs};
use crate::engine::id::layout::Layout;

/// A waiting call looks again this often, since the clock or the settings may have been mended.
const NAP_NS: i64 = 50 * NS_PER_MS;

/// The longest unit of a layout.
const LONGEST_TICK_MS: i64 = 1000;

/// Why an attempt ended without a result.
pub enum Halt {
    /// Something changed meanwhile.
    Retry,
    /// Until the steady clock reads this many nanoseconds. A deadline, not a span, so that a process
    /// which was descheduled does not also sleep for as long.
    Wait(i64),
    Refuse(Refusal),
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refuse(refusal)
    }
}

pub struct Call<'a, D> {
    pub shared: &'a Shared,
    pub db: &'a D,
    reservation: &'a Reservation,
    /// As this attempt began. Its result is good only if the generation is still this.
    pub generation: i64,
    pub settings: Settings,
    settling_since: Option<SteadyMs>,
}

/// The time, with everything that earlier lives left behind taken into account.
pub struct Moment {
    pub now: Now,
    /// No ID may be dated before this.
    pub floor: UnixMs,
    /// The clock is behind by more than `max_lead`, so `on_clock_backward` applies.
    pub is_behind: bool,
}

/// The furthest that a record can lie ahead of a clock that has always been right.
pub fn healthy_gap_ms(settings: &Settings) -> i64 {
    WINDOW_MS + settings.max_lead_ms
}

impl<'a, D: Database> Call<'a, D> {
    /// Repeats `attempt` until it has a result or refuses. Each round can be cancelled.
    pub fn run<T>(
        shared: &'a Shared,
        db: &'a D,
        reservation: &'a Reservation,
        mut attempt: impl FnMut(&mut Self) -> Result<T, Halt>,
    ) -> Result<T, Refusal> {
        let (mut settling_since, mut has_waited) = (None, false);
        loop {
            let generation = shared.generation(db);
            let settings = shared.settings();
            let mut call = Self { shared, db, reservation, generation, settings, settling_since };
            let sleep_ns = match attempt(&mut call) {
                Ok(result) => return Ok(result),
                Err(Halt::Refuse(refusal)) if shared.is_at(generation) => return Err(refusal),
                Err(Halt::Wait(until_ns)) => (until_ns - db.steady_ns()).clamp(0, NAP_NS),
                Err(Halt::Retry | Halt::Refuse(_)) => 0,
            };
            if sleep_ns > 0 && !std::mem::replace(&mut has_waited, true) {
                shared.counters.waits.add(1);
            }
            settling_since = call.settling_since;
            db.sleep(sleep_ns);
        }
    }

    /// Reads the clock for an ID of `layout`. `leased_from` is a lease's floor, or zero.
    pub fn moment(&mut self, layout: Layout, leased_from: UnixMs) -> Result<Moment, Halt> {
        let now = self.shared.read_clock(self.db, layout)?;
        let quiet_ms = self.shared.quiet_left_ms(self.db, &now);
        if quiet_ms > 0 {
            return Err(Halt::Wait(now.steady_ns_at(now.time + quiet_ms)));
        }
        let steady = now.reading.steady();
        let reserved = self.reservation.inherited(self.shared, self.db, self.generation, steady);
        let (inherited, floor) = (reserved.max(leased_from), self.shared.floor());
        if inherited > floor {
            self.inherit(inherited, layout, &now)?;
            return Err(Halt::Retry);
        }
        Ok(Moment { now, floor, is_behind: now.behind_ms > self.settings.max_lead_ms })
    }

    /// Takes up a time that IDs from before this life may have reached. The floor is server-wide,
    /// so it rises only once this call may go on: one that fails or waits holds no other back.
    fn inherit(&mut self, until: UnixMs, layout: Layout, now: &Now) -> Result<(), Halt> {
        if until >= layout.end() {
            return Err(Refusal::UsedUp { time: until, layout }.into());
        }
        if until - now.time > healthy_gap_ms(&self.settings) {
            self.shared.report_inherited(self.db, until, now);
            self.may_run_ahead(until, now)?;
        } else {
            self.settle(until, now)?;
        }
        self.shared.inherit(self.db, self.generation, until, now);
        Ok(())
    }

    /// Waits for `time` rather than date an ID ahead: a crash loop would otherwise walk the
    /// generator into the future. Gives up in the end, as the clock may stand still.
    pub fn settle(&mut self, time: UnixMs, now: &Now) -> Result<(), Halt> {
        if time <= now.time {
            return Ok(());
        }
        let steady = now.reading.steady();
        let waited_ms = steady - *self.settling_since.get_or_insert(steady);
        if waited_ms > healthy_gap_ms(&self.settings) + LONGEST_TICK_MS {
            return Ok(());
        }
        Err(Halt::Wait(now.steady_ns_at(time)))
    }

    /// Applies `on_clock_backward` to an ID dated `time`, which the clock has fallen behind.
    pub fn may_run_ahead(&self, time: UnixMs, now: &Now) -> Result<(), Halt> {
        let max_lead_ms = self.settings.max_lead_ms;
        match self.settings.on_clock_backward {
            Policy::Continue => Ok(()),
            Policy::Wait => Err(Halt::Wait(now.steady_ns_at(time - max_lead_ms))),
            Policy::Error => {
                Err(Refusal::ClockBehind { by_ms: time - now.time, max_lead_ms }.into())
            }
        }
    }

    /// Reserves past `time`, and returns the first time that is not reserved. This is an attempt's
    /// last step, so that a refused call writes nothing.
    pub fn cover(&self, time: UnixMs) -> Result<UnixMs, Halt> {
        self.reservation.cover(self.shared, self.db, self.generation, time).ok_or(Halt::Retry)
    }
}
