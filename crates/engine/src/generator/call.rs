//! One call that needs a date for an ID, ordinary or daily: it makes an attempt, waits, and tries again.

use super::clock::Now;
use super::host::Database;
use super::refusal::Refusal;
use super::reservation::{Inheritance, Reservation};
use super::settings::{LONGEST_TICK_MS, Policy, Settings};
use super::shared::Shared;
use crate::base::time::{NS_PER_MS, SteadyMs, UnixMs};
use crate::id::layout::Layout;

/// A waiting call tries again at least this often, since the clock or the settings may have been corrected.
const NAP_NS: i64 = 50 * NS_PER_MS;

/// A call that waits for another process looks again this often.
const POLL_NS: i64 = 5 * NS_PER_MS;

pub enum Halt {
    /// Shared state has changed during the attempt, so try again at once.
    Retry,
    /// Wait until the steady clock reads this many nanoseconds. As a deadline, it counts any pause so far.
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
    /// The generation when this attempt began. If the generation moves, the attempt's result is void.
    pub generation: i64,
    pub settings: Settings,
    inheritance: Inheritance,
    /// The steady time and the wall time at which this call first had to wait in [`Call::settle`].
    settling_since: Option<(SteadyMs, UnixMs)>,
    /// When this call first had to wait in [`Call::wait_or_refuse`].
    polling_since: Option<SteadyMs>,
}

/// The current time, and the floor after it has been raised above the IDs of earlier incarnations.
pub struct Moment {
    pub now: Now,
    /// No ID may be dated before this.
    pub floor: UnixMs,
    /// The clock reads more than `max_lead` before the mark, so `on_clock_backward` applies.
    pub is_behind: bool,
}

/// Whether the date that [`Call::approve`] has allowed lies within `max_lead` of the clock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dating {
    WithinLead,
    /// Further ahead than `max_lead`, which `on_clock_backward = continue` allows after a step back.
    BeyondLead,
}

impl<'a, D: Database> Call<'a, D> {
    /// Repeats `attempt` until it has a result or refuses. Each round can be cancelled.
    pub fn run<T>(
        shared: &'a Shared,
        db: &'a D,
        reservation: &'a Reservation,
        mut attempt: impl FnMut(&mut Self) -> Result<T, Halt>,
    ) -> Result<T, Refusal> {
        let (mut settling_since, mut polling_since, mut has_waited) = (None, None, false);
        loop {
            let generation = shared.generation(db);
            let mut call = Self {
                shared,
                db,
                reservation,
                generation,
                settings: shared.settings(),
                inheritance: Inheritance::NONE,
                settling_since,
                polling_since,
            };
            let sleep_ns = match attempt(&mut call) {
                Ok(result) => return Ok(result),
                Err(Halt::Refuse(refusal)) if shared.is_at(generation) => return Err(refusal),
                Err(Halt::Wait(until_ns)) => (until_ns - db.steady_ns()).clamp(0, NAP_NS),
                Err(Halt::Retry | Halt::Refuse(_)) => 0,
            };
            if sleep_ns > 0 && !std::mem::replace(&mut has_waited, true) {
                shared.counters.waits.add(1);
            }
            (settling_since, polling_since) = (call.settling_since, call.polling_since);
            db.sleep(sleep_ns);
        }
    }

    /// Waits for another process to remove the cause of `refusal`, but for `patience_ms` at most.
    pub fn wait_or_refuse(&mut self, patience_ms: i64, refusal: Refusal) -> Halt {
        let steady = self.db.steady();
        if steady - *self.polling_since.get_or_insert(steady) < patience_ms {
            return self.poll();
        }
        Halt::Refuse(refusal)
    }

    pub fn poll(&self) -> Halt {
        Halt::Wait(self.db.steady_ns() + POLL_NS)
    }

    /// Reads the clock for an ID of `layout`. `leased_from` is a lease's floor, or zero.
    pub fn moment(&mut self, layout: Layout, leased_from: UnixMs) -> Result<Moment, Halt> {
        let (shared, db) = (self.shared, self.db);
        let now = shared.read_clock(db, layout)?;
        let quiet_ms = shared.quiet_left_ms(db, &now, db.bookkeeping().handover());
        if quiet_ms > 0 {
            return Err(Halt::Wait(now.steady_ns_at(now.time + quiet_ms)));
        }
        let steady = now.reading.steady();
        self.inheritance = self.reservation.inheritance(shared, db, self.generation, steady);
        if self.inheritance.unvouched > shared.floor() {
            return Err(self.outwait_unvouched(&now));
        }
        let (inherited, floor) = (self.inheritance.until.max(leased_from), shared.floor());
        if inherited > floor {
            self.inherit(inherited, layout, &now)?;
            return Err(Halt::Retry);
        }
        Ok(Moment { now, floor, is_behind: now.behind_ms > self.settings.max_lead_ms })
    }

