//! Makes things go wrong, and starts a server again afterwards.

use std::cell::Cell;
use std::rc::Rc;

use super::fault::Fault::*;
use super::machine::{DATABASES, DAY_MS, Incarnation};
use super::process::spawn;
use super::reached::Reached;
use super::world::World;
use crate::base::time::NS_PER_MS;
use crate::daily::{DailyState, Holders, Source};
use crate::generator::bookkeeping::Bookkeeping;
use crate::generator::clock::Reading;
use crate::generator::host::Host;
use crate::generator::settings::{LEAP_HOLD_MS, Settings};
use crate::generator::shared::Shared;
use crate::id::layout::Layout;

const BACKENDS: usize = 3;

/// Injects one of the run's faults. Kinds with no case here, such as `Cancel`, strike from inside a process.
pub fn inject(world: &Rc<World>) {
    if world.faults.is_empty() || world.is_healed.get() {
        return;
    }
    let index = world.roll(0..world.machines.len() as i64) as usize;
    let machine = &world.machines[index];
    let database = world.roll(0..DATABASES as i64) as usize;
    let steady_ns = world.steady_ns.get();
    let set_back = |ms: i64| {
        machine.offset_ns.update(|offset_ns| offset_ns - ms * NS_PER_MS);
        world.checker.borrow_mut().clock_went_back();
    };
    match world.pick(&world.faults) {
        Crash => machine.incarnation().is_over.set(true),
        // PostgreSQL does not end a process that holds the lock.
        Shutdown
            if !machine.incarnation().lock.get()
                && !machine.incarnation().is_over.replace(true) =>
        {
            machine.leave_handover(&machine.incarnation().shared);
            machine.incarnation().is_shut_down.set(true);
        }
        Rewind => spawn(world, &machine.incarnation(), database, |process| process.rewind()),
        Restore => spawn(world, &machine.incarnation(), database, |process| process.restore()),
        Setval => spawn(world, &machine.incarnation(), 0, |process| process.setval()),
        Promotion if world.one_in(2) => {
            machine.incarnation().is_over.set(true);
            machine.incarnation().is_shut_down.set(false);
            // The standby may lack the last few writes that the primary had flushed.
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
            // Make a permanent leap, and then skip the time for which a leap must last to be believed.
            machine.offset_ns.update(|offset_ns| offset_ns + 2 * DAY_MS * NS_PER_MS);
            world.checker.borrow_mut().leap_may_be_believed();
            spawn(world, &machine.incarnation(), 0, |process| {
                process.rest_up_to(3000);
                process.world.steady_ns.update(|ns| ns + LEAP_HOLD_MS * NS_PER_MS);
            });
        }
        DataLoss => {
            let store = &mut world.store.borrow_mut();
            let what = store.restart(world.roll(0..30) as usize);
            world.reach(what);
        }
        _ => {}
    }
}

pub fn reboot_crashed(world: &Rc<World>) {
    for (index, machine) in world.machines.iter().enumerate() {
        if machine.incarnation().is_over.get() {
            // Sometimes keep the whole log, since the WAL writer may flush more than any backend asked for.
            let end = if world.one_in(4) { machine.wal_end() } else { machine.flushed.get() };
            if end < machine.wal_end() {
                world.reach(Reached::CrashLostWrite);
            }
            machine.cut_wal(end);
            if world.strikes(StepBack, 2) {
                machine.offset_ns.update(|offset_ns| offset_ns - world.roll(0..4000) * NS_PER_MS);
                world.checker.borrow_mut().clock_went_back();
            }
            // A recovery removes the note.
            machine
                .handover
                .update(|note| note.filter(|_| machine.incarnation().is_shut_down.get()));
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
        began_ns: steady_ns,
        bookkeeping: Bookkeeping::new(machine.handover.get()),
        daily: DailyState::new([7; 16]),
        holders: Holders::default(),
        is_shut_down: Cell::new(false),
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
        if owner.layouts.contains(&Layout::DAILY) && owner.counter_source != Source::SHARED_MEMORY {
            spawn(&owner, &new_incarnation, 0, |process| process.fetch_blocks_forever());
        }
        if settings.leased {
            process.keep_lease_forever();
        }
    });
}
