//! What goes wrong, and starting a server again afterwards.

use std::cell::Cell;
use std::rc::Rc;

use super::machine::Incarnation;
use super::process::SimProcess;
use super::scheduler::Pause;
use super::world::{DATABASES, LEASE_TTL_MS, Reached, World};
use crate::engine::base::time::NS_PER_MS;
use crate::engine::generator::clock::{LEAP_HOLD_MS, Reading};
use crate::engine::generator::host::Host;
use crate::engine::generator::settings::Settings;
use crate::engine::generator::shared::Shared;

const BACKENDS: usize = 3;
const DAY_MS: i64 = 86_400_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Crash,
    Cancel,
    SlowProcess,
    Promotion,
    NewIdentity,
    StepBack,
    Jitter,
    Freeze,
    Reset,
    Leap,
    Skew,
    Network,
    PauseKeeper,
    Resign,
    DataLoss,
}

use Fault::*;

impl Fault {
    pub fn choose(dice: &mut fastrand::Rng, leased: bool) -> Vec<Self> {
        let mut faults = vec![Crash, Cancel, SlowProcess];
        let loses_data = leased && dice.bool();
        faults.extend(if leased {
            &[Skew, Network, PauseKeeper, Resign][..]
        } else {
            &[Promotion, NewIdentity]
        });
        // A store that loses data is safe only with clocks that agree.
        if !loses_data && dice.u8(..3) > 0 {
            faults.extend([StepBack, Jitter, Freeze, Reset, Leap]);
        }
        faults.retain(|_| dice.bool());
        faults.extend(loses_data.then_some(DataLoss));
        faults
    }

    pub fn largest_skew_ms(faults: &[Self]) -> i64 {
        match (faults.contains(&Skew), faults.contains(&DataLoss)) {
            (false, _) => 0,
            (true, true) => LEASE_TTL_MS,
            (true, false) => 30_000,
        }
    }
}

/// Strikes with one of the run's faults. The others strike from inside a process.
pub fn inject(world: &Rc<World>) {
    if world.faults.is_empty() {
        return;
    }
    let index = world.roll(0..world.machines.len() as i64) as usize;
    let machine = &world.machines[index];
    let steady_ns = world.steady_ns.get();
    let set_back = |ms: i64| {
        machine.offset_ns.update(|offset_ns| offset_ns - ms * NS_PER_MS);
        world.checker.borrow_mut().clock_went_back();
    };
    match world.pick(&world.faults) {
        Crash => machine.incarnation().is_over.set(true),
        Promotion if world.one_in(2) => {
            machine.incarnation().is_over.set(true);
            // A standby has some of what the primary had flushed.
            machine.cut_wal((machine.flushed.get() as i64 - world.roll(0..3)).max(0) as u64);
            world.checker.borrow_mut().promoted(machine.wal_end());
        }
        NewIdentity => {
            let settings = Settings { worker: Some(world.roll(0..4)), ..world.settings.get() };
            world.settings.set(settings);
            spawn(world, &machine.incarnation(), 0, |process| {
                process.incarnation.shared.configure(&process, process.world.settings.get());
                process.world.reach(Reached::IdentityChanged);
            });
        }
        StepBack => set_back(world.pick(&[5, 900, 1500, 5000, 3_600_000])),
        Jitter => {
            world.reach(Reached::Jitter);
            set_back(world.roll(-20..21));
        }
        Freeze => {
            world.reach(Reached::Frozen);
            let is_running = machine.frozen_at_ns.take().is_none();
            machine.frozen_at_ns.set(is_running.then(|| machine.wall_ns(steady_ns)));
            set_back(0);
        }
        Reset => {
            machine.frozen_at_ns.update(|frozen| frozen.xor(Some(NS_PER_MS)));
            set_back(0);
        }
        Leap if machine.leap_ns.take() == 0 => {
            machine.leap_ns.set(world.pick(&[50, 3650]) * DAY_MS * NS_PER_MS);
        }
        Leap if world.one_in(4) => {
            // It comes back for good.
            machine.offset_ns.update(|offset_ns| offset_ns + 2 * DAY_MS * NS_PER_MS);
            world.checker.borrow_mut().leap_may_be_believed();
            spawn(world, &machine.incarnation(), 0, |process| {
                process.rest_up_to(3000);
                process.world.steady_ns.update(|ns| ns + LEAP_HOLD_MS * NS_PER_MS);
            });
        }
        DataLoss => {
            let store = &mut world.store.borrow_mut();
            let what = store.restart(world.roll(0..30) as usize, steady_ns / NS_PER_MS);
            world.reach(what);
        }
        _ => {}
    }
}

pub fn reboot_crashed(world: &Rc<World>) {
    for (index, machine) in world.machines.iter().enumerate() {
        if machine.incarnation().is_over.get() {
            // The log's writer may have got further than any backend asked it to.
            let end = if world.one_in(4) { machine.wal_end() } else { machine.flushed.get() };
            if end < machine.wal_end() {
                world.reach(Reached::CrashLostWrite);
            }
            machine.cut_wal(end);
            if world.strikes(StepBack, 2) {
                machine.offset_ns.update(|offset_ns| offset_ns - world.roll(0..4000) * NS_PER_MS);
                world.checker.borrow_mut().clock_went_back();
            }
            boot(world, index);
        }
    }
}

pub fn boot(world: &Rc<World>, index: usize) {
    let machine = &world.machines[index];
    if machine.leap_ns.get() != 0 || machine.frozen_at_ns.get().is_some() {
        world.checker.borrow_mut().leap_may_be_believed();
    }
    let steady_ns = world.steady_ns.get();
    let anchor = Reading { wall_ns: machine.wall_ns(steady_ns), steady_ns };
    let incarnation = Rc::new(Incarnation {
        machine: index,
        number: machine
            .incarnation
            .borrow()
            .as_ref()
            .map_or(0, |incarnation| incarnation.number + 1),
        shared: Shared::new(world.roll(0..i64::MAX) as u64, anchor),
        lock: Rc::default(),
        page_locks: Default::default(),
        is_over: Cell::new(false),
    });
    machine.incarnation.replace(Some(incarnation.clone()));
    let (owner, new_incarnation) = (world.clone(), incarnation.clone());
    spawn(world, &incarnation, 0, move |process| {
        let (shared, settings) = (&process.incarnation.shared, process.world.settings.get());
        shared.came_up(process.steady());
        shared.configure(&process, settings);
        for backend in 0..BACKENDS {
            spawn(&owner, &new_incarnation, backend % DATABASES, |process| process.draw_forever());
        }
        if settings.leased {
            process.keep_lease_forever();
        }
    });
}

fn spawn(
    world: &Rc<World>,
    incarnation: &Rc<Incarnation>,
    database: usize,
    body: impl FnOnce(SimProcess) + 'static,
) {
    let (owner, own_incarnation) = (world.clone(), incarnation.clone());
    world.scheduler.spawn(incarnation, move |pause: &Pause| {
        body(SimProcess {
            world: &owner,
            incarnation: &own_incarnation,
            database,
            pause,
            retries: &Cell::new(0),
        });
    });
}
