//! Leases in Kubernetes. Each document is kept in an annotation of a `Lease` object of its own.
//!
//! The object for worker ID 3 of the lease namespace `default` and datacenter 0 is named
//! `snowflake-id.default.0.3`. Use only the verbs that `packaging/kubernetes-rbac.yaml` grants.

use std::collections::BTreeMap;
use std::env;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use engine::base::time::UnixMs;
use engine::lease::protocol::{Applicant, StoreError};
use engine::lease::records::Continuity;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use siphasher::sip::SipHasher13;
use ureq::http::Method;

use crate::documents::{self, Document, DocumentKey, DocumentStore, Listing, NumberDocument};
use crate::files;
use crate::format::unknown_record;
use crate::http::{DATE_STEP_MS, HttpCall, HttpClient, HttpReply};
use crate::url::{Address, KubernetesUrl, is_dns_label};

const POOL_LABEL: &str = "snowflake-id/pool";
const WORKER_LABEL: &str = "snowflake-id/worker";
const RECORD_ANNOTATION: &str = "snowflake-id/record";
const PAGE_SIZE: usize = 250;
/// A label's value has at most 63 characters, of which the datacenter and a dot take 11.
const MAX_PLAIN_NAMESPACE: usize = 52;

pub struct KubernetesStore {
    http: HttpClient,
    address: Address,
    token_file: Option<PathBuf>,
    /// The API path of the `Lease` objects in the URL's Kubernetes namespace.
    leases: String,
    pool: String,
}

impl KubernetesStore {
    pub fn new(url: KubernetesUrl, applicant: &Applicant, timeout: Duration) -> Self {
        let Applicant { namespace, datacenter, .. } = applicant;
        let pool = if is_dns_label(namespace) && namespace.len() <= MAX_PLAIN_NAMESPACE {
            format!("{namespace}.{datacenter}")
        } else {
            // A hashed name has two dots and a plain name has one, so the two kinds never collide.
            format!("hash.{:016x}.{datacenter}", SipHasher13::new().hash(namespace.as_bytes()))
        };
        Self {
            http: HttpClient::new("Kubernetes", Some(url.tls), timeout),
            address: url.address.unwrap_or_else(own_api_server),
            token_file: url.token_file,
            leases: format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", url.namespace),
            pool,
        }
    }

    fn call(
        &mut self,
        method: Method,
        suffix: &str,
        body: Option<&Value>,
    ) -> Result<HttpReply, StoreError> {
        // The kubelet replaces the token before it expires, so it is read for each call.
        let token = self.token_file.as_ref().map(|file| files::text("token", file)).transpose()?;
        let bearer = token.map(|token| format!("Bearer {}", token.trim()));
        let path = format!("{}{suffix}", self.leases);
        let call = HttpCall { method, path: &path, authorization: bearer.as_deref(), body };
        let reply = self.http.call(&self.address, &call);
        if !reply.as_ref().is_ok_and(|reply| reply.status < 500) {
            self.http.pass_over(&self.address);
        }
        reply
    }

    fn query(&self, workers: &Range<i64>) -> String {
        let mut selector = format!("{POOL_LABEL}={}", self.pool);
        if workers.end - workers.start == 1 {
            selector += &format!(",{WORKER_LABEL} in (pool,{})", workers.start);
        }
        let selector = utf8_percent_encode(&selector, NON_ALPHANUMERIC);
        format!("?limit={PAGE_SIZE}&labelSelector={selector}")
    }
}

impl DocumentStore for KubernetesStore {
    /// The UID of the pool's object. A backup tool that restores objects gives them new ones.
    type Lineage = Option<String>;
    const CLOCK_STEP_MS: i64 = DATE_STEP_MS;

