//! The rules for how far to believe the wall clock. They are handed the readings, and read no clock.

use super::event::Event;
use super::settings::{LEAP_HOLD_MS, Settings};
use crate::base::time::{NS_PER_MS, SteadyMs, UnixMs};

/// The start of 2020. A clock that reads less has lost its setting, so correcting it is not a leap.
const PLAUSIBLE_FROM_NS: i64 = 1_577_836_800_000 * NS_PER_MS;

/// A reading of both clocks. The wall clock is read first, so a pause in between never looks like a leap.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub wall_ns: i64,
    pub steady_ns: i64,
}

impl Reading {
    /// Wall time minus steady time. The difference stays the same until somebody sets the wall clock.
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
    /// How far `time` lies before the mark (the latest time that the clock or an ID has reached), or zero.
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

/// The rest of one millisecond, as a range of wall clock readings in nanoseconds.
#[derive(Clone, Copy)]
pub struct RestOfMillisecond {
    from_ns: i64,
    span_ns: u64,
}

impl RestOfMillisecond {
    pub const EMPTY: Self = Self { from_ns: 0, span_ns: 0 };

    /// Starts 1 ns after the reading. If the clock stands still, its next reading is thus outside the range.
    pub fn after(now: &Now) -> Self {
        Self { from_ns: now.reading.wall_ns.wrapping_add(1), span_ns: now.left_ns as u64 - 1 }
    }

    /// False once the millisecond is over, or if the clock has been set to a time outside the range.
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
    /// The highest offset believed so far. A clock that steps back and is then corrected only returns to this
    /// offset, so the correction does not count as a leap.
    pub top_offset_ns: i64,
    /// The latest time known to have come: from the clock, or from IDs that already exist.
    pub mark: UnixMs,
    /// The clock's last reading, kept from a reported step back until the clock reaches `mark` again. A
    /// further step back is measured from this reading, so that the same step is not reported twice.
    pub behind_at: Option<UnixMs>,
    pub leap: Option<Leap>,
}

/// A jump of the wall clock forward by more than `max_clock_leap`, which is not believed until it has lasted
/// `LEAP_HOLD_MS`. Meanwhile IDs are dated by the steady clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leap {
    pub offset_ns: i64,
    pub since: SteadyMs,
}

impl Trust {
    /// The time in the usual case: nobody has set the clock, and it is not behind. Else use `observe`.
    #[inline]
    pub fn undisturbed(&self, reading: Reading) -> Option<Now> {
        let now = Now::new(reading, reading.wall_ns, self.mark);
        let is_untouched = reading.offset_ns().abs_diff(self.offset_ns) <= NS_PER_MS as u64;
        let is_calm = now.behind_ms == 0 && self.behind_at.is_none() && self.leap.is_none();
        (is_untouched && is_calm).then_some(now)
    }

    /// Judges a reading and remembers the result. Read the clocks after loading `self`, because an older
    /// reading could lie before the mark and look like a step back.
    pub fn observe(&mut self, reading: Reading, settings: &Settings) -> (Now, Vec<Event>) {
        let mut events = Vec::new();
        // Remember the highest offset believed, so that a return to it is not taken for a leap. While the
        // mark is zero, no call has read the clock and `offset_ns` is an unchecked value from the start. It
        // then counts only if the clock now reads before 2020, and so is plainly the wrong one.
        if self.mark > UnixMs(0) || reading.wall_ns < PLAUSIBLE_FROM_NS {
            self.top_offset_ns = self.top_offset_ns.max(self.offset_ns);
        }
        if self.believes(reading, settings, &mut events) {
            (self.offset_ns, self.leap) = (reading.offset_ns(), None);
        }
        let mut now =
            Now::new(reading, reading.steady_ns.saturating_add(self.offset_ns), self.mark);
        if self.leap.is_some() && now.behind_ms == 1 {
            // Use the mark as the time, and see no step back. During a leap the time is the steady clock plus
            // the stored offset, and that estimate may be 1 ms too low.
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
