//! A lease store that can read and compare-and-set, and no more. `lease::assign` does the rest.

use std::collections::BTreeMap;
use std::ops::Range;

use super::machine::TRUE_OFFSET_NS;
use super::reached::Reached;
use crate::base::time::{NS_PER_MS, UnixMs};
use crate::lease::records::{Continuity, LeaseSnapshot, NumberRecord, PoolRecord, RecordChange};

#[derive(Clone, PartialEq)]
struct StoredRecords {
    /// The pool's record, and the value of `Store::run` (the count of restarts) when the record was written.
    pool: Option<(PoolRecord, u64)>,
    numbers: BTreeMap<i64, NumberRecord>,
}

pub struct Store {
    records: StoredRecords,
    /// The records as they were before each write, for `restart` to fall back to.
    backups: Vec<StoredRecords>,
    run: u64,
    /// Writes whose senders have given up, and which may still arrive.
    stragglers: Vec<(SimBasis, RecordChange)>,
}

/// The records as they were read, and the run that they were read in.
pub struct SimBasis(StoredRecords, u64);

impl Default for Store {
    /// A store that a superuser has accepted, so that servers need not wait before their first lease.
    fn default() -> Self {
        let records = StoredRecords { pool: Some(Default::default()), numbers: BTreeMap::new() };
        Self { records, backups: Vec::new(), run: 0, stragglers: Vec::new() }
    }
}

impl Store {
    /// Restarts the store without its last `lost + 1` writes. If it has had fewer, it comes back empty.
    pub fn restart(&mut self, lost: usize) -> Reached {
        self.run += 1;
        let backup = self.backups.iter().rev().nth(lost).cloned();
        let what = backup.as_ref().map_or(Reached::StoreEmptied, |_| Reached::StoreRolledBack);
        self.records = backup.unwrap_or(StoredRecords { pool: None, numbers: BTreeMap::new() });
        what
    }

    pub fn read(
        &self,
        workers: &Range<i64>,
        steady_ns: i64,
        clock_step_ms: i64,
    ) -> (LeaseSnapshot, SimBasis) {
        let StoredRecords { pool, numbers } = &self.records;
        let is_unbroken = pool.is_some_and(|(_, run)| run == self.run);
        let snapshot = LeaseSnapshot {
            clock: UnixMs((TRUE_OFFSET_NS + steady_ns) / NS_PER_MS / clock_step_ms * clock_step_ms),
            clock_step_ms,
            granted_ttl_ms: None,
            pool: pool.map(|(record, _)| record),
            continuity: if is_unbroken { Continuity::Unbroken } else { Continuity::Broken },
            numbers: numbers
                .range(workers.clone())
                .map(|(&n, record)| (n, record.clone()))
                .collect(),
        };
        (snapshot, SimBasis(self.records.clone(), self.run))
    }

    /// Compares contents and not versions, as most real stores do, so a write may succeed across a restart.
    pub fn compare_and_set(&mut self, SimBasis(old, run): SimBasis, change: RecordChange) -> bool {
        let before = self.records.clone();
        match change {
            RecordChange::Pool(pool) if before.pool == old.pool => {
                self.records.pool = Some((pool, run));
            }
            RecordChange::Number(n, number) if before.numbers.get(&n) == old.numbers.get(&n) => {
                self.records.numbers.insert(n, number);
            }
            _ => return false,
        }
        self.backups.push(before);
        true
    }

    pub fn delay(&mut self, basis: SimBasis, change: RecordChange) {
        self.stragglers.push((basis, change));
    }

    pub fn receive_straggler(&mut self) -> bool {
        self.stragglers.pop().is_some_and(|(basis, change)| self.compare_and_set(basis, change))
    }
}