    fn list(&mut self, workers: &Range<i64>) -> Result<Listing<Self::Lineage>, StoreError> {
        let (mut documents, mut lineage, mut next_page) = (BTreeMap::new(), None, String::new());
        loop {
            let reply = self.call(Method::GET, &(self.query(workers) + &next_page), None)?;
            if reply.status != 200 || reply.body["kind"] != "LeaseList" {
                return Err(explain(&reply));
            }
            for object in reply.body["items"].as_array().into_iter().flatten() {
                let (key, document) =
                    document_of(&object["metadata"]).ok_or_else(unknown_record)?;
                if key == DocumentKey::Pool {
                    lineage = object["metadata"]["uid"].as_str().map(str::to_owned);
                }
                documents.insert(key, document);
            }
            // Only a missing `continue` token ends the list, as even an empty page may have a successor.
            match reply.body["metadata"]["continue"].as_str().unwrap_or_default() {
                "" => return Ok(Listing { clock: reply.clock()?, lineage, documents }),
                token => {
                    next_page =
                        format!("&continue={}", utf8_percent_encode(token, NON_ALPHANUMERIC));
                }
            }
        }
    }

    fn put(
        &mut self,
        key: DocumentKey,
        old: Option<&Document>,
        json: &str,
    ) -> Result<bool, StoreError> {
        let (worker, holder) = match key {
            DocumentKey::Pool => ("pool".into(), None),
            DocumentKey::Number(worker) => {
                let record = documents::parse::<NumberDocument>(json)?.record;
                (worker.to_string(), (record.expires != UnixMs(0)).then_some(record.label))
            }
        };
        let name = format!("snowflake-id.{}.{worker}", self.pool);
        let mut object = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {
                "name": name,
                "labels": { POOL_LABEL: self.pool, WORKER_LABEL: worker },
                "annotations": { RECORD_ANNOTATION: json },
            },
            // We never read `spec`. It is there so that `kubectl get leases` shows the holder.
            "spec": { "holderIdentity": holder },
        });
        let reply = match old.and_then(|old| old.version.split_once(' ')) {
            None => self.call(Method::POST, "", Some(&object))?,
            Some((uid, version)) => {
                // Send the UID too. Without it, the update would recreate an object that has been deleted.
                object["metadata"]["uid"] = uid.into();
                object["metadata"]["resourceVersion"] = version.into();
                self.call(Method::PUT, &format!("/{name}"), Some(&object))?
            }
        };
        match reply.status {
            200 | 201 => Ok(true),
            409 => Ok(false),
            _ => Err(explain(&reply)),
        }
    }

    /// A restore of Kubernetes' own etcd keeps the UIDs, so only the checks in [`documents`] notice it.
    fn detect_data_loss(
        &mut self,
        noted: &Self::Lineage,
        present: &Self::Lineage,
    ) -> Result<Continuity, StoreError> {
        Ok(match noted {
            // The first write could not note a UID, because that write created the pool's object.
            None => Continuity::Outdated,
            _ if noted == present => Continuity::Unbroken,
            _ => Continuity::Broken,
        })
    }
}

/// Patroni removes the `KUBERNETES_*` variables before it starts PostgreSQL, hence the defaults.
fn own_api_server() -> Address {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    Address {
        host: variable("KUBERNETES_SERVICE_HOST")
            .unwrap_or_else(|| "kubernetes.default.svc".into()),
        port: variable("KUBERNETES_SERVICE_PORT").and_then(|port| port.parse().ok()).unwrap_or(443),
    }
}

fn document_of(metadata: &Value) -> Option<(DocumentKey, Document)> {
    let key = match metadata["labels"][WORKER_LABEL].as_str()? {
        "pool" => DocumentKey::Pool,
        number => DocumentKey::Number(number.parse().ok()?),
    };
    let version =
        format!("{} {}", metadata["uid"].as_str()?, metadata["resourceVersion"].as_str()?);
    let json = metadata["annotations"][RECORD_ANNOTATION].as_str()?.into();
    Some((key, Document { json, version }))
}

fn explain(reply: &HttpReply) -> StoreError {
    match reply.status {
        200 => StoreError::Unusable("the server does not speak Kubernetes".into()),
        401 => StoreError::Denied("Kubernetes refused the token or the certificate".into()),
        403 => StoreError::Denied(reply.words()),
        // 410 says that the pages of a list took too long to fetch.
        410 | 429 | 500.. => StoreError::Unreachable(reply.words()),
        _ => StoreError::Unusable(reply.words()),
    }
}
