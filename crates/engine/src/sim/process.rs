//! A process of a simulated server, and the [`Host`] that it gives the engine.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use super::fault::Fault;
use super::machine::{Incarnation, Machine};
use super::reached::Reached;
use super::tasks::Pause;
use super::world::World;
use crate::base::time::{NS_PER_MS, UnixMs};
use crate::generator::bookkeeping::Bookkeeping;
use crate::generator::event::Event;
use crate::generator::host::{Database, Host, Lsn, Page};
use crate::generator::lease_error::Cause;
use crate::generator::reservation::record::Records;
use crate::generator::shares::Tenant;

#[derive(Clone, Copy)]
pub struct SimProcess<'a> {
    pub world: &'a World,
    pub incarnation: &'a Incarnation,
    pub database: usize,
    pub pause: &'a Pause,
    /// How many attempts in a row this call has made without a wait. Too many mean that the call spins.
    pub retries: &'a Cell<u32>,
    /// The process is running a rewind, so the checker must be told which time it reads from the wall clock.
    pub is_rewinding: bool,
}

pub fn spawn(
    world: &Rc<World>,
    incarnation: &Rc<Incarnation>,
    database: usize,
    body: impl FnOnce(SimProcess) + 'static,
) {
    let (owner, own_incarnation) = (world.clone(), incarnation.clone());
    world.tasks.spawn(incarnation, move |pause: &Pause| {
        body(SimProcess {
            world: &owner,
            incarnation: &own_incarnation,
            database,
            pause,
            retries: &Cell::new(0),
            is_rewinding: false,
        });
    });
}

pub struct SimGuard(Rc<Cell<bool>>);

impl Drop for SimGuard {
    fn drop(&mut self) {
        self.0.set(false);
    }
}

/// Unwinds a call, as PostgreSQL does on a cancel or a failed write.
struct Cancelled;

impl<'a> SimProcess<'a> {
    pub fn machine(&self) -> &'a Machine {
        &self.world.machines[self.incarnation.machine]
    }

    fn rest(&self, ns: i64) {
        self.pause.suspend(self.world.steady_ns.get() + ns);
    }

    pub fn rest_up_to(&self, ms: i64) {
        self.rest(self.world.roll(0..ms * NS_PER_MS));
    }

    /// Sometimes lets other processes run here, and under `Fault::SlowProcess` sometimes for seconds.
    fn may_be_descheduled(&self) {
        if self.world.strikes(Fault::SlowProcess, 300) {
            self.rest_up_to(2500);
        } else if self.world.one_in(3) {
            self.rest(0);
        }
    }

    fn may_crash(&self, point: Reached) {
        if self.world.strikes(Fault::Crash, 40) {
            self.world.reach(point);
            self.incarnation.is_over.set(true);
            self.rest(0);
        }
    }

    fn may_be_cancelled(&self) {
        if self.world.strikes(Fault::Cancel, 30) {
            resume_unwind(Box::new(Cancelled));
        }
    }

    /// Runs one statement. `None` means that it was cancelled.
    pub fn statement<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        self.retries.set(0);
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(result) => return Some(result),
            Err(panic) if panic.is::<Cancelled>() => self.world.reach(Reached::Cancelled),
            Err(panic) => resume_unwind(panic),
        }
        None
    }

    fn flush_ns(&self) -> i64 {
        let is_slow = self.world.strikes(Fault::SlowFlush, 2);
        let range_ms = if is_slow { 300..2500 } else { 0..self.world.pick(&[1, 10, 200]) };
        self.world.roll(range_ms.start * NS_PER_MS..range_ms.end * NS_PER_MS)
    }

    fn acquire(&self, lock: &Rc<Cell<bool>>) -> SimGuard {
        while lock.replace(true) {
            self.rest_up_to(3);
        }
        SimGuard(lock.clone())
    }
}

