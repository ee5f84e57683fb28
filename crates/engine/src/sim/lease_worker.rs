//! The process that keeps a server's lease.

use super::fault::Fault;
use super::machine::LEASE_TTL_MS;
use super::process::SimProcess;
use super::reached::Reached;
use crate::lease::Keeper;
use crate::lease::protocol::Applicant;

impl SimProcess<'_> {
    /// Runs the keeper. At times it gives the lease back and applies with a new token, as after a reload.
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
}
