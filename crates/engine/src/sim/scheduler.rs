//! Runs the processes in an order that only the seed decides.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use corosensei::CoroutineResult;

use super::injection;
use super::machine::Incarnation;
use super::reached::Reached;
use super::tasks::Task;
use super::world::World;
use crate::base::atom::BEFORE_WRITE;

const STEPS_WITH_FAULTS: u32 = 2500;

/// Unwinds a process that was stalled while its server died.
struct Killed;

thread_local! {
    static RUNNING: RefCell<Option<(Rc<World>, Rc<Incarnation>)>> = const { RefCell::new(None) };
    static STEPS: Cell<u32> = const { Cell::new(0) };
    static IS_STALLED: Cell<bool> = const { Cell::new(false) };
}

/// Called before each write to shared memory. Now and then the process stalls there, and the rest
/// of the world goes on around it.
fn preempt() {
    let Some((world, incarnation)) = RUNNING.take() else { return };
    if world.one_in(25) && !IS_STALLED.replace(true) {
        world.reach(Reached::StalledBeforeSwap);
        if world.one_in(3) {
            injection::inject(&world);
        }
        (0..world.roll(1..40)).for_each(|_| step(&world));
        IS_STALLED.set(false);
        if incarnation.is_over.get() {
            resume_unwind(Box::new(Killed));
        }
    }
    RUNNING.set(Some((world, incarnation)));
}

pub fn run_with_faults(world: &Rc<World>) {
    BEFORE_WRITE.set(preempt);
    STEPS.set(0);
    IS_STALLED.set(false);
    while STEPS.get() < STEPS_WITH_FAULTS {
        if world.one_in(200) {
            injection::inject(world);
        }
        step(world);
    }
}

pub fn step(world: &Rc<World>) {
    STEPS.set(STEPS.get() + 1);
    injection::reboot_crashed(world);
    let Some(mut task) = world.tasks.take_next(world) else { return };
    RUNNING.set(Some((world.clone(), task.incarnation.clone())));
    let result = catch_unwind(AssertUnwindSafe(|| task.body.resume(())));
    RUNNING.set(None);
    match result {
        Ok(CoroutineResult::Yield(wakes_at_ns)) => world.tasks.push(Task { wakes_at_ns, ..task }),
        Err(panic) if !panic.is::<Killed>() => resume_unwind(panic),
        _ => {}
    }
}
