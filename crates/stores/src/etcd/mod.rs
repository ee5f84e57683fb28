//! Leases in etcd 3.4 and later.
//!
//! ```text
//! PREFIX/NAMESPACE/DATACENTER/pool         the pool's document
//! PREFIX/NAMESPACE/DATACENTER/0000000003   the document of worker ID 3
//! ```
//!
//! etcd's JSON gateway takes keys and values in base64, gives 64-bit numbers as strings, and leaves
//! out every field that is zero, false or empty.

mod gateway;

use std::ops::Range;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use engine::lease::protocol::{Applicant, StoreError};
use engine::lease::records::Continuity;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::gateway::EtcdGateway;
use crate::documents::{Document, DocumentKey, DocumentStore, Listing};
use crate::format::{escaped, unknown_record};
use crate::http::DATE_STEP_MS;
use crate::url::EtcdUrl;

pub struct EtcdStore {
    gateway: EtcdGateway,
    /// The prefix of all the pool's keys, with its final slash.
    folder: String,
    /// False once etcd has refused us its status, which some releases show only to the user root.
    shows_status: bool,
}

#[derive(Serialize, Deserialize)]
pub struct EtcdLineage {
    cluster: String,
    term: u64,
    index: Option<u64>,
}

impl EtcdStore {
    pub fn new(url: EtcdUrl, applicant: &Applicant, timeout: Duration) -> Self {
        let Applicant { namespace, datacenter, .. } = applicant;
        let folder = format!("{}/{}/{datacenter}/", url.prefix, escaped(namespace));
        Self { gateway: EtcdGateway::new(url, timeout), folder, shows_status: true }
    }

    fn encoded(&self, key: DocumentKey) -> String {
        BASE64_STANDARD.encode(match key {
            DocumentKey::Pool => format!("{}pool", self.folder),
            // Leading zeros make the keys sort as the worker IDs do, so that `list` can ask for a range.
            DocumentKey::Number(worker) => format!("{}{worker:010}", self.folder),
        })
    }

    fn document_of(&self, pair: &Value) -> Option<(DocumentKey, Document)> {
        let text = |field: &str| {
            String::from_utf8(BASE64_STANDARD.decode(pair[field].as_str()?).ok()?).ok()
        };
        let key = match text("key")?.strip_prefix(&self.folder)? {
            "pool" => DocumentKey::Pool,
            number => DocumentKey::Number(number.parse().ok()?),
        };
        Some((key, Document { json: text("value")?, version: String::new() }))
    }

    fn raft_index(&mut self) -> Result<Option<u64>, StoreError> {
        if !self.shows_status {
            return Ok(None);
        }
        let status = self.gateway.call_if_permitted("/v3/maintenance/status")?;
        self.shows_status = status.is_some();
        Ok(status.and_then(|status| number(&status.body["raftIndex"])))
    }

    /// Returns false when in doubt. Learners do not count, as etcd commits a write without them.
    fn has_several_voters(&mut self) -> Result<bool, StoreError> {
        if let Some(list) = self.gateway.call_if_permitted("/v3/cluster/member/list")? {
            let members = items(&list.body["members"]).iter();
            return Ok(members.filter(|member| member["isLearner"] != true).count() > 1);
        }
        // etcd hides its list of members, so count the members that answer a read of our own key.
        // Learners refuse that read, so only voters are counted.
        let read = json!({ "key": self.encoded(DocumentKey::Pool) });
        self.gateway.reaches_two_members("/v3/kv/range", &read)
    }
}

impl DocumentStore for EtcdStore {
    type Lineage = EtcdLineage;
    const CLOCK_STEP_MS: i64 = DATE_STEP_MS;

    fn list(&mut self, workers: &Range<i64>) -> Result<Listing<EtcdLineage>, StoreError> {
        let [first, end] =
            [workers.start, workers.end].map(|n| self.encoded(DocumentKey::Number(n)));
        // etcd returns a whole range when the request sets no `limit`, so there are no pages to follow.
        let ranges = json!({ "success": [
            { "request_range": { "key": self.encoded(DocumentKey::Pool) } },
            { "request_range": { "key": first, "range_end": end } },
        ]});
        let reply = self.gateway.call("/v3/kv/txn", &ranges)?;
        let (header, ranges) = (&reply.body["header"], items(&reply.body["responses"]));
        let (Some(term), 2) = (number(&header["raft_term"]), ranges.len()) else {
            return Err(StoreError::Unusable("the server does not speak etcd".into()));
        };
        let pairs = ranges.iter().flat_map(|range| items(&range["response_range"]["kvs"]));
        let documents = pairs.map(|pair| self.document_of(pair)).collect::<Option<_>>();
        let cluster = header["cluster_id"].as_str().unwrap_or_default().into();
        Ok(Listing {
            clock: reply.clock()?,
            documents: documents.ok_or_else(unknown_record)?,
            lineage: EtcdLineage { cluster, term, index: self.raft_index()? },
        })
    }

    fn put(
        &mut self,
        key: DocumentKey,
        old: Option<&Document>,
        json: &str,
    ) -> Result<bool, StoreError> {
        let key = self.encoded(key);
        // Compare contents and not revisions, because a restored etcd gives out old revisions again.
        let is_unchanged = match old.map(|old| BASE64_STANDARD.encode(&old.json)) {
            Some(old) => json!({ "key": key, "target": "VALUE", "value": old }),
            None => json!({ "key": key, "target": "CREATE", "create_revision": "0" }),
        };
        let put = json!({ "request_put": { "key": key, "value": BASE64_STANDARD.encode(json) } });
        let transaction = json!({ "compare": [is_unchanged], "success": [put] });
        Ok(self.gateway.call("/v3/kv/txn", &transaction)?.body["succeeded"] == true)
    }

    /// A restore from a snapshot starts a new Raft log, so the term and the index fall. A higher term
    /// among several voters is an election, which loses nothing and must not delay the lease of a newly
    /// promoted primary. A higher term on a lone member is a restart, perhaps from old files.
    fn detect_data_loss(
        &mut self,
        noted: &EtcdLineage,
        present: &EtcdLineage,
    ) -> Result<Continuity, StoreError> {
        let is_restored = present.cluster != noted.cluster
            || present.term < noted.term
            || present.index.zip(noted.index).is_some_and(|(present, noted)| present < noted);
        Ok(if is_restored {
            Continuity::Broken
        } else if present.term == noted.term {
            Continuity::Unbroken
        } else if self.has_several_voters()? {
            Continuity::Outdated
        } else {
            Continuity::Broken
        })
    }
}

fn number(value: &Value) -> Option<u64> {
    value.as_str()?.parse().ok()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
