//! The rules for how far to believe the wall clock. They are handed the readings, and read no clock.

use super::event::Event;
use super::settings::{LEAP_HOLD_MS, Settings};
use crate::base::time::{NS_PER_MS, SteadyMs, UnixMs};

/// The start of 2020. A clock that reads less has lost its setting, so being set again is no leap.
const PLAUSIBLE_FROM_NS: i64 = 1_577_836_800_000 * NS_PER_MS;

/// Both clocks. The wall clock is read first, so a pause between the two never looks like a leap.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub wall_ns: i64,
    pub steady_ns: i64,
}

impl Reading {
    /// Stays the same until somebody sets the wall clock.
    pub fn offset_ns(self) -> i64 {
        self.wall_ns.saturating_sub(self.steady_ns)
    }

    pub fn steady(self) -> SteadyMs {
        SteadyMs(self.steady_ns / NS_PER_MS)
    }
}

/// The time to date IDs by.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub reading: Reading,
    pub time: UnixMs,
    /// The nanoseconds until the next millisecond begins.
    pub left_ns: i64,
    /// How far `time` lies before the latest time that the server has known.
    pub behind_ms: i64,
}

impl Now {
    pub fn new(reading: Reading, time_ns: i64, mark: UnixMs) -> Self {
        let time = UnixMs(time_ns.div_euclid(NS_PER_MS));
        let left_ns = NS_PER_MS - time_ns.rem_euclid(NS_PER_MS);
        Self { reading, time, left_ns, behind_ms: (mark - time).max(0) }
    }

    /// The steady clock's reading when `time` comes, if the wall clock is left alone.
    pub fn steady_ns_at(&self, time: UnixMs) -> i64 {
        let whole_ns = (time - self.time - 1).saturating_mul(NS_PER_MS);
        (self.reading.steady_ns + self.left_ns).saturating_add(whole_ns)
    }
}

/// The readings of the wall clock that are left in one millisecond.
#[derive(Clone, Copy)]
pub struct Window {
    from_ns: i64,
    span_ns: u64,
}

impl Window {
    pub const CLOSED: Self = Self { from_ns: 0, span_ns: 0 };

    /// Leaves out the reading itself, so that a clock which stands still keeps no window open.
    pub fn after(now: &Now) -> Self {
        Self { from_ns: now.reading.wall_ns.wrapping_add(1), span_ns: now.left_ns as u64 - 1 }
    }

    /// False once the millisecond is over, and if the clock was set either way.
    #[inline]
    pub fn holds(&self, wall_ns: i64) -> bool {
        (wall_ns.wrapping_sub(self.from_ns) as u64) < self.span_ns
    }
}

/// What the server remembers of the wall clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trust {
    /// The wall clock's time minus the steady clock's, when the wall clock was last believed.
    pub offset_ns: i64,
    /// The highest offset ever believed. It keeps the correction of a step back from counting as a leap.
    pub top_offset_ns: i64,
    /// The latest time known to have come: from the clock, or from IDs that already exist.
    pub mark: UnixMs,
    /// The clock's last reading, while it is catching up with `mark` after a reported step back.
    pub behind_at: Option<UnixMs>,
    pub leap: Option<Leap>,
}

/// A leap forward that is not yet believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leap {
    pub offset_ns: i64,
    pub since: SteadyMs,
}

impl Trust {
    /// The time, if nobody has set the clock and there is nothing to judge. That is the usual case.
    #[inline]
    pub fn undisturbed(&self, reading: Reading) -> Option<Now> {
        let now = Now::new(reading, reading.wall_ns, self.mark);
        let is_untouched = reading.offset_ns().abs_diff(self.offset_ns) <= NS_PER_MS as u64;
        let is_calm = now.behind_ms == 0 && self.behind_at.is_none() && self.leap.is_none();
        (is_untouched && is_calm).then_some(now)
    }

    /// Takes in a reading. It must have been made after `self` was, or it looks like a step back.
    pub fn observe(&mut self, reading: Reading, settings: &Settings) -> (Now, Vec<Event>) {
        let mut events = Vec::new();
        // The offset from the server's start has dated no ID yet. Any sane reading may replace it.
        if self.mark > UnixMs(0) || reading.wall_ns < PLAUSIBLE_FROM_NS {
            self.top_offset_ns = self.top_offset_ns.max(self.offset_ns);
        }
        if self.believes(reading, settings, &mut events) {
            (self.offset_ns, self.leap) = (reading.offset_ns(), None);
        }
        let mut now =
            Now::new(reading, reading.steady_ns.saturating_add(self.offset_ns), self.mark);
        if self.leap.is_some() && now.behind_ms == 1 {
            // The offset is only exact to a millisecond, so this is no step back.
            now = Now::new(reading, self.mark.0.saturating_mul(NS_PER_MS), self.mark);
        }

        let by_ms = self.behind_at.unwrap_or(self.mark) - now.time;
        let stepped_back = by_ms > settings.max_lead_ms;
        if stepped_back {
            events.push(Event::SteppedBack { by_ms, policy: settings.on_clock_backward });
        }
        let still_behind = self.behind_at.is_some() && now.behind_ms > 0;
        self.behind_at = (stepped_back || still_behind).then_some(now.time);
        self.mark = self.mark.max(now.time);
        (now, events)
    }

    fn believes(&mut self, reading: Reading, settings: &Settings, events: &mut Vec<Event>) -> bool {
        let offset_ns = reading.offset_ns();
        let above_ms = |known_ns: i64| offset_ns.saturating_sub(known_ns) / NS_PER_MS;
        let past_mark_ms = UnixMs(reading.wall_ns / NS_PER_MS) - self.mark;
        let known_ns = self.offset_ns.max(self.top_offset_ns);
        let by_ms = above_ms(known_ns);
        let was_unset = reading.steady_ns.saturating_add(known_ns) < PLAUSIBLE_FROM_NS;
        if was_unset || by_ms.min(past_mark_ms) <= settings.max_clock_leap_ms {
            return true;
        }
        match self.leap {
            Some(leap) if above_ms(leap.offset_ns).abs() <= settings.max_clock_leap_ms => {
                let held = reading.steady() - leap.since >= LEAP_HOLD_MS;
                events.extend(held.then_some(Event::LeapAdopted { by_ms }));
                held
            }
            _ => {
                self.leap = Some(Leap { offset_ns, since: reading.steady() });
                events.push(Event::Leapt { by_ms });
                false
            }
        }
    }
}
