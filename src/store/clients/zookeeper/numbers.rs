//! Taking, renewing and releasing worker numbers. Each write names the version that it read.

use std::collections::BTreeMap;
use std::ops::Range;

use zookeeper_client::{CreateMode, Error, Stat};

use super::Failure;
use super::record::Number;
use super::session::Session;
use crate::engine::base::time::UnixMs;
use crate::engine::lease::protocol::{Applicant, Grant};

struct Node {
    number: Number,
    stat: Stat,
}

impl Node {
    fn decode((data, stat): (Vec<u8>, Stat)) -> Result<Self, Failure> {
        Ok(Self { number: Number::decode(&data)?, stat })
    }

    fn is_held(&self) -> bool {
        self.stat.num_children > 0
    }

    fn is_held_by(&self, applicant: &Applicant) -> bool {
        self.is_held() && self.number.owner == applicant.token
    }
}

/// The grant, or the label of the lowest number's holder when all are held.
pub async fn hold(
    session: &Session,
    pool: &str,
    applicant: &Applicant,
    workers: &Range<i64>,
    ceiling: UnixMs,
) -> Result<Result<Grant, String>, Failure> {
    let mut nodes = read_all(session, pool, workers).await?;
    let own = nodes.iter().find(|(_, node)| node.is_held_by(applicant)).map(|(&worker, _)| worker);
    let free = || workers.clone().find(|worker| !nodes.get(worker).is_some_and(Node::is_held));
    let Some(worker) = own.or_else(free) else {
        return Ok(Err(nodes.pop_first().map(|(_, node)| node.number.label).unwrap_or_default()));
    };

    let node = nodes.remove(&worker);
    let last = node.as_ref().map(|node| node.number.clone()).unwrap_or_default();
    let number = Number {
        owner: applicant.token.clone(),
        label: applicant.label.clone(),
        floor: if last.owner == applicant.token { last.floor } else { last.ceiling },
        ceiling: ceiling.max(last.ceiling),
    };

    let (path, holder) = paths_of(pool, worker);
    let mut writes = session.client.new_multi_writer();
    match node {
        Some(node) => writes.add_set_data(&path, &number.encode(), Some(node.stat.version))?,
        None => {
            writes.add_create(&path, &number.encode(), &session.options(CreateMode::Persistent))?
        }
    }
    if own.is_some() {
        // The node may belong to an earlier session of ours, and would go when that expires.
        writes.add_delete(&holder, None)?;
    }
    writes.add_create(&holder, &[], &session.options(CreateMode::Ephemeral))?;
    writes.commit().await.map_err(Error::from)?;
    Ok(Ok(Grant { worker, floor: number.floor }))
}

pub async fn release(
    session: &Session,
    pool: &str,
    applicant: &Applicant,
    worker: i64,
    ceiling: UnixMs,
) -> Result<(), Failure> {
    let node = read_all(session, pool, &(worker..worker + 1)).await?.remove(&worker);
    let Some(Node { number, stat }) = node.filter(|node| node.is_held_by(applicant)) else {
        return Ok(());
    };
    let number = Number { ceiling: ceiling.max(number.floor), ..number };
    let (path, holder) = paths_of(pool, worker);
    let mut writes = session.client.new_multi_writer();
    writes.add_set_data(&path, &number.encode(), Some(stat.version))?;
    writes.add_delete(&holder, None)?;
    writes.commit().await.map_err(Error::from)?;
    Ok(())
}

/// Those of `workers` that have ever been held.
async fn read_all(
    session: &Session,
    pool: &str,
    workers: &Range<i64>,
) -> Result<BTreeMap<i64, Node>, Failure> {
    let names = session.client.list_children(pool).await?;
    let known = names.iter().filter_map(|name| name.parse().ok()).filter(|n| workers.contains(n));
    // All are sent before the first is awaited, so together they take one round trip.
    let paths: Vec<_> = known.map(|worker| (worker, paths_of(pool, worker).0)).collect();
    let reads: Vec<_> =
        paths.iter().map(|(worker, path)| (*worker, session.client.get_data(path))).collect();
    let mut nodes = BTreeMap::new();
    for (worker, read) in reads {
        nodes.insert(worker, Node::decode(read.await?)?);
    }
    Ok(nodes)
}

/// Of a number's record, and of its holder.
fn paths_of(pool: &str, worker: i64) -> (String, String) {
    (format!("{pool}/{worker}"), format!("{pool}/{worker}/holder"))
}
