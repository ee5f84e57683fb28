//! Tells whether ZooKeeper may have lost writes.
//!
//! After a start from an old snapshot, ZooKeeper still has the pool's node but may have forgotten a live
//! lease. This looks like a harmless restart, so every restart and every election counts as a loss.

use engine::lease::records::Continuity;
use zookeeper_client::Error;

use super::record::ZooKeeperLineage;
use super::session::ZooKeeperSession;

/// Slack for sessions that open at the same time, which may write to the pool's node in any order.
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

/// The upper half of a transaction ID. It rises with each election, and never on a standalone server.
fn epoch(zxid: i64) -> i64 {
    zxid >> 32
}

/// Detects the restart of a standalone server. Session IDs count up from the machine's uptime in
/// milliseconds at the server's start, times 65,536, and opening a session takes a transaction. So
/// if two session IDs differ by more than the transactions between them, the server has restarted.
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
    // The gap proves a restart only on a standalone server, which is the one with an empty configuration. In
    // an ensemble, each member numbers its own sessions.
    let (members, _) = session.client.get_config().await?;
    Ok(members.is_empty())
}
