//! Runs the processes as coroutines, in an order that only the seed decides.

use std::cell::{Cell, RefCell};
use std::panic::resume_unwind;
use std::rc::Rc;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::faults;
use super::machine::Incarnation;
use super::world::{Reached, World};
use crate::engine::base::atom::BEFORE_WRITE;

const STEPS: u32 = 2500;
const STACK_BYTES: usize = 256 * 1024;

/// A process gives up the processor by naming the steady time at which it wants it back.
pub type Pause = Yielder<(), i64>;

struct Task {
    incarnation: Rc<Incarnation>,
    wakes_at_ns: i64,
    body: Coroutine<(), i64, ()>,
}

#[derive(Default)]
pub struct Scheduler {
    tasks: RefCell<Vec<Task>>,
    steps: Cell<u32>,
    is_stalled: Cell<bool>,
}

/// Unwinds a process that was stalled while its server died.
struct Killed;

thread_local! {
    static RUNNING: RefCell<Option<(Rc<World>, Rc<Incarnation>)>> = const { RefCell::new(None) };
}

/// Called before each write to shared memory. Now and then the process stalls there, and the rest
/// of the world goes on around it.
fn preempt() {
    let Some((world, incarnation)) = RUNNING.take() else { return };
    if world.one_in(25) && !world.scheduler.is_stalled.replace(true) {
        world.reach(Reached::StalledBeforeSwap);
        if world.one_in(3) {
            faults::inject(&world);
        }
        (0..world.roll(1..40)).for_each(|_| world.scheduler.step(&world));
        world.scheduler.is_stalled.set(false);
        if incarnation.is_over.get() {
            resume_unwind(Box::new(Killed));
        }
    }
    RUNNING.set(Some((world, incarnation)));
}

impl Scheduler {
    pub fn spawn(&self, incarnation: &Rc<Incarnation>, body: impl FnOnce(&Pause) + 'static) {
        let stack = DefaultStack::new(STACK_BYTES).unwrap();
        let body = Coroutine::with_stack(stack, move |pause: &Pause, ()| body(pause));
        self.tasks.borrow_mut().push(Task {
            incarnation: incarnation.clone(),
            wakes_at_ns: 0,
            body,
        });
    }

    pub fn run(&self, world: &Rc<World>) {
        BEFORE_WRITE.set(preempt);
        while self.steps.get() < STEPS {
            if world.one_in(200) {
                faults::inject(world);
            }
            self.step(world);
        }
        drop(self.tasks.take());
    }

    fn step(&self, world: &Rc<World>) {
        self.steps.set(self.steps.get() + 1);
        faults::reboot_crashed(world);
        let Some(mut task) = self.next_task(world) else { return };
        RUNNING.set(Some((world.clone(), task.incarnation.clone())));
        let result =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| task.body.resume(())));
        RUNNING.set(None);
        match result {
            Ok(CoroutineResult::Yield(wakes_at_ns)) => {
                self.tasks.borrow_mut().push(Task { wakes_at_ns, ..task });
            }
            Err(panic) if !panic.is::<Killed>() => resume_unwind(panic),
            _ => {}
        }
    }

    /// Any task that is awake, after letting time pass until one is.
    fn next_task(&self, world: &World) -> Option<Task> {
        let mut tasks = self.tasks.borrow_mut();
        tasks.retain(|task| !task.incarnation.is_over.get());
        let earliest_ns = tasks.iter().map(|task| task.wakes_at_ns).min()?;
        let now_ns = earliest_ns.max(world.steady_ns.get() + world.roll(1..60_000));
        world.steady_ns.set(now_ns);
        let awake = || (0..tasks.len()).filter(|&index| tasks[index].wakes_at_ns <= now_ns);
        let chosen = awake().nth(world.roll(0..awake().count() as i64) as usize)?;
        Some(tasks.swap_remove(chosen))
    }
}
