//! The processes of a server, and the [`Host`] that they give the engine.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use super::faults::Fault;
use super::machine::{Incarnation, Machine};
use super::scheduler::Pause;
use super::world::{LEASE_TTL_MS, Reached, World};
use crate::engine::base::time::NS_PER_MS;
use crate::engine::generator::backend::Backend;
use crate::engine::generator::event::Event;
use crate::engine::generator::host::{Database, Host, Lsn, Page, Record};
use crate::engine::generator::lease_error::Cause;
use crate::engine::generator::refusal::Refusal;
use crate::engine::id::layout::Layout;
use crate::engine::lease::Keeper;
use crate::engine::lease::protocol::{Applicant, LeaseReply, LeaseRequest, StoreError};

#[derive(Clone, Copy)]
pub struct SimProcess<'a> {
    pub world: &'a World,
    pub incarnation: &'a Incarnation,
    pub database: usize,
    pub pause: &'a Pause,
    /// Attempts of this call that ended without a wait.
    pub retries: &'a Cell<u32>,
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
    fn machine(&self) -> &'a Machine {
        &self.world.machines[self.incarnation.machine]
    }

    fn rest(&self, ns: i64) {
        self.pause.suspend(self.world.steady_ns.get() + ns);
    }

    pub fn rest_up_to(&self, ms: i64) {
        self.rest(self.world.roll(0..ms * NS_PER_MS));
    }

    /// Others may run here, and now and then for long.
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

    fn acquire(&self, lock: &Rc<Cell<bool>>) -> SimGuard {
        while lock.replace(true) {
            self.rest_up_to(3);
        }
        SimGuard(lock.clone())
    }

    /// A client: it connects, draws in bursts, and connects again.
    pub fn draw_forever(self) {
        loop {
            let backend = Backend::new();
            for _ in 0..self.world.roll(1..6) {
                self.rest_up_to(self.world.pick(&[1, 5, 300, 1200]));
                let layout = self.world.pick(&self.world.layouts);
                for _ in 0..self.world.roll(1..12) {
                    match catch_unwind(AssertUnwindSafe(|| self.draw(&backend, layout))) {
                        Ok(Ok(())) => continue,
                        Ok(Err(refusal)) => self.refused(refusal),
                        Err(panic) if panic.is::<Cancelled>() => {
                            self.world.reach(Reached::Cancelled)
                        }
                        Err(panic) => resume_unwind(panic),
                    }
                    break;
                }
            }
        }
    }

    fn draw(&self, backend: &Backend, layout: Layout) -> Result<(), Refusal> {
        let (world, shared) = (self.world, &self.incarnation.shared);
        let call = world.checker.borrow().begin(world, self.incarnation, self.database, layout);
        self.retries.set(0);
        let quick = backend.draw_quickly(shared, self, &layout.pack());
        let id = quick.map_or_else(|| backend.draw(shared, self, layout), Ok)?;
        world.reach(if quick.is_some() { Reached::IssuedOnHotPath } else { Reached::Issued });
        world.checker.borrow_mut().finish(world, call, id);
        Ok(())
    }

    fn refused(&self, refusal: Refusal) {
        self.world.checker.borrow().refused(&refusal);
        self.world.reach(match refusal {
            Refusal::ClockBehind { .. } => Reached::RefusedBehind,
            Refusal::ClockOutOfRange { .. } => Reached::RefusedOutOfRange,
            Refusal::TooManyLayouts => Reached::RefusedTooManyLayouts,
            Refusal::NoLease(_) => Reached::RefusedNoLease,
            other => panic!("unexpected refusal: {other}"),
        });
    }

    /// The lease worker. Now and then it starts afresh, as when its settings change.
    pub fn keep_lease_forever(self) {
        let shared = &self.incarnation.shared;
        loop {
            let applicant = Applicant {
                namespace: String::new(),
                datacenter: 0,
                token: self.world.roll(0..i64::MAX).to_string(),
                label: String::new(),
                ttl_ms: LEASE_TTL_MS,
            };
            let mut keeper = Keeper::new(&applicant, 0..2);
            while !self.world.strikes(Fault::Resign, 30) {
                if let Some(request) = keeper.poll(shared, &self) {
                    keeper.on_reply(shared, &self, self.ask(&applicant, request));
                }
                if self.world.strikes(Fault::PauseKeeper, 40) {
                    self.world.reach(Reached::KeeperPaused);
                    self.rest_up_to(3 * LEASE_TTL_MS);
                }
                self.rest_up_to(200);
            }
            if let Some(release) = keeper.resign(shared, &self) {
                self.world.reach(Reached::Resigned);
                let _ = self.ask(&applicant, release);
            }
            self.rest_up_to(500);
        }
    }

    fn ask(&self, applicant: &Applicant, request: LeaseRequest) -> Result<LeaseReply, StoreError> {
        let travel = |loss| {
            let is_slow = self.world.strikes(Fault::Network, 20);
            self.rest_up_to(if is_slow { 2 * LEASE_TTL_MS } else { 2 });
            if self.world.strikes(Fault::Network, 8) {
                self.world.reach(loss);
                return Err(StoreError::Unreachable(String::new()));
            }
            Ok(())
        };
        travel(Reached::RequestLost)?;
        let steady_ms = self.world.steady_ns.get() / NS_PER_MS;
        let reply = self.world.store.borrow_mut().serve(applicant, request, steady_ms);
        travel(Reached::ReplyLost).map(|()| reply)
    }
}

impl Host for SimProcess<'_> {
    type Guard = SimGuard;

    fn wall_ns(&self) -> i64 {
        let wall_ns = self.machine().wall_ns(self.steady_ns());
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
        // A sleep may overrun, and long ones leave the run's steps to more interesting things.
        self.rest(ns + if ns >= NS_PER_MS { self.world.roll(0..100 * NS_PER_MS) } else { 0 });
        self.may_be_cancelled();
    }

    fn log(&self, event: &Event) {
        self.world.checker.borrow().logged(event);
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

    fn page(&self) -> LockedPage<'a> {
        self.may_be_descheduled();
        let guard = self.acquire(&self.incarnation.page_locks[self.database]);
        self.may_crash(Reached::CrashWithPageLocked);
        LockedPage(*self, guard)
    }

    fn is_flushed(&self, lsn: Lsn) -> bool {
        lsn <= self.machine().flushed.get()
    }

    fn flush(&self, lsn: Lsn) {
        if !self.is_flushed(lsn) {
            self.may_crash(Reached::CrashBeforeFlush);
            self.may_be_cancelled();
            self.rest_up_to(self.world.pick(&[1, 10, 700]));
            self.machine().flushed.update(|flushed| flushed.max(lsn));
            self.may_crash(Reached::CrashAfterFlush);
        }
    }
}

impl Page for LockedPage<'_> {
    fn read(&self) -> Record {
        self.0.machine().page(self.0.database).0
    }

    fn write(&mut self, record: Record) {
        self.0.may_be_cancelled();
        self.0.machine().wal.borrow_mut().push((self.0.database, record));
        self.0.may_crash(Reached::CrashAfterWrite);
    }

    fn lsn(&self) -> Lsn {
        self.0.machine().page(self.0.database).1
    }
}
