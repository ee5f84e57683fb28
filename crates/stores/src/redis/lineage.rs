//! Telling from `INFO` whether Redis may have lost writes.

use engine::lease::protocol::StoreError;
use engine::lease::records::Continuity;

pub struct RedisLineage {
    /// It changes at each start.
    process: String,
    /// It changes at a promotion, but also at a backup, when a first replica attaches, and when an
    /// idle backlog expires.
    replication_id: String,
    /// After a promotion this is the former primary's ID. The three harmless changes clear it.
    former_id: String,
    /// How many bytes the process has received as a replica. Redis tells from version 7 on.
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
        Ok(Self {
            process,
            replication_id,
            former_id,
            received: field("total_net_repl_input_bytes"),
        })
    }

    /// Release 1.0.0 takes any other text in the field `run` for a loss of data.
    pub fn run(&self) -> String {
        format!("{} {}", self.process, self.replication_id)
    }

    /// One process loses writes only by serving as a replica in between.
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
