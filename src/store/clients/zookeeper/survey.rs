//! Finding out for how long ZooKeeper can show that it has lost nothing.
//!
//! Started from an old snapshot, ZooKeeper keeps the pool yet forgets a live holder. That cannot be
//! told from a harmless restart, so every restart and every election counts as a loss.

use zookeeper_client::{Error, Stat};

use super::record::Pool;
use super::session::Session;
use super::{Failure, Paths};
use crate::engine::base::time::UnixMs;
use crate::engine::lease::protocol::{Applicant, StoreState};

/// In TTLs. So one mistyped setting does not lengthen every later wait.
const FORGET_TTL_AFTER: i64 = 3;
/// Sessions that open together reach the record in any order.
const SESSIONS_IN_FLIGHT: i64 = 4096;

/// The pool's record, unless its node is new.
pub async fn read(session: &Session, paths: &Paths) -> Result<(Option<Pool>, Stat), Failure> {
    let (data, stat) = session.client.get_data(&paths.pool).await?;
    Ok(((!data.is_empty()).then(|| Pool::decode(&data)).transpose()?, stat))
}

pub async fn survey(
    session: &mut Session,
    paths: &Paths,
    applicant: &Applicant,
) -> Result<StoreState, Failure> {
    let (stored, stat) = read(session, paths).await?;
    // After the read, so that the record holds no later time or transaction than these.
    let Stat { mtime, mzxid: zxid, .. } =
        session.client.set_data(&paths.namespace, &[], None).await?;
    let now = UnixMs(mtime);
    // Creating and deleting a child each add one to `cversion`.
    let deleted = (stat.cversion - stat.num_children) / 2;

    let mut pool = stored.unwrap_or_default();
    let lost = stored.is_none()
        || pool.deleted != deleted
        || pool.since > now
        || epoch(pool.zxid) != epoch(zxid)
        || (session.is_new && restarted_alone(session, &pool, zxid).await?);
    if lost {
        pool = Pool { since: now, longest_ttl_at: now, deleted, ..pool };
    }
    if lost || session.is_new {
        pool = Pool { session: session.client.session_id().0, zxid, ..pool };
    }
    note_ttl(&mut pool, applicant.ttl_ms.max(session.ttl_ms()), now);

    if stored != Some(pool) {
        session.client.set_data(&paths.pool, &pool.encode(), Some(stat.version)).await?;
    }
    session.is_new = false;
    Ok(StoreState {
        clock: now,
        intact_ms: now - pool.since,
        ttl_ms: session.ttl_ms(),
        longest_ttl_ms: pool.longest_ttl_ms,
    })
}

fn note_ttl(pool: &mut Pool, ttl_ms: i64, now: UnixMs) {
    let (longest_ms, age_ms) = (pool.longest_ttl_ms, now - pool.longest_ttl_at);
    // Once per TTL is enough, and spares the fleet from all writing this node at each renewal.
    let confirmed = ttl_ms == longest_ms && age_ms > longest_ms;
    if ttl_ms > longest_ms || confirmed || age_ms > FORGET_TTL_AFTER.saturating_mul(longest_ms) {
        (pool.longest_ttl_ms, pool.longest_ttl_at) = (ttl_ms, now);
    }
}

/// Each election in an ensemble starts a new epoch. A server on its own never does.
fn epoch(zxid: i64) -> i64 {
    zxid >> 32
}

/// A server numbers its sessions upward from its uptime clock, in ms, times 65,536, as read at
/// its start. Each session takes a transaction, so within one run the IDs cannot outpace those.
async fn restarted_alone(session: &Session, pool: &Pool, zxid: i64) -> Result<bool, Error> {
    let sessions = session.client.session_id().0.abs_diff(pool.session);
    let transactions = zxid.saturating_sub(pool.zxid).saturating_add(SESSIONS_IN_FLIGHT);
    if sessions <= transactions.max(0).unsigned_abs() {
        return Ok(false);
    }
    // The members of an ensemble each have numbers of their own.
    let (members, _) = session.client.get_config().await?;
    Ok(members.is_empty())
}
