//! What a run is made of: its random numbers, its true time, its settings and its machines.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;

use super::fault::Fault;
use super::machine::{LEASE_TTL_MS, Machine, TRUE_OFFSET_NS};
use super::reached::Reached;
use crate::base::time::NS_PER_MS;
use crate::daily::Source;
use crate::generator::settings::{Policy, Settings};
use crate::id::layout::Layout;

pub struct Scene {
    dice: RefCell<fastrand::Rng>,
    pub steady_ns: Cell<i64>,
    pub settings: Cell<Settings>,
    /// The kinds of fault in this run. Each seed has only some, because faults hide one another's effects.
    pub faults: Vec<Fault>,
    pub is_healed: Cell<bool>,
    /// The layouts that clients draw IDs in. `Layout::DAILY` stands for the daily counters.
    pub layouts: Vec<Layout>,
    pub counter_source: Source,
    pub machines: Vec<Machine>,
    pub reached: RefCell<BTreeMap<Reached, u64>>,
}

impl Scene {
    pub fn new(seed: u64) -> Self {
        let mut dice = fastrand::Rng::with_seed(seed);
        let leased = dice.u8(..3) == 0;
        let settings = Settings {
            datacenter: 0,
            worker: Some(2),
            leased,
            max_lead_ms: dice.choice([0, 3, 40, 1000]).unwrap(),
            on_clock_backward: if dice.bool() {
                Policy::Continue
            } else {
                dice.choice(Policy::ALL).unwrap()
            },
            max_clock_leap_ms: 86_400_000,
        };
        // Some layouts have so few sequence bits that ticks fill at once, and one has its worker bits lowest.
        let mut layouts = [
            "time=41 worker=2 sequence=1 epoch=2020-01-01",
            "time=41 worker=2 sequence=12 epoch=2021-01-01",
            "time=39 sequence=2 worker=2 unit=10ms epoch=2022-01-01",
            "time=34 worker=2 sequence=1 unit=700ms epoch=2023-01-01",
            "twitter",
            "daily",
        ];
        dice.shuffle(&mut layouts);
        let in_use = dice.choice([1, 1, 2, 3, 4]).unwrap();
        let faults = Fault::choose(&mut dice, leased);
        let largest_skew_ms = match [Fault::Skew, Fault::DataLoss].map(|f| faults.contains(&f)) {
            [false, _] => 0,
            [true, true] => LEASE_TTL_MS,
            [true, false] => 30_000,
        };
        let machines = (0..if leased { 3 } else { 1 })
            .map(|_| Machine::new(TRUE_OFFSET_NS + dice.i64(0..=largest_skew_ms) * NS_PER_MS));
        Self {
            machines: machines.collect(),
            steady_ns: Cell::new(1000 * NS_PER_MS),
            settings: Cell::new(settings),
            layouts: layouts[..in_use].iter().map(|text| text.parse().unwrap()).collect(),
            counter_source: Source::of_url(dice.bool().then_some("redis://")),
            faults,
            is_healed: Cell::new(false),
            reached: RefCell::default(),
            dice: RefCell::new(dice),
        }
    }

    pub fn describe(&self) -> String {
        let layouts: Vec<_> = self.layouts.iter().map(Layout::to_string).collect();
        let (settings, source) = (self.settings.get(), self.counter_source);
        format!("{settings:?}\n{:?}\n{layouts:?}\n{source:?}", self.faults)
    }

    pub fn roll(&self, range: Range<i64>) -> i64 {
        self.dice.borrow_mut().i64(range)
    }

    pub fn one_in(&self, times: i64) -> bool {
        self.roll(0..times) == 0
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.roll(0..choices.len() as i64) as usize]
    }

    pub fn has(&self, fault: Fault) -> bool {
        self.faults.contains(&fault)
    }

    pub fn strikes(&self, fault: Fault, one_in: i64) -> bool {
        self.has(fault) && !self.is_healed.get() && self.one_in(one_in)
    }

    pub fn reach(&self, what: Reached) {
        *self.reached.borrow_mut().entry(what).or_insert(0) += 1;
    }
}
