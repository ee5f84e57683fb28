//! Checks every ID against docs/guarantees.md. It sees what a client would, and nothing inside the engine.

use std::collections::{BTreeMap, BTreeSet};

use super::fault::Fault;
use super::machine::{DAY_MS, Incarnation, TRUE_OFFSET_NS};
use super::reached::Reached;
use super::scene::Scene;
use crate::base::time::{NS_PER_MS, UnixMs};
use crate::daily::Source;
use crate::generator::event::Event;
use crate::generator::host::Lsn;
use crate::generator::refusal::Refusal;
use crate::id::layout::{Field, Layout};
use crate::id::{Id, IdFields};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Place {
    machine: usize,
    incarnation: u64,
    database: usize,
    layout: Layout,
    /// A daily counter's key, or zero.
    key: u8,
}

impl Place {
    /// Whether order is promised between here and `other`.
    fn is_ordered_with(self, other: Self, clock_is_steady: bool) -> bool {
        (self.layout, self.key, self.machine) == (other.layout, other.key, other.machine)
            && (self.incarnation == other.incarnation
                || self.database == other.database
                || clock_is_steady)
    }

    fn fields(self, id: i64) -> IdFields {
        Id::new(id).unwrap().decode(self.layout).unwrap()
    }
}

/// Each ID issued at one place, with the end of the log at that moment. A standby can have a row with that ID
/// only if it has received the log up to there.
type Ids = BTreeMap<i64, Lsn>;

pub struct OpenCall {
    place: Place,
    /// The highest ID that each place had returned when the call began.
    before: Vec<(Place, i64)>,
    began: UnixMs,
    rewinds: u32,
}

#[derive(Default)]
pub struct Checker {
    issued: Vec<(Place, Ids)>,
    /// Each machine and database that has issued an ID.
    pub served: BTreeSet<(usize, usize)>,
    clock_went_back: bool,
    leap_may_be_believed: bool,
    was_promoted: bool,
    was_vouched_for: bool,
    rewinds: u32,
}

impl Checker {
    pub fn clock_went_back(&mut self) {
        self.clock_went_back = true;
    }

    /// Notes that the server may take a leap for the real time, because the leap lasted or the server started
    /// during it. The end of such a leap then counts as a step back.
    pub fn leap_may_be_believed(&mut self) {
        (self.leap_may_be_believed, self.clock_went_back) = (true, true);
    }

    /// A superuser has accepted a reservation that lies decades ahead.
    pub fn vouched(&mut self) {
        self.was_vouched_for = true;
        self.leap_may_be_believed();
    }

    /// After a promotion, only IDs in rows that the standby had received must stay unique. Forget the others.
    pub fn promoted(&mut self, received: Lsn) {
        self.issued.iter_mut().for_each(|(_, ids)| ids.retain(|_, lsn| *lsn <= received));
        self.was_promoted = true;
    }

    /// A rewind gives up the promises for IDs dated after `time`.
    pub fn rewound(&mut self, time: UnixMs) {
        for (place, ids) in &mut self.issued {
            ids.retain(|&id, _| place.fields(id).created_at <= time);
        }
        self.rewinds += 1;
    }

    fn clock_is_steady(&self, scene: &Scene) -> bool {
        !self.clock_went_back && !scene.has(Fault::Skew)
    }

    pub fn begin(
        &self,
        scene: &Scene,
        incarnation: &Incarnation,
        database: usize,
        layout: Layout,
        key: u8,
    ) -> OpenCall {
        let machine = incarnation.machine;
        let place = Place { machine, incarnation: incarnation.number, database, layout, key };
        let highest = |(place, ids): &(Place, Ids)| Some((*place, *ids.keys().next_back()?));
        let before = self.issued.iter().filter_map(highest).collect();
        OpenCall { place, before, began: true_time(scene, machine), rewinds: self.rewinds }
    }

    pub fn finish(&mut self, scene: &Scene, call: OpenCall, id: i64) {
        // Skip a call that overlapped a rewind, because its ID may be from before or after the rewind.
        if call.rewinds != self.rewinds {
            return;
        }
        let place = call.place;
        let is_successor = self.check_order(scene, &call, id);
        self.check_date(scene, &call, id);
        let is_daily = place.layout == Layout::DAILY;
        for (happened, what) in [
            (is_successor && !is_daily, Reached::IssuedBySuccessor),
            (place.incarnation > 0, Reached::IssuedAfterCrash),
            (self.was_promoted, Reached::IssuedAfterPromotion),
            (self.rewinds > 0 && !scene.is_healed.get(), Reached::IssuedAfterRewind),
            (scene.machines[place.machine].leap_ns.get() != 0, Reached::IssuedDuringLeap),
            (is_daily, Reached::IssuedDaily),
            (is_daily && uses_redis(scene), Reached::IssuedDailyFromRedis),
        ] {
            if happened {
                scene.reach(what);
            }
        }
        // A daily ID needs no lease, so it counts as proof of recovery only if the run draws nothing else.
        if !is_daily || scene.layouts.len() == 1 {
            self.served.insert((place.machine, place.database));
        }
        let lsn = scene.machines[place.machine].wal_end();
        match self.issued.iter_mut().find(|(other, _)| *other == place) {
            Some((_, ids)) => _ = ids.insert(id, lsn),
            None => self.issued.push((place, Ids::from([(id, lsn)]))),
        }
    }

