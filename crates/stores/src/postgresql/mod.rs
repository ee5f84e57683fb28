//! Leases in another PostgreSQL: one row for each document in the table `snowflake_id_leases`.
//!
//! The table is found on the role's search path, and created there if it is missing.

mod connection;
mod passfile;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use engine::base::time::UnixMs;
use engine::lease::protocol::{Applicant, StoreError};
use engine::lease::records::Continuity;
use postgres_protocol::escape::escape_literal;
use tokio_postgres::SimpleQueryMessage;

use self::connection::PostgresConnection;
use crate::documents::{Document, DocumentKey, DocumentStore, Listing};
use crate::format::{escaped, unknown_record};
use crate::url::PostgresUrl;

/// The value of the column `worker` in the row that holds the pool's document.
const POOL: i64 = -1;
const UNDEFINED_TABLE: &str = "42P01";

/// The lock keeps servers that start together from racing to create the table. The check covers all
/// schemas, because a second table in another schema would give out the same worker IDs again.
const CREATE_TABLE: &str = "
    SELECT pg_advisory_xact_lock(hashtext('snowflake_id_leases'));
    DO $$ BEGIN
        IF NOT EXISTS (
            SELECT FROM pg_class WHERE relname = 'snowflake_id_leases' AND relpersistence <> 't'
        ) THEN
            CREATE TABLE snowflake_id_leases (
                namespace text, datacenter integer, worker integer, record jsonb NOT NULL,
                PRIMARY KEY (namespace, datacenter, worker));
        END IF;
    END $$";

/// The lineage is the postmaster's start time, which changes with every failover, restart and
/// restore of files, and the OIDs of the database and the table, which change when a dump is
/// restored. Any role may read these, and the timeline would add nothing.
const CLOCK_AND_LINEAGE: &str = "
    SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint AS clock,
        concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), oid,
            'snowflake_id_leases'::regclass::oid) AS lineage,
        pg_is_in_recovery() AS is_standby
    FROM pg_database WHERE datname = current_database()";

pub struct PostgresStore {
    connection: PostgresConnection,
    /// Already quoted as an SQL literal.
    namespace: String,
    datacenter: i64,
}

impl PostgresStore {
    pub fn new(url: PostgresUrl, applicant: &Applicant, timeout: Duration) -> Self {
        Self {
            connection: PostgresConnection::new(url, timeout),
            namespace: escape_literal(&escaped(&applicant.namespace)),
            datacenter: applicant.datacenter,
        }
    }

    fn select(&mut self, workers: &Range<i64>) -> Result<Vec<SimpleQueryMessage>, StoreError> {
        let (Self { namespace, datacenter, .. }, Range { start, end }) = (&*self, workers);
        let statements = format!(
            "SELECT worker, record FROM snowflake_id_leases \
             WHERE namespace = {namespace} AND datacenter = {datacenter} \
             AND (worker = {POOL} OR worker >= {start} AND worker < {end}); {CLOCK_AND_LINEAGE}"
        );
        match self.connection.run(&statements) {
            Err(failure) if failure.sql_state == UNDEFINED_TABLE => {
                self.connection.run(CREATE_TABLE)?
            }
            messages => return Ok(messages?),
        };
        self.connection.run(&statements).map_err(|failure| match failure.sql_state.as_str() {
            UNDEFINED_TABLE => StoreError::Denied(
                "table snowflake_id_leases is in a schema outside the role's search_path".into(),
            ),
            _ => failure.error,
        })
    }
}

impl DocumentStore for PostgresStore {
    type Lineage = String;
    const CLOCK_STEP_MS: i64 = 1;

    fn list(&mut self, workers: &Range<i64>) -> Result<Listing<String>, StoreError> {
        let messages = self.select(workers)?;
        let mut rows: Vec<Vec<_>> = Vec::new();
        for message in &messages {
            if let SimpleQueryMessage::Row(row) = message {
                rows.push((0..row.len()).map(|column| row.get(column).unwrap_or("")).collect());
            }
        }
        // Refuse a standby, whose rows may be old. A pooler may have moved the connection to one.
        let Some(&[clock, lineage, "f"]) = rows.pop().as_deref() else {
            return Err(StoreError::Unusable("the server is a standby".into()));
        };
        let mut documents = BTreeMap::new();
        for row in rows {
            let key = match row[0].parse().map_err(|_| unknown_record())? {
                POOL => DocumentKey::Pool,
                worker => DocumentKey::Number(worker),
            };
            documents.insert(key, Document { json: row[1].into(), version: String::new() });
        }
        let clock = UnixMs(clock.parse().map_err(|_| unknown_record())?);
        Ok(Listing { clock, lineage: lineage.into(), documents })
    }

    fn put(
        &mut self,
        key: DocumentKey,
        old: Option<&Document>,
        json: &str,
    ) -> Result<bool, StoreError> {
        let (Self { namespace, datacenter, .. }, record) = (&*self, escape_literal(json));
        let worker = if let DocumentKey::Number(worker) = key { worker } else { POOL };
        let statement = match old.map(|old| escape_literal(&old.json)) {
            Some(old) => format!(
                "UPDATE snowflake_id_leases SET record = {record} WHERE namespace = {namespace} \
                 AND datacenter = {datacenter} AND worker = {worker} AND record = {old} RETURNING 1"
            ),
            None => format!(
                "INSERT INTO snowflake_id_leases (namespace, datacenter, worker, record) \
                 VALUES ({namespace}, {datacenter}, {worker}, {record}) \
                 ON CONFLICT (namespace, datacenter, worker) DO NOTHING RETURNING 1"
            ),
        };
        let messages = self.connection.run(&statement)?;
        Ok(messages.iter().any(|message| matches!(message, SimpleQueryMessage::Row(_))))
    }

    fn detect_data_loss(
        &mut self,
        noted: &String,
        present: &String,
    ) -> Result<Continuity, StoreError> {
        Ok(if noted == present { Continuity::Unbroken } else { Continuity::Broken })
    }
}
