//! The server's view of time: how far it trusts the clock, and how far earlier incarnations have dated IDs.

use super::state::{NONE, Shared, Timeline};
use crate::base::atom::Atom;
use crate::base::time::{NS_PER_MS, SteadyMs, UnixMs};
use crate::generator::clock::{Leap, Now, Reading, Trust};
use crate::generator::event::Event;
use crate::generator::host::Host;
use crate::generator::refusal::Refusal;
use crate::id::layout::Layout;

fn read_clocks(host: &impl Host) -> Reading {
    let wall_ns = host.wall_ns();
    Reading { wall_ns, steady_ns: host.steady_ns() }
}

/// Reads both clocks, and retries if the process was paused for 1 ms or more meanwhile. A pause makes the
/// offset (wall minus steady time) too low, and during a leap IDs are dated by the stored offset.
fn read_clocks_together(host: &impl Host) -> Reading {
    for _ in 0..3 {
        let (before_ns, reading) = (host.steady_ns(), read_clocks(host));
        if reading.steady_ns - before_ns < NS_PER_MS {
            return reading;
        }
    }
    read_clocks(host)
}

impl Timeline {
    fn start(&self, anchor: Reading) {
        self.came_up.set(NONE);
        self.store(Trust {
            offset_ns: anchor.offset_ns(),
            top_offset_ns: NONE,
            mark: UnixMs(0),
            behind_at: None,
            leap: None,
        });
    }

    #[inline]
    fn load(&self) -> Trust {
        let some = |atom: &Atom| Some(atom.get()).filter(|&value| value != NONE);
        let leap = |since| Leap { offset_ns: self.leap_offset_ns.get(), since: SteadyMs(since) };
        Trust {
            offset_ns: self.offset_ns.get(),
            top_offset_ns: self.top_offset_ns.get(),
            mark: UnixMs(self.mark.get()),
            behind_at: some(&self.behind_at).map(UnixMs),
            leap: some(&self.leap_since).map(leap),
        }
    }

    fn store(&self, trust: Trust) {
        self.offset_ns.set(trust.offset_ns);
        self.top_offset_ns.set(trust.top_offset_ns);
        self.mark.raise(trust.mark.0);
        self.behind_at.set(trust.behind_at.map_or(NONE, |time| time.0));
        self.leap_since.set(trust.leap.map_or(NONE, |leap| leap.since.0));
        self.leap_offset_ns.set(trust.leap.map_or(0, |leap| leap.offset_ns));
    }

    /// Moves the mark up to `now`. It uses compare-and-swap, as an atomic maximum could undo a rewind.
    #[inline]
    fn advance(&self, trust: &Trust, now: Now) -> Now {
        if now.time > trust.mark {
            self.mark.compare_and_swap(trust.mark.0, now.time.0);
        }
        now
    }

    /// Believes the clock as it stands.
    fn accept(&self, reading: Reading) {
        let offset_ns = reading.offset_ns();
        self.store(Trust { offset_ns, top_offset_ns: NONE, leap: None, ..self.load() });
    }
}

impl Shared {
    /// Starts an incarnation. `random` tells it from every other incarnation. `anchor` is the earliest known
    /// reading of the clocks, against which even the first call can detect a leap.
    pub fn new(random: u64, anchor: Reading) -> Self {
        let shared = Self::default();
        // Make the number negative, to tell the generator's writes from PostgreSQL's. Reservations store it
        // in a sequence's `log_cnt`, where PostgreSQL never writes a negative number.
        shared.incarnation.set(-1 - (random >> 2) as i64);
        shared.timeline.start(anchor);
        shared
    }

    /// The latest time known to have come.
    pub fn mark(&self) -> UnixMs {
        UnixMs(self.timeline.mark.get())
    }

    /// The time to date an ID of `layout` by. Takes the lock only if the clock has misbehaved.
    pub fn read_clock(&self, host: &impl Host, layout: Layout) -> Result<Now, Refusal> {
        // Load the mark before reading the clock. In the other order, a process that is paused in between
        // would compare an old reading with a newer mark, and mistake its own delay for a step back.
        let trust = self.timeline.load();
        let now = match trust.undisturbed(read_clocks(host)) {
            Some(now) if now.time < layout.end() => self.timeline.advance(&trust, now),
            Some(now) => now,
            None => self.judge_clock(host, layout),
        };
        if !layout.contains(now.time) {
            return Err(Refusal::ClockOutOfRange { time: now.time, layout });
        }
        Ok(now)
    }

