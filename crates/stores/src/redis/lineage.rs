//! Tells from the output of `INFO` whether Redis may have lost writes.

use engine::lease::protocol::StoreError;
use engine::lease::records::Continuity;

pub struct RedisLineage {
    /// Redis's run ID, which changes at each start.
    process: String,
    /// Changes at a promotion, but also at three harmless events: a backup, the first replica
    /// attaching, and the expiry of an idle backlog.
    replication_id: String,
    /// After a promotion, the former primary's replication ID. The harmless events set it to zeros.
    former_id: String,
    /// How many bytes the process has received as a replica. Empty before Redis 7.
    pub received: String,
}

impl RedisLineage {
    pub fn of(info: &str) -> Result<Self, StoreError> {
        let field = |name: &str| {
            let value = info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
            value.unwrap_or_default().trim().to_owned()
        };
        let process = field("run_id");
        if process.is_empty() {
            let why = "INFO shows no run_id, so a loss of data could go unnoticed";
            return Err(StoreError::Unusable(why.into()));
        }
        let (replication_id, former_id) = (field("master_replid"), field("master_replid2"));
        let received = field("total_net_repl_input_bytes");
        Ok(Self { process, replication_id, former_id, received })
    }

    /// The stored field `run`. Keep its form, or servers on release 1.0.0 will see a loss of data.
    pub fn run(&self) -> String {
        format!("{} {}", self.process, self.replication_id)
    }

    /// Redis may have lost writes if it has restarted, or has been a replica since the note was written.
    pub fn detect_data_loss(&self, noted_run: &str, noted_received: &str) -> Continuity {
        let has_received =
            noted_received.parse().unwrap_or(0) != self.received.parse().unwrap_or(0_u64);
        if noted_run == self.run() {
            return if has_received { Continuity::Outdated } else { Continuity::Unbroken };
        }
        let (process, replication_id) = noted_run.split_once(' ').unwrap_or_default();
        let is_cleared = !self.former_id.is_empty() && self.former_id.bytes().all(|c| c == b'0');
        let has_followed = has_received || !(is_cleared || self.former_id == replication_id);
        if process != self.process || has_followed {
            Continuity::Broken
        } else {
            Continuity::Outdated
        }
    }
}
