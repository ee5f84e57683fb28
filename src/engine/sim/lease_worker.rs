//! The process that keeps a server's lease, and its way to the store.

use super::fault::Fault;
use super::machine::LEASE_TTL_MS;
use super::process::SimProcess;
use super::reached::Reached;
use crate::engine::base::time::NS_PER_MS;
use crate::engine::lease::Keeper;
use crate::engine::lease::protocol::{Applicant, LeaseReply, LeaseRequest, StoreError};

impl SimProcess<'_> {
    /// Now and then it starts afresh, as when its settings change.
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
