//! Leases in Redis. `lease.lua` keeps the record.

use std::time::Duration;

use redis::Script;

use super::connection::RedisConnection;
use crate::engine::base::time::UnixMs;
use crate::engine::lease::protocol::{
    Applicant, Grant, LeaseReply, LeaseRequest, StoreError, StoreState,
};
use crate::store::clients::LeaseStore;
use crate::store::url::RedisUrl;

pub struct RedisStore {
    connection: RedisConnection,
    script: Script,
    applicant: Applicant,
}

impl RedisStore {
    pub fn new(url: RedisUrl, applicant: Applicant, timeout: Duration) -> Self {
        let script = Script::new(include_str!("lease.lua"));
        Self { connection: RedisConnection::new(url, timeout), script, applicant }
    }
}

impl LeaseStore for RedisStore {
    fn ask(&mut self, request: &LeaseRequest) -> Result<LeaseReply, StoreError> {
        let (verb, workers, ceiling) = match request {
            LeaseRequest::Look => ("look", 0..0, UnixMs(0)),
            LeaseRequest::Hold { workers, ceiling } => ("hold", workers.clone(), *ceiling),
            LeaseRequest::Release { worker, ceiling } => ("release", *worker..worker + 1, *ceiling),
        };
        let Applicant { namespace, datacenter, token, label, ttl_ms } = &self.applicant;
        let mut call = self.script.key(format!("snowflake_id:lease:{{{namespace}}}:{datacenter}"));
        call.arg((verb, token, label, ttl_ms, workers.start, workers.end, ceiling.0));

        let (kind, holder, clock, intact_ms, longest_ttl_ms, worker, floor): (
            String,
            _,
            _,
            _,
            _,
            _,
            _,
        ) = self.connection.run(|connection| call.invoke(connection))?;
        let state = StoreState { clock: UnixMs(clock), intact_ms, ttl_ms: *ttl_ms, longest_ttl_ms };
        match kind.as_str() {
            "looked" => Ok(LeaseReply::Looked(state)),
            "held" => Ok(LeaseReply::Held(state, Grant { worker, floor: UnixMs(floor) })),
            "taken" => Ok(LeaseReply::Taken { holder }),
            "released" => Ok(LeaseReply::Released),
            _ => Err(StoreError::Unusable("Redis gave a reply that the script cannot".into())),
        }
    }
}
