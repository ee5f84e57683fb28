//! Telling whether ZooKeeper may have lost writes.
//!
//! Started from an old snapshot, ZooKeeper keeps the pool yet forgets a live holder. That cannot be
//! told from a harmless restart, so every restart and every election counts as a loss.

use engine::lease::records::Continuity;
use zookeeper_client::Error;

use super::record::ZooKeeperLineage;
use super::session::ZooKeeperSession;

/// Sessions that open together reach the pool's node in any order, so their IDs may be this far apart.
const SESSIONS_IN_FLIGHT: i64 = 4096;

pub async fn detect_data_loss(
    session: &ZooKeeperSession,
    noted: &ZooKeeperLineage,
    present: &ZooKeeperLineage,
) -> Result<Continuity, Error> {
    let is_lost = noted.deleted != present.deleted
        || epoch(noted.zxid) != epoch(present.zxid)
        || (session.is_new && has_restarted_alone(session, noted, present).await?);
    Ok(match (is_lost, session.is_new) {
        (true, _) => Continuity::Broken,
        (false, true) => Continuity::Outdated,
        (false, false) => Continuity::Unbroken,
    })
}

/// Each election in an ensemble starts a new epoch. A server on its own never does.
fn epoch(zxid: i64) -> i64 {
    zxid >> 32
}

/// At its start a server multiplies its machine's uptime in milliseconds by 65,536, and numbers its
/// sessions upward from there. Each session takes a transaction. So session IDs that are further
/// apart than the transactions between them come from two runs of the server.
async fn has_restarted_alone(
    session: &ZooKeeperSession,
    noted: &ZooKeeperLineage,
    present: &ZooKeeperLineage,
) -> Result<bool, Error> {
    let sessions = present.session.abs_diff(noted.session);
    let transactions = present.zxid.saturating_sub(noted.zxid).saturating_add(SESSIONS_IN_FLIGHT);
    if sessions <= transactions.max(0).unsigned_abs() {
        return Ok(false);
    }
    // The members of an ensemble each have numbers of their own.
    let (members, _) = session.client.get_config().await?;
    Ok(members.is_empty())
}
