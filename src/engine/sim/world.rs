//! One run: its dice, its true time, and what it is made of.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::checker::Checker;
use super::faults::{self, Fault};
use super::machine::Machine;
use super::scheduler::Scheduler;
use super::store::Store;
use crate::engine::base::time::NS_PER_MS;
use crate::engine::generator::settings::{Policy, Settings};
use crate::engine::id::layout::Layout;

pub const DATABASES: usize = 2;
pub const LEASE_TTL_MS: i64 = 1500;
/// 2026, less the steady clock's start.
pub const TRUE_OFFSET_NS: i64 = 1_790_000_000_000 * NS_PER_MS;

macro_rules! reached {
    ($($name:ident),* $(,)?) => {
        /// A fault that happened, or a path that it forced. The test fails if one never comes up.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Reached { $($name),* }

        impl Reached {
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

reached! {
    Issued, IssuedOnHotPath, IssuedBehindClock, IssuedDuringLeap, IssuedAfterCrash,
    IssuedAfterPromotion, IssuedBySuccessor, StalledBeforeSwap, Cancelled,
    CrashWithPageLocked, CrashAfterWrite, CrashBeforeFlush, CrashAfterFlush, CrashLostWrite,
    Jitter, Frozen, StepReported, LeapReported, LeapAdopted, IdentityChanged,
    RefusedBehind, RefusedOutOfRange, RefusedTooManyLayouts, RefusedNoLease,
    RequestLost, ReplyLost, KeeperPaused, Resigned, StoreEmptied, StoreRolledBack,
    PoolUsedUp, WaitedOutStore,
}

pub struct World {
    dice: RefCell<fastrand::Rng>,
    pub steady_ns: Cell<i64>,
    pub settings: Cell<Settings>,
    /// Each seed has only some kinds, as faults hide one another's effects.
    pub faults: Vec<Fault>,
    pub layouts: Vec<Layout>,
    pub machines: Vec<Machine>,
    pub store: RefCell<Store>,
    pub scheduler: Scheduler,
    pub checker: RefCell<Checker>,
    reached: RefCell<BTreeMap<Reached, u64>>,
}

impl World {
    pub fn run(seed: u64) -> BTreeMap<Reached, u64> {
        let world = Rc::new(Self::new(seed));
        if std::env::var("SIM_SEED").is_ok() {
            println!(
                "{:?}\n{:?}\n{:?}",
                world.settings.get(),
                world.faults,
                world.layouts.iter().map(Layout::to_string).collect::<Vec<_>>()
            );
        }
        (0..world.machines.len()).for_each(|machine| faults::boot(&world, machine));
        world.scheduler.run(&world);
        world.reached.take()
    }

    fn new(seed: u64) -> Self {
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
        // Ticks that fill at once, one that never does, and the identity above and below the sequence.
        let mut layouts = [
            "time=41 worker=2 sequence=1 epoch=2020-01-01",
            "time=41 worker=2 sequence=12 epoch=2021-01-01",
            "time=39 sequence=2 worker=2 unit=10ms epoch=2022-01-01",
            "time=34 worker=2 sequence=1 unit=700ms epoch=2023-01-01",
        ];
        dice.shuffle(&mut layouts);
        let in_use = dice.choice([1, 1, 2, 3]).unwrap();
        let faults = Fault::choose(&mut dice, leased);
        let machines = (0..if leased { 3 } else { 1 }).map(|_| {
            let skew_ms = dice.i64(0..=Fault::largest_skew_ms(&faults));
            Machine::new(TRUE_OFFSET_NS + skew_ms * NS_PER_MS)
        });
        Self {
            machines: machines.collect(),
            steady_ns: Cell::new(1000 * NS_PER_MS),
            settings: Cell::new(settings),
            layouts: layouts[..in_use].iter().map(|text| text.parse().unwrap()).collect(),
            store: RefCell::default(),
            scheduler: Scheduler::default(),
            checker: RefCell::new(Checker::new(settings.max_lead_ms, &faults)),
            faults,
            reached: RefCell::default(),
            dice: RefCell::new(dice),
        }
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

    /// Whether a fault of this kind strikes now.
    pub fn strikes(&self, fault: Fault, one_in: i64) -> bool {
        self.faults.contains(&fault) && self.one_in(one_in)
    }

    pub fn reach(&self, what: Reached) {
        *self.reached.borrow_mut().entry(what).or_insert(0) += 1;
    }
}