    /// Waits until the clock has passed a reservation that an ordinary role may have set, and then raises the
    /// floor. The wait has no time limit, or that role could get IDs dated ahead of the clock.
    fn outwait_unvouched(&self, now: &Now) -> Halt {
        let (shared, inheritance) = (self.shared, self.inheritance);
        if let Err(refusal) = inheritance.check(shared, self.db.bookkeeping(), now) {
            // Drop the cached reservation, so that the next call sees at once if it has been corrected.
            self.reservation.forget();
            return refusal.into();
        }
        if now.time < inheritance.harmless_from() {
            return Halt::Wait(now.steady_ns_at(inheritance.harmless_from()));
        }
        shared.inherit(self.db, self.generation, inheritance.unvouched, now);
        Halt::Retry
    }

    /// Raises the floor to `until`, which IDs from before this incarnation may have reached. The floor is
    /// server-wide, so it is raised last: a call that fails or waits must not hold up other databases.
    fn inherit(&mut self, until: UnixMs, layout: Layout, now: &Now) -> Result<(), Halt> {
        // Start again if the generation has moved, because a rewind may have discarded `until`. Comparing
        // that stale time with the clock could report a step back that never happened.
        if !self.shared.is_at(self.generation) {
            return Err(Halt::Retry);
        }
        if until >= layout.end() {
            return Err(Refusal::UsedUp { time: until, layout }.into());
        }
        if until - now.time > self.inheritance.healthy_gap_ms(&self.settings) {
            self.shared.report_inherited(self.db, until, now);
            self.apply_policy(until, now)?;
        } else {
            self.settle(until, now)?;
        }
        self.shared.inherit(self.db, self.generation, until, now);
        Ok(())
    }

    /// Checks an ID dated `time` against `max_lead` and `on_clock_backward`. `is_forced` says that the date
    /// comes from a floor, not from a burst of IDs. Only a burst may run ahead, so the call waits for the
    /// clock to reach a forced date, unless the clock has stepped back by more than `max_lead`.
    pub fn approve(
        &mut self,
        time: UnixMs,
        is_forced: bool,
        moment: &Moment,
    ) -> Result<Dating, Halt> {
        let (now, max_lead_ms) = (&moment.now, self.settings.max_lead_ms);
        if is_forced && !moment.is_behind {
            self.settle(time, now)?;
        }
        if time - now.time <= max_lead_ms {
            return Ok(Dating::WithinLead);
        }
        if !moment.is_behind {
            return Err(Halt::Wait(now.steady_ns_at(time - max_lead_ms)));
        }
        self.apply_policy(time, now).map(|()| Dating::BeyondLead)
    }

    /// Waits for the clock to reach `time`. Without this wait, a server that keeps crashing would start above
    /// its last reservation each time, and so date its IDs ever further ahead. If the clock stands still, the
    /// wait ends after a few seconds or one long window, and the call goes on.
    fn settle(&mut self, time: UnixMs, now: &Now) -> Result<(), Halt> {
        if time <= now.time {
            return Ok(());
        }
        let steady = now.reading.steady();
        let (first_steady, first_time) = *self.settling_since.get_or_insert((steady, now.time));
        let stood_still_ms = (steady - first_steady) - (now.time - first_time);
        if stood_still_ms > self.inheritance.healthy_gap_ms(&self.settings) + LONGEST_TICK_MS {
            return Ok(());
        }
        Err(Halt::Wait(now.steady_ns_at(time)))
    }

    /// Applies `on_clock_backward` to an ID dated `time`, which the clock has fallen behind.
    fn apply_policy(&self, time: UnixMs, now: &Now) -> Result<(), Halt> {
        let max_lead_ms = self.settings.max_lead_ms;
        match self.settings.on_clock_backward {
            Policy::Continue => Ok(()),
            Policy::Wait => Err(Halt::Wait(now.steady_ns_at(time - max_lead_ms))),
            Policy::Error => {
                Err(Refusal::ClockBehind { by_ms: time - now.time, max_lead_ms }.into())
            }
        }
    }

    /// Extends the reservation past `time` and past the clock. IDs dated before the result are covered. This
    /// is an attempt's last step, so that a refused call writes nothing.
    pub fn cover(&self, time: UnixMs, now: &Now) -> Result<UnixMs, Halt> {
        let as_of = (self.generation, now.reading.steady());
        self.reservation.cover(self.shared, self.db, as_of, time.max(now.time)).ok_or(Halt::Retry)
    }
}
