//! Reads and writes the nodes. A write succeeds only if its node still has the version that was read.

use std::collections::BTreeMap;
use std::ops::Range;

use engine::base::time::UnixMs;
use engine::lease::records::{Continuity, LeaseSnapshot, NumberRecord, RecordChange};
use zookeeper_client::{CreateMode, Error, Stat};

use super::lineage::detect_data_loss;
use super::record::{ZooKeeperLineage, decode_number, decode_pool, encode_number, encode_pool};
use super::session::ZooKeeperSession;

pub struct NodePaths {
    pub namespace: String,
    pub pool: String,
}

pub struct NodeVersions {
    pool: Stat,
    numbers: BTreeMap<i64, Stat>,
    lineage: ZooKeeperLineage,
}

/// Creates the pool's node if it is missing. Returns `None` if a node holds a record of unknown format.
pub async fn read(
    session: &ZooKeeperSession,
    paths: &NodePaths,
    workers: &Range<i64>,
) -> Result<Option<(LeaseSnapshot, NodeVersions)>, Error> {
    loop {
        match read_existing(session, paths, workers).await {
            Err(Error::NoNode) => {
                session.client.mkdir(&paths.pool, &session.options(CreateMode::Persistent)).await?
            }
            answer => return answer,
        }
    }
}

async fn read_existing(
    session: &ZooKeeperSession,
    paths: &NodePaths,
    workers: &Range<i64>,
) -> Result<Option<(LeaseSnapshot, NodeVersions)>, Error> {
    let client = &session.client;
    let names = client.list_children(&paths.pool).await?;
    let known = names.iter().filter_map(|name| name.parse().ok()).filter(|n| workers.contains(n));
    let known: Vec<_> = known.map(|worker| (worker, format!("{}/{worker}", paths.pool))).collect();
    // All reads are sent before the first is awaited, so together they take one round trip.
    let reads: Vec<_> =
        known.iter().map(|(worker, path)| (*worker, client.get_data(path))).collect();
    let (mut numbers, mut versions) = (BTreeMap::new(), BTreeMap::new());
    for (worker, read) in reads {
        let (data, stat) = read.await?;
        let Some(number) = decode_number(&data, stat.num_children > 0) else { return Ok(None) };
        numbers.insert(worker, number);
        versions.insert(worker, stat);
    }

    // Read the pool's node last, so that `deleted` counts any child deleted during the reads above.
    let (data, pool) = client.get_data(&paths.pool).await?;
    let noted = decode_pool(&data);
    if noted.is_none() && !data.is_empty() {
        return Ok(None);
    }
    let Stat { mtime, mzxid: zxid, .. } = client.set_data(&paths.namespace, &[], None).await?;
    // Creating and deleting a child each add one to `cversion`.
    let deleted = (pool.cversion - pool.num_children) / 2;
    let lineage = ZooKeeperLineage { session: client.session_id().0, zxid, deleted };
    let snapshot = LeaseSnapshot {
        clock: UnixMs(mtime),
        clock_step_ms: 1,
        granted_ttl_ms: Some(session.ttl_ms()),
        pool: noted.map(|(record, _)| record),
        continuity: match &noted {
            Some((_, noted)) => detect_data_loss(session, noted, &lineage).await?,
            None => Continuity::Broken,
        },
        numbers,
    };
    Ok(Some((snapshot, NodeVersions { pool, numbers: versions, lineage })))
}

pub async fn write(
    session: &mut ZooKeeperSession,
    paths: &NodePaths,
    old: NodeVersions,
    change: &RecordChange,
) -> Result<bool, Error> {
    let written = match change {
        RecordChange::Pool(pool) => {
            let data = encode_pool(pool, &old.lineage);
            let written = session.client.set_data(&paths.pool, &data, Some(old.pool.version)).await;
            session.is_new &= written.is_err();
            written.map(drop)
        }
        RecordChange::Number(worker, number) => {
            let path = format!("{}/{worker}", paths.pool);
            write_number(session, &path, old.numbers.get(worker), number).await
        }
    };
    match written {
        Ok(()) => Ok(true),
        // Another server has written, or a session has expired, since the nodes were read.
        Err(Error::BadVersion | Error::NodeExists | Error::NoNode) => Ok(false),
        Err(error) => Err(error),
    }
}

async fn write_number(
    session: &ZooKeeperSession,
    path: &str,
    old: Option<&Stat>,
    number: &NumberRecord,
) -> Result<(), Error> {
    let (data, holder) = (encode_number(number), format!("{path}/holder"));
    let mut writes = session.client.new_multi_writer();
    match old {
        Some(old) => writes.add_set_data(path, &data, Some(old.version))?,
        None => writes.add_create(path, &data, &session.options(CreateMode::Persistent))?,
    }
    // Even a renewal replaces the node `holder`, which may belong to an earlier session of ours and
    // would vanish when that session expires.
    if old.is_some_and(|old| old.num_children > 0) {
        writes.add_delete(&holder, None)?;
    }
    if number.expires != UnixMs(0) {
        writes.add_create(&holder, &[], &session.options(CreateMode::Ephemeral))?;
    }
    writes.commit().await?;
    Ok(())
}
