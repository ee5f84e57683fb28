//! The processes that wait for their turn, each as a coroutine.

use std::cell::RefCell;
use std::rc::Rc;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use super::machine::Incarnation;
use super::scene::Scene;

const STACK_BYTES: usize = 256 * 1024;

/// A process gives up the processor by naming the steady time at which it wants it back.
pub type Pause = Yielder<(), i64>;

pub struct Task {
    pub incarnation: Rc<Incarnation>,
    pub wakes_at_ns: i64,
    pub body: Coroutine<(), i64, ()>,
}

#[derive(Default)]
pub struct Tasks(RefCell<Vec<Task>>);

impl Tasks {
    pub fn spawn(&self, incarnation: &Rc<Incarnation>, body: impl FnOnce(&Pause) + 'static) {
        let stack = DefaultStack::new(STACK_BYTES).unwrap();
        let body = Coroutine::with_stack(stack, move |pause: &Pause, ()| body(pause));
        self.push(Task { incarnation: incarnation.clone(), wakes_at_ns: 0, body });
    }

    pub fn push(&self, task: Task) {
        self.0.borrow_mut().push(task);
    }

    pub fn clear(&self) {
        drop(self.0.take());
    }

    /// Removes and returns a random task that is awake. If all are asleep, time advances until one wakes.
    pub fn take_next(&self, scene: &Scene) -> Option<Task> {
        let mut tasks = self.0.borrow_mut();
        tasks.retain(|task| !task.incarnation.is_over.get());
        let earliest_ns = tasks.iter().map(|task| task.wakes_at_ns).min()?;
        let now_ns = earliest_ns.max(scene.steady_ns.get() + scene.roll(1..60_000));
        scene.steady_ns.set(now_ns);
        let awake = || (0..tasks.len()).filter(|&index| tasks[index].wakes_at_ns <= now_ns);
        let chosen = awake().nth(scene.roll(0..awake().count() as i64) as usize)?;
        Some(tasks.swap_remove(chosen))
    }
}
