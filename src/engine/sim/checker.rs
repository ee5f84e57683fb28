//! Holds every ID to the promises. It sees what a client would, and nothing inside the engine.

use std::collections::BTreeMap;

use super::faults::Fault;
use super::machine::Incarnation;
use super::world::{Reached, TRUE_OFFSET_NS, World};
use crate::engine::base::time::{NS_PER_MS, UnixMs};
use crate::engine::generator::event::Event;
use crate::engine::generator::host::Lsn;
use crate::engine::generator::refusal::Refusal;
use crate::engine::id::Id;
use crate::engine::id::layout::{Field, Layout};

/// Where an ID was asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Place {
    machine: usize,
    incarnation: u64,
    database: usize,
    layout: Layout,
}

impl Place {
    /// Whether order is promised between here and `other`.
    fn is_ordered_with(self, other: Self, clock_is_steady: bool) -> bool {
        (self.layout, self.machine) == (other.layout, other.machine)
            && (self.incarnation == other.incarnation
                || self.database == other.database
                || clock_is_steady)
    }
}

/// Each ID from one place, and how much of the log a row with it would follow.
type Ids = BTreeMap<i64, Lsn>;

pub struct OpenCall {
    place: Place,
    /// The highest ID that each place had returned when the call began.
    before: Vec<(Place, i64)>,
    began: UnixMs,
}

pub struct Checker {
    max_lead_ms: i64,
    faults: Vec<Fault>,
    issued: Vec<(Place, Ids)>,
    clock_went_back: bool,
    leap_may_be_believed: bool,
    was_promoted: bool,
}

impl Checker {
    pub fn new(max_lead_ms: i64, faults: &[Fault]) -> Self {
        Self {
            max_lead_ms,
            faults: faults.to_vec(),
            issued: Vec::new(),
            clock_went_back: false,
            leap_may_be_believed: false,
            was_promoted: false,
        }
    }

    pub fn clock_went_back(&mut self) {
        self.clock_went_back = true;
    }

    /// It held, or the server started during it. When it ends, that is a step back.
    pub fn leap_may_be_believed(&mut self) {
        (self.leap_may_be_believed, self.clock_went_back) = (true, true);
    }

    /// The promise covers the rows that the standby had received.
    pub fn promoted(&mut self, received: Lsn) {
        self.issued.iter_mut().for_each(|(_, ids)| ids.retain(|_, lsn| *lsn <= received));
        self.was_promoted = true;
    }

    fn clock_is_steady(&self) -> bool {
        !self.clock_went_back && !self.faults.contains(&Fault::Skew)
    }

    pub fn begin(
        &self,
        world: &World,
        incarnation: &Incarnation,
        database: usize,
        layout: Layout,
    ) -> OpenCall {
        let place = Place {
            machine: incarnation.machine,
            incarnation: incarnation.number,
            database,
            layout,
        };
        let highest = |(place, ids): &(Place, Ids)| Some((*place, *ids.keys().next_back()?));
        let before = self.issued.iter().filter_map(highest).collect();
        OpenCall { place, before, began: true_time(world, incarnation.machine) }
    }

    pub fn finish(&mut self, world: &World, call: OpenCall, id: i64) {
        let place = call.place;
        let is_ordered = |other| place.is_ordered_with(other, self.clock_is_steady());
        for &(other, highest) in call.before.iter().filter(|(other, _)| is_ordered(*other)) {
            assert!(highest < id, "out of order: {highest} at {other:?}, then {id} at {place:?}");
        }
        let worker = |id| Id::new(id).unwrap().decode(place.layout).unwrap().worker;
        let mut is_successor = false;
        for (other, ids) in self.issued.iter().filter(|(other, _)| other.layout == place.layout) {
            if other.machine != place.machine || !self.clock_went_back || is_ordered(*other) {
                assert!(!ids.contains_key(&id), "{id} was issued at {other:?} and at {place:?}");
            }
            is_successor |= other.machine != place.machine
                && ids.keys().next_back().is_some_and(|&last| worker(last) == worker(id));
        }
        self.check_date(world, &call, id);
        for (happened, what) in [
            (is_successor, Reached::IssuedBySuccessor),
            (place.incarnation > 0, Reached::IssuedAfterCrash),
            (self.was_promoted, Reached::IssuedAfterPromotion),
            (world.machines[place.machine].leap_ns.get() != 0, Reached::IssuedDuringLeap),
        ] {
            if happened {
                world.reach(what);
            }
        }
        let lsn = world.machines[place.machine].wal_end();
        match self.issued.iter_mut().find(|(other, _)| *other == place) {
            Some((_, ids)) => _ = ids.insert(id, lsn),
            None => self.issued.push((place, Ids::from([(id, lsn)]))),
        }
    }

    fn check_date(&self, world: &World, call: &OpenCall, id: i64) {
        let Place { machine, incarnation, layout, .. } = call.place;
        let time = Id::new(id).unwrap().decode(layout).unwrap().created_at;
        let lead_ms = time - true_time(world, machine);
        if lead_ms > self.max_lead_ms {
            world.reach(Reached::IssuedBehindClock);
        }
        if self.clock_is_steady() {
            // A leap that is not believed leaves an estimate, which may be a little late.
            let is_exact = !self.faults.contains(&Fault::Leap);
            assert!(!is_exact || call.began - time < layout.unit_ms(), "{time} is before its call");
            // No run fills a tick of 4,096, but a change of identity ends one.
            let is_burst = layout.bits(Field::Sequence) < 12
                || self.faults.contains(&Fault::NewIdentity)
                || world.settings.get().leased;
            assert!(lead_ms <= if is_burst { self.max_lead_ms } else { 0 }, "{lead_ms} ms ahead");
        }
        // After a step back, the generator runs no faster than the old clock would have.
        let is_watched = !self.faults.contains(&Fault::Jitter) && !world.settings.get().leased;
        if is_watched && !self.leap_may_be_believed {
            let old_clock_ns = world.steady_ns.get() + TRUE_OFFSET_NS;
            let coarsest_ms = world.layouts.iter().map(Layout::unit_ms).max().unwrap();
            let slack_ms = 2 * coarsest_ms * (incarnation as i64 + 1);
            let ahead_ms = time - UnixMs(old_clock_ns / NS_PER_MS);
            assert!(ahead_ms <= self.max_lead_ms + slack_ms, "the lead grew to {ahead_ms} ms");
        }
    }

    pub fn refused(&self, refusal: &Refusal) {
        let blames_clock =
            matches!(refusal, Refusal::ClockBehind { .. } | Refusal::ClockOutOfRange { .. });
        assert!(!blames_clock || !self.clock_is_steady(), "on a steady clock: {refusal}");
    }

    pub fn logged(&self, event: &Event) {
        match event {
            Event::SteppedBack { .. } => {
                assert!(!self.clock_is_steady(), "on a steady clock: {event}")
            }
            Event::Leapt { .. } => assert!(
                self.faults.contains(&Fault::Leap) || self.leap_may_be_believed,
                "with no leap: {event}"
            ),
            _ => {}
        }
    }
}

/// A machine's clock, leaving out leaps and standstills.
fn true_time(world: &World, machine: usize) -> UnixMs {
    UnixMs((world.steady_ns.get() + world.machines[machine].offset_ns.get()) / NS_PER_MS)
}
