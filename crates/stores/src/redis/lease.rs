//! Leases in Redis. One hash holds all records of a namespace and datacenter and never expires, so
//! Redis keeps or loses them together. The hash has these fields:
//!
//! ```text
//! version                                           the version of this format
//! since, longest_ttl, longest_ttl_at                the pool's record
//! run, received                                     Redis's lineage when the pool's record was written
//! N:owner, N:label, N:floor, N:ceiling, N:expires   the record of worker ID N
//! ```

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use engine::base::time::UnixMs;
use engine::lease::protocol::{Applicant, StoreError};
use engine::lease::records::{LeaseSnapshot, NumberRecord, PoolRecord, RecordChange, RecordStore};
use redis::Script;

use super::connection::RedisConnection;
use super::lineage::RedisLineage;
use crate::format::{VERSION, unknown_record};
use crate::url::RedisUrl;

pub struct RedisStore {
    connection: RedisConnection,
    script: Script,
    key: String,
}

pub struct RedisHash {
    fields: BTreeMap<String, String>,
    lineage: RedisLineage,
}

impl RedisStore {
    pub fn new(url: RedisUrl, applicant: &Applicant, timeout: Duration) -> Self {
        let Applicant { namespace, datacenter, .. } = applicant;
        Self {
            connection: RedisConnection::new(url, timeout),
            script: Script::new(include_str!("lease.lua")),
            key: format!("snowflake_id:lease:{{{namespace}}}:{datacenter}"),
        }
    }
}

impl RecordStore for RedisStore {
    type Basis = RedisHash;

    fn read(&mut self, workers: &Range<i64>) -> Result<(LeaseSnapshot, RedisHash), StoreError> {
        // Read with a pipeline and not a script, because some hosted services forbid INFO in scripts.
        let mut commands = redis::pipe();
        commands.cmd("HGETALL").arg(&self.key).cmd("INFO").cmd("TIME");
        let (fields, info, (seconds, micros)): (_, String, (i64, i64)) =
            self.connection.run(|redis| commands.query(redis))?;
        let hash = RedisHash { fields, lineage: RedisLineage::of(&info)? };
        if !hash.fields.is_empty() && hash.text("version") != VERSION.to_string() {
            return Err(unknown_record());
        }

        let owned =
            hash.fields.keys().filter_map(|field| field.strip_suffix(":owner")?.parse().ok());
        let numbers = owned.filter(|worker| workers.contains(worker));
        let snapshot = LeaseSnapshot {
            clock: UnixMs(seconds.saturating_mul(1000)) + micros / 1000,
            clock_step_ms: 1,
            granted_ttl_ms: None,
            pool: hash.pool(),
            continuity: hash.lineage.detect_data_loss(hash.text("run"), hash.text("received")),
            numbers: numbers.map(|worker| (worker, hash.number(worker))).collect(),
        };
        Ok((snapshot, hash))
    }

    fn compare_and_set(
        &mut self,
        old: RedisHash,
        change: &RecordChange,
    ) -> Result<bool, StoreError> {
        let mut call = self.script.key(&self.key);
        let mut set = |field: &str, value: &dyn ToString| {
            call.arg(field).arg(old.text(field)).arg(value.to_string());
        };
        set("version", &VERSION);
        match change {
            RecordChange::Pool(pool) => {
                set("since", &pool.since.0);
                set("longest_ttl", &pool.longest_ttl_ms);
                set("longest_ttl_at", &pool.longest_ttl_at.0);
                set("run", &old.lineage.run());
                set("received", &old.lineage.received);
            }
            RecordChange::Number(worker, number) => {
                set(&format!("{worker}:owner"), &number.owner);
                set(&format!("{worker}:label"), &number.label);
                set(&format!("{worker}:floor"), &number.floor.0);
                set(&format!("{worker}:ceiling"), &number.ceiling.0);
                set(&format!("{worker}:expires"), &number.expires.0);
            }
        }
        self.connection.run(|redis| call.invoke(redis))
    }
}

impl RedisHash {
    fn text(&self, field: &str) -> &str {
        self.fields.get(field).map_or("", String::as_str)
    }

    fn time(&self, field: &str) -> UnixMs {
        UnixMs(self.text(field).parse().unwrap_or(0))
    }

    fn pool(&self) -> Option<PoolRecord> {
        self.fields.contains_key("since").then(|| PoolRecord {
            since: self.time("since"),
            longest_ttl_ms: self.text("longest_ttl").parse().unwrap_or(0),
            longest_ttl_at: self.time("longest_ttl_at"),
        })
    }

    fn number(&self, worker: i64) -> NumberRecord {
        NumberRecord {
            owner: self.text(&format!("{worker}:owner")).into(),
            label: self.text(&format!("{worker}:label")).into(),
            floor: self.time(&format!("{worker}:floor")),
            ceiling: self.time(&format!("{worker}:ceiling")),
            expires: self.time(&format!("{worker}:expires")),
        }
    }
}