    /// Checks order and uniqueness, and says whether another machine has had this worker ID.
    fn check_order(&self, scene: &Scene, call: &OpenCall, id: i64) -> bool {
        let place = call.place;
        let is_ordered = |other| place.is_ordered_with(other, self.clock_is_steady(scene));
        for &(other, highest) in call.before.iter().filter(|(other, _)| is_ordered(*other)) {
            assert!(highest < id, "out of order: {highest} at {other:?}, then {id} at {place:?}");
        }
        let spans_machines = place.layout != Layout::DAILY || uses_redis(scene);
        let is_alike = |other: &Place| (other.layout, other.key) == (place.layout, place.key);
        let mut is_successor = false;
        for (other, ids) in self.issued.iter().filter(|(other, _)| is_alike(other)) {
            let is_elsewhere = other.machine != place.machine;
            let is_promised = match is_elsewhere {
                true => spans_machines,
                // On one machine, daily IDs must be unique only where order is promised. A lease taken over
                // from a faster clock acts as a step back, and its floor protects only ordinary IDs.
                false if place.layout == Layout::DAILY => is_ordered(*other),
                false => !self.clock_went_back || is_ordered(*other),
            };
            let is_repeated = is_promised && ids.contains_key(&id);
            assert!(!is_repeated, "{id} was issued at {other:?} and at {place:?}");
            let has_same_worker = |&last| place.fields(last).worker == place.fields(id).worker;
            is_successor |= is_elsewhere && ids.keys().next_back().is_some_and(has_same_worker);
        }
        is_successor
    }

    fn check_date(&self, scene: &Scene, call: &OpenCall, id: i64) {
        let Place { machine, incarnation, layout, .. } = call.place;
        let (time, settings) = (call.place.fields(id).created_at, scene.settings.get());
        let lead_ms = time - true_time(scene, machine);
        if lead_ms > settings.max_lead_ms {
            scene.reach(Reached::IssuedBehindClock);
        }
        assert!(self.was_vouched_for || lead_ms < 20 * 365 * DAY_MS, "nobody vouched for {time}");
        if self.clock_is_steady(scene) {
            // Skip the next check in runs with leaps: the time is then an estimate, which may lag a little.
            let is_exact = !scene.has(Fault::Leap);
            assert!(!is_exact || call.began - time < layout.unit_ms(), "{time} is before its call");
            // Allow a lead only if a tick can end early. It can fill up if it has under 12 sequence bits (no
            // run draws 4,096 IDs in a tick), and a change of identity, a rewind or a new lease also ends it.
            let is_burst = layout.bits(Field::Sequence) < 12
                || scene.has(Fault::NewIdentity)
                || self.rewinds > 0
                || settings.leased;
            let allowed_ms = if is_burst { settings.max_lead_ms } else { 0 };
            assert!(lead_ms <= allowed_ms, "{lead_ms} ms ahead");
        }
        // Steps back must not make the lead grow, so compare the ID with a clock that was never set. Skip
        // this under jitter, a lease or a believed leap, as each can show the generator a later time.
        let is_watched = !scene.has(Fault::Jitter) && !settings.leased;
        if is_watched && !self.leap_may_be_believed {
            let old_clock_ns = scene.steady_ns.get() + TRUE_OFFSET_NS;
            let coarsest_ms = scene.layouts.iter().map(Layout::unit_ms).max().unwrap();
            // Allow more lead for each restart: IDs resume at the reservation, which slow flushes lengthen.
            let window_ms = if scene.has(Fault::SlowFlush) { 16_000 } else { 1000 };
            let slack_ms = 2 * coarsest_ms * (incarnation as i64 + 1)
                + (window_ms - 1000) * incarnation as i64;
            let ahead_ms = time - UnixMs(old_clock_ns / NS_PER_MS);
            assert!(ahead_ms <= settings.max_lead_ms + slack_ms, "the lead grew to {ahead_ms} ms");
        }
    }

    /// Called for an ID whose lease had run out before the call began. That is excused only if the wall clock
    /// stood still or went back: within the permit's millisecond, the hot path does not check the deadline.
    pub fn issued_without_lease(&self, scene: &Scene, id: i64) {
        let is_excused = scene.has(Fault::Freeze) || self.clock_went_back;
        assert!(
            is_excused || !scene.settings.get().leased,
            "{id} was issued after its lease ran out"
        );
    }

    pub fn refused(&self, scene: &Scene, database: usize, refusal: &Refusal) {
        let is_possible = match refusal {
            Refusal::ClockBehind { .. } | Refusal::ClockOutOfRange { .. } => {
                !self.clock_is_steady(scene)
            }
            Refusal::Unvouched { .. } => {
                scene.has(Fault::Restore) || scene.has(Fault::Setval) && database == 0
            }
            _ => true,
        };
        assert!(is_possible, "with no such fault: {refusal}");
    }

    pub fn logged(&self, scene: &Scene, event: &Event) {
        let is_possible = match event {
            Event::SteppedBack { .. } => !self.clock_is_steady(scene),
            Event::Leapt { .. } => scene.has(Fault::Leap) || self.leap_may_be_believed,
            _ => true,
        };
        assert!(is_possible, "with no such fault: {event}");
    }
}

fn uses_redis(scene: &Scene) -> bool {
    scene.counter_source != Source::SHARED_MEMORY
}

/// A machine's clock, leaving out leaps and standstills.
fn true_time(scene: &Scene, machine: usize) -> UnixMs {
    UnixMs((scene.steady_ns.get() + scene.machines[machine].offset_ns.get()) / NS_PER_MS)
}
