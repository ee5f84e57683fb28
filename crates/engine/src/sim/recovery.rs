//! The end of a run: every fault is healed as the manual says, and IDs must then flow again.

use std::cell::Cell;
use std::rc::Rc;

use super::fault::Fault;
use super::machine::{DATABASES, TRUE_OFFSET_NS};
use super::process::spawn;
use super::scheduler::step;
use super::world::World;
use crate::base::time::NS_PER_MS;
use crate::generator::settings::Settings;

/// Longer than any clock has been ahead of the true time, leaps aside.
const CATCHING_UP_MS: i64 = 120_000;

const MOST_STEPS: u32 = 50_000;

pub fn heal_and_expect_ids(world: &Rc<World>) {
    world.is_healed.set(true);
    // One step of the scheduler restarts any server that has just crashed.
    step(world);
    for machine in &world.machines {
        let was_right = machine.wall_ns(0) == TRUE_OFFSET_NS;
        machine.offset_ns.set(TRUE_OFFSET_NS);
        machine.leap_ns.set(0);
        machine.frozen_at_ns.set(None);
        if !was_right {
            world.checker.borrow_mut().clock_went_back();
        }
    }
    world.steady_ns.update(|steady_ns| steady_ns + CATCHING_UP_MS * NS_PER_MS);
    // Rewind only after the faults that can leave the generator or a reservation in the far future.
    if [Fault::Leap, Fault::Restore, Fault::Setval].into_iter().any(|fault| world.has(fault)) {
        rewind_everywhere(world);
    }

    world.checker.borrow_mut().served.clear();
    // The pool has only two worker IDs, so at most two of the three servers can issue IDs.
    let wanted = world.machines.len().min(2) * DATABASES;
    run_until(world, "IDs flow again", || world.checker.borrow().served.len() >= wanted);
}

/// Follows the manual: it unsets the lease, rewinds every database, and sets the lease again.
fn rewind_everywhere(world: &Rc<World>) {
    let settings = world.settings.get();
    // Wait until each server's boot has published its settings, or the boot would overwrite those set below.
    let is_configured = |machine: usize| {
        world.machines[machine].incarnation().shared.settings().max_clock_leap_ms > 0
    };
    run_until(world, "the servers are up", || (0..world.machines.len()).all(is_configured));
    let left = Rc::new(Cell::new(world.machines.len()));
    for machine in &world.machines {
        let left = left.clone();
        spawn(world, &machine.incarnation(), 0, move |mut process| {
            let shared = &process.incarnation.shared;
            shared.configure(&process, Settings { leased: false, worker: None, ..settings });
            for database in 0..DATABASES {
                process.database = database;
                process.rewind();
            }
            shared.configure(&process, settings);
            left.set(left.get() - 1);
        });
    }
    run_until(world, "the rewinds end", || left.get() == 0);
}

fn run_until(world: &Rc<World>, what: &str, is_done: impl Fn() -> bool) {
    let done = (0..MOST_STEPS).any(|_| {
        step(world);
        is_done()
    });
    assert!(done, "after healing, it never happened that {what}");
}
