//! Lease records as JSON documents, which is how PostgreSQL, etcd and Kubernetes keep them. A *pool* is
//! the worker IDs of one namespace and datacenter. It has a document, and so has each ID once leased.
//!
//! Two checks notice lost data even if the store's lineage does not show it. The pool's document lists
//! the worker IDs that have documents, which reveals a deletion. And each worker ID's document counts
//! its writes, so a client that has seen a higher count knows that old data has come back.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use engine::base::time::UnixMs;
use engine::lease::protocol::StoreError;
use engine::lease::records::{
    Continuity, LeaseSnapshot, NumberRecord, PoolRecord, RecordChange, RecordStore,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::format::{VERSION, unknown_record};

pub trait DocumentStore {
    /// What a store shows of its own past, such as etcd's cluster ID. We note it in the pool's record, and
    /// notice lost data by comparing that note with the present value.
    type Lineage: Serialize + DeserializeOwned;
    const CLOCK_STEP_MS: i64;

    /// Reads the documents of the pool and of `workers` in one snapshot that has all finished writes.
    fn list(&mut self, workers: &Range<i64>) -> Result<Listing<Self::Lineage>, StoreError>;

    /// Writes `json` unless the document has changed from `old`, and returns whether it wrote. An
    /// `old` of `None` means that the document must not exist yet.
    fn put(
        &mut self,
        key: DocumentKey,
        old: Option<&Document>,
        json: &str,
    ) -> Result<bool, StoreError>;

    fn detect_data_loss(
        &mut self,
        noted: &Self::Lineage,
        present: &Self::Lineage,
    ) -> Result<Continuity, StoreError>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DocumentKey {
    Pool,
    Number(i64),
}

pub struct Document {
    pub json: String,
    /// Empty unless the store's compare-and-set goes by version and not by content, as in Kubernetes.
    pub version: String,
}

pub struct Listing<Lineage> {
    pub clock: UnixMs,
    pub lineage: Lineage,
    pub documents: BTreeMap<DocumentKey, Document>,
}

#[derive(Serialize, Deserialize)]
struct PoolDocument<Lineage> {
    version: u32,
    #[serde(flatten)]
    record: PoolRecord,
    /// Rises with each loss of data. Counts of writes can be compared only within one era.
    era: i64,
    numbers: BTreeSet<i64>,
    #[serde(rename = "history")]
    lineage: Lineage,
}

#[derive(Serialize, Deserialize)]
pub struct NumberDocument {
    version: u32,
    #[serde(flatten)]
    pub record: NumberRecord,
    writes: i64,
}

pub struct DocumentRecords<Store> {
    store: Store,
    /// The latest era that this client has seen, and each number's highest count of writes in it.
    era: i64,
    writes: BTreeMap<i64, i64>,
}

pub struct DocumentBasis<Lineage> {
    documents: BTreeMap<DocumentKey, Document>,
    writes: BTreeMap<i64, i64>,
    /// The pool's document to write next. `compare_and_set` fills in its `record`.
    next_pool: PoolDocument<Lineage>,
}

impl<Store: DocumentStore> DocumentRecords<Store> {
    pub fn new(store: Store) -> Self {
        Self { store, era: 0, writes: BTreeMap::new() }
    }

    /// Whether the store shows an earlier era or fewer writes than this client has already seen. If
    /// it does not, the client remembers the new counts.
    fn has_gone_back(&mut self, era: i64, writes: &BTreeMap<i64, i64>, read: &Range<i64>) -> bool {
        if era > self.era {
            (self.era, self.writes) = (era, BTreeMap::new());
        }
        let is_lower = |(worker, seen)| writes.get(worker) < Some(seen);
        let has_gone_back = era < self.era || self.writes.range(read.clone()).any(is_lower);
        if !has_gone_back {
            self.writes.extend(writes);
        }
        has_gone_back
    }
}

impl<Store: DocumentStore> RecordStore for DocumentRecords<Store> {
    type Basis = DocumentBasis<Store::Lineage>;

    fn read(&mut self, workers: &Range<i64>) -> Result<(LeaseSnapshot, Self::Basis), StoreError> {
        let Listing { clock, lineage, documents } = self.store.list(workers)?;
        let (mut pool, mut numbers, mut writes) = (None, BTreeMap::new(), BTreeMap::new());
        for (key, document) in &documents {
            match *key {
                DocumentKey::Pool => pool = Some(parse::<PoolDocument<_>>(&document.json)?),
                DocumentKey::Number(worker) if workers.contains(&worker) => {
                    let number: NumberDocument = parse(&document.json)?;
                    numbers.insert(worker, number.record);
                    writes.insert(worker, number.writes);
                }
                DocumentKey::Number(_) => {}
            }
        }

        let mut known: BTreeSet<i64> = numbers.keys().copied().collect();
        let mut continuity = Continuity::Broken;
        if let Some(pool) = &pool {
            let has_gone_back = self.has_gone_back(pool.era, &writes, workers);
            let lacks_one = pool.numbers.range(workers.clone()).any(|n| !known.contains(n));
            if !has_gone_back && !lacks_one {
                continuity = self.store.detect_data_loss(&pool.lineage, &lineage)?;
            }
            if continuity != Continuity::Broken {
                known.extend(&pool.numbers);
            }
            if known != pool.numbers {
                continuity = continuity.max(Continuity::Outdated);
            }
        }
        // A new era is numbered by the store's clock. Counting up would not do, because a new
        // client of an emptied store cannot know which eras other clients have seen.
        let is_broken = continuity == Continuity::Broken;
        let era = if is_broken { clock.0.max(self.era.saturating_add(1)) } else { self.era };

        let record = PoolRecord::default();
        let next_pool = PoolDocument { version: VERSION, record, era, numbers: known, lineage };
        let snapshot = LeaseSnapshot {
            clock,
            clock_step_ms: Store::CLOCK_STEP_MS,
            granted_ttl_ms: None,
            pool: pool.map(|pool| pool.record),
            continuity,
            numbers,
        };
        Ok((snapshot, DocumentBasis { documents, writes, next_pool }))
    }

    fn compare_and_set(
        &mut self,
        basis: Self::Basis,
        change: &RecordChange,
    ) -> Result<bool, StoreError> {
        let (key, json) = match change.clone() {
            RecordChange::Pool(record) => (
                DocumentKey::Pool,
                serde_json::to_string(&PoolDocument { record, ..basis.next_pool }),
            ),
            RecordChange::Number(worker, mut record) => {
                // Keep only ASCII, as the store may be a PostgreSQL database of any encoding.
                record.label = record.label.replace(|c: char| !c.is_ascii(), "?");
                let writes = basis.writes.get(&worker).map_or(1, |writes| writes.saturating_add(1));
                let number = NumberDocument { version: VERSION, record, writes };
                (DocumentKey::Number(worker), serde_json::to_string(&number))
            }
        };
        self.store.put(key, basis.documents.get(&key), &json.expect("a document is plain data"))
    }
}

pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T, StoreError> {
    let value = serde_json::from_str::<serde_json::Value>(json).ok();
    let known = value.filter(|value| value["version"] == VERSION);
    known.and_then(|value| serde_json::from_value(value).ok()).ok_or_else(unknown_record)
}