impl Host for SimProcess<'_> {
    type Guard = SimGuard;

    fn wall_ns(&self) -> i64 {
        let wall_ns = self.machine().wall_ns(self.steady_ns());
        if self.is_rewinding {
            self.world.checker.borrow_mut().rewound(UnixMs(wall_ns / NS_PER_MS));
        }
        self.may_be_descheduled();
        wall_ns
    }

    fn steady_ns(&self) -> i64 {
        self.world.steady_ns.set(self.world.steady_ns.get() + 20);
        self.world.steady_ns.get()
    }

    fn lock(&self) -> SimGuard {
        self.acquire(&self.incarnation.lock)
    }

    fn sleep(&self, ns: i64) {
        self.retries.update(|retries| if ns == 0 { retries + 1 } else { 0 });
        assert!(self.retries.get() < 100, "a call spins");
        // Oversleep at random, as real sleeps do. Waiting calls then also use fewer of the run's steps.
        self.rest(ns + if ns >= NS_PER_MS { self.world.roll(0..100 * NS_PER_MS) } else { 0 });
        self.may_be_cancelled();
    }

    fn log(&self, event: &Event) {
        self.world.checker.borrow().logged(self.world, event);
        self.world.reach(match event {
            Event::SteppedBack { .. } => Reached::StepReported,
            Event::Leapt { .. } => Reached::LeapReported,
            Event::LeapAdopted { .. } => Reached::LeapAdopted,
            Event::LeaseFailed(error) if error.cause == Cause::PoolUsedUp => Reached::PoolUsedUp,
            Event::LeaseFailed(error) if error.cause == Cause::StoreLostData => {
                Reached::WaitedOutStore
            }
            _ => return,
        });
    }
}

pub struct LockedPage<'a>(
    SimProcess<'a>,
    #[expect(dead_code, reason = "held for its drop")] SimGuard,
);

impl<'a> Database for SimProcess<'a> {
    type Page = LockedPage<'a>;

    fn tenant(&self) -> Tenant {
        Tenant::new(self.database as u32 + 1, 1)
    }

    fn bookkeeping(&self) -> &Bookkeeping {
        &self.incarnation.bookkeeping
    }

    fn page(&self) -> LockedPage<'a> {
        self.may_be_descheduled();
        let guard = self.acquire(&self.incarnation.page_locks[self.database]);
        self.may_crash(Reached::CrashWithPageLocked);
        LockedPage(*self, guard)
    }

    fn is_flushed(&self, lsn: Lsn) -> bool {
        let (machine, now_ns) = (self.machine(), self.world.steady_ns.get());
        if let Some((end, _)) = machine.flushing.get().filter(|&(_, at_ns)| at_ns <= now_ns) {
            self.world.reach(Reached::FlushedInBackground);
            machine.flushed.update(|flushed| flushed.max(end));
            machine.flushing.set(None);
        }
        lsn <= machine.flushed.get()
    }

    fn flush(&self, lsn: Lsn) {
        if !self.is_flushed(lsn) {
            self.may_crash(Reached::CrashBeforeFlush);
            self.may_be_cancelled();
            self.rest(self.flush_ns());
            self.machine().flushed.update(|flushed| flushed.max(lsn));
            self.may_crash(Reached::CrashAfterFlush);
        }
    }

    fn flush_soon(&self, lsn: Lsn) {
        let begins_ns = self.world.steady_ns.get() + self.world.roll(0..600 * NS_PER_MS);
        self.machine().flushing.set(Some((lsn, begins_ns + self.flush_ns())));
    }
}

impl Page for LockedPage<'_> {
    fn read(&self) -> Records {
        self.0.machine().page(self.0.database).0
    }

    fn write(&mut self, records: Records) {
        self.0.may_be_cancelled();
        if records.window_ms() > 1000 {
            self.0.world.reach(Reached::LongWindow);
        }
        let stored = Records { replaced: Default::default(), ..records };
        self.0.machine().wal.borrow_mut().push((self.0.database, stored));
        self.0.may_crash(Reached::CrashAfterWrite);
    }

    fn lsn(&self) -> Lsn {
        self.0.machine().page(self.0.database).1
    }
}
