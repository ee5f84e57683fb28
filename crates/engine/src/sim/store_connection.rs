//! A server's connection to the lease store. Each read and each write is delayed separately, so requests of
//! other servers can come in between.

use std::ops::Range;

use super::fault::Fault;
use super::machine::LEASE_TTL_MS;
use super::process::SimProcess;
use super::reached::Reached;
use super::store::SimBasis;
use crate::lease::assign;
use crate::lease::protocol::{Applicant, LeaseReply, LeaseRequest, StoreError};
use crate::lease::records::{LeaseSnapshot, RecordChange, RecordStore};

impl SimProcess<'_> {
    pub fn ask(
        &self,
        applicant: &Applicant,
        request: LeaseRequest,
    ) -> Result<LeaseReply, StoreError> {
        // Some stores tell the time only in whole seconds.
        let clock_step_ms = self.world.pick(&[1, 1, 1, 1000]);
        assign::serve(&mut SimConnection { process: *self, clock_step_ms }, applicant, &request)
    }
}

struct SimConnection<'a> {
    process: SimProcess<'a>,
    clock_step_ms: i64,
}

impl SimConnection<'_> {
    fn travel(&self, loss: Reached) -> Result<(), StoreError> {
        let (process, world) = (self.process, self.process.world);
        let is_slow = world.strikes(Fault::Network, 60);
        process.rest_up_to(if is_slow { 2 * LEASE_TTL_MS } else { 2 });
        if world.strikes(Fault::Network, 10) && world.store.borrow_mut().receive_straggler() {
            world.reach(Reached::WriteArrivedLate);
        }
        if world.strikes(Fault::Network, 24) {
            world.reach(loss);
            return Err(StoreError::Unreachable(String::new()));
        }
        Ok(())
    }
}

impl RecordStore for SimConnection<'_> {
    type Basis = SimBasis;

    fn read(&mut self, workers: &Range<i64>) -> Result<(LeaseSnapshot, SimBasis), StoreError> {
        let world = self.process.world;
        self.travel(Reached::RequestLost)?;
        let read = world.store.borrow().read(workers, world.steady_ns.get(), self.clock_step_ms);
        self.travel(Reached::ReplyLost).map(|()| read)
    }

    fn compare_and_set(
        &mut self,
        old: SimBasis,
        change: &RecordChange,
    ) -> Result<bool, StoreError> {
        let world = self.process.world;
        if let Err(error) = self.travel(Reached::RequestLost) {
            world.store.borrow_mut().delay(old, change.clone());
            return Err(error);
        }
        let is_written = world.store.borrow_mut().compare_and_set(old, change.clone());
        if !is_written {
            world.reach(Reached::WriteOvertaken);
        }
        self.travel(Reached::ReplyLost).map(|()| is_written)
    }
}