    /// The time of `reading`, if the clock has not misbehaved and the generation has not moved.
    #[inline]
    pub fn undisturbed_clock(&self, reading: Reading, generation: i64) -> Option<Now> {
        let trust = self.timeline.load();
        // Give up if the generation has moved. A rewind may have lowered the mark since the caller read the
        // clock, and that stale reading would raise the mark again.
        let now = trust.undisturbed(reading).filter(|_| self.is_at(generation))?;
        Some(self.timeline.advance(&trust, now))
    }

    #[cold]
    fn judge_clock(&self, host: &impl Host, layout: Layout) -> Now {
        let lock = host.lock();
        let mut trust = self.timeline.load();
        let (now, events) = trust.observe(read_clocks_together(host), &self.settings());
        if now.time >= layout.end() {
            // Store nothing: the call will be refused, and so late a mark would affect every layout.
            return now;
        }
        self.timeline.store(trust);
        drop(lock);
        events.iter().for_each(|event| self.report(host, event));
        now
    }

    /// The time that [`Shared::read_clock`] would return, but nothing is stored, counted or logged.
    pub fn peek_clock(&self, host: &impl Host) -> Now {
        let _lock = host.lock();
        let mut trust = self.timeline.load();
        trust.observe(read_clocks(host), &self.settings()).0
    }

    /// Like [`Shared::peek_clock`], but also records a leap, so that a lasting leap is adopted in the end.
    /// The keeper must do this itself, because calls that lack a lease fail before they read the clock.
    pub fn watch_clock(&self, host: &impl Host) -> Now {
        let lock = host.lock();
        let before = self.timeline.load();
        let mut trust = before;
        let (now, mut events) = trust.observe(read_clocks_together(host), &self.settings());
        self.timeline.store(Trust { mark: before.mark, behind_at: before.behind_at, ..trust });
        drop(lock);
        events.retain(|event| !matches!(event, Event::SteppedBack { .. }));
        events.iter().for_each(|event| self.report(host, event));
        now
    }

    fn report(&self, host: &impl Host, event: &Event) {
        match event {
            Event::SteppedBack { .. } => self.counters.steps_back.add(1),
            Event::Leapt { .. } => self.counters.leaps_forward.add(1),
            _ => {}
        }
        host.log(event);
    }

    /// Counts and logs, once, that IDs from before this incarnation are dated far ahead of the clock.
    pub fn report_inherited(&self, host: &impl Host, until: UnixMs, now: &Now) {
        // If `behind_at` is set, a step back has been reported already, so do not report a second one.
        let known = self.timeline.behind_at.get() != NONE;
        if self.timeline.reported.raise(until.0) && !known {
            let policy = self.settings().on_clock_backward;
            self.report(host, &Event::SteppedBack { by_ms: until - now.time, policy });
        }
    }

    /// Raises the floor to `until`. It does nothing if the generation has moved, because a rewind may have
    /// discarded that time since the caller read it.
    pub fn inherit(&self, host: &impl Host, generation: i64, until: UnixMs, now: &Now) {
        let _lock = host.lock();
        if self.is_at(generation) {
            self.note_ahead(until, now);
            self.floor.raise(until.0);
        }
    }

    /// Raises the mark to `time`, an ID's date. Calls then treat an earlier clock reading as behind the mark.
    pub fn run_ahead(&self, host: &impl Host, generation: i64, time: UnixMs, now: &Now) {
        let _lock = host.lock();
        if self.is_at(generation) {
            self.note_ahead(time, now);
        }
    }

    fn note_ahead(&self, time: UnixMs, now: &Now) {
        if time > now.time {
            self.timeline.behind_at.compare_and_swap(NONE, now.time.0);
        }
        self.timeline.mark.raise(time.0);
    }

    /// Believes the wall clock, even if it has just leapt.
    pub fn accept_clock(&self, host: &impl Host) {
        self.change(host, || self.timeline.accept(read_clocks_together(host)));
    }

    /// A *rewind*, as in `snowflake_accept_clock(rewind => true)`: believes the wall clock, and forgets every
    /// ID dated after it, so that such IDs may be issued again. Returns the clock's time.
    pub fn rewind(&self, host: &impl Host) -> Result<UnixMs, Refusal> {
        self.change(host, || {
            if self.settings().leased {
                return Err(Refusal::RewindUnderLease);
            }
            let reading = read_clocks_together(host);
            let time = Now::new(reading, reading.wall_ns, UnixMs(0)).time;
            // Rewinding to a clock that has lost its setting (say, to 1970) would let every ID repeat.
            if time < Layout::TWITTER.epoch() {
                return Err(Refusal::ClockOutOfRange { time, layout: Layout::TWITTER });
            }
            self.timeline.accept(reading);
            self.timeline.mark.lower(time.0);
            self.timeline.behind_at.set(NONE);
            self.timeline.reported.set(0);
            self.floor.lower(time.0 + 1);
            self.rewind_slots(time);
            Ok(time)
        })
    }
}
