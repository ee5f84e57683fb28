//! How a server with a fixed worker ID notices that it may be a copy. It notes its worker ID, host and
//! directory in its data directory. A copy inherits the note, and finds its own worker ID at another
//! location.

use serde::{Deserialize, Serialize};

use crate::base::diagnostic::{Diagnostic, SqlState};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OriginNote {
    pub datacenter: i64,
    pub worker: i64,
    pub host: String,
    pub directory: String,
    /// The inode of a file that PostgreSQL never replaces. It reveals a copy that has the same host and path.
    pub inode: u64,
    /// In a container: the kernel's boot ID, and the device of the file behind `inode`. If all three match,
    /// the file is the same one, even under a new host name. Notes written by release 1.1.0 lack this field.
    pub volume: Option<String>,
}

/// Every role may read the message, so the host and directory are only in the detail, which goes to the log.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("this server may be a copy: worker ID {} was in use {difference}", noted.worker)]
pub struct SuspectedCopy {
    noted: OriginNote,
    difference: &'static str,
}

impl OriginNote {
    /// Compares the note that was found with the one that this server would write.
    pub fn suspect(self, own: &Self) -> Option<SuspectedCopy> {
        // Ignore a new host name on the same volume: a container gets a new name each time it is created.
        let is_same_volume = own.volume.is_some() && self.volume == own.volume;
        let difference = if (self.datacenter, self.worker) != (own.datacenter, own.worker) {
            return None;
        } else if self.host != own.host && !is_same_volume {
            "on another host"
        } else if self.directory != own.directory {
            "in another data directory"
        } else if self.inode != own.inode {
            "before the data directory was copied or restored"
        } else {
            return None;
        };
        Some(SuspectedCopy { noted: self, difference })
    }
}

impl Diagnostic for SuspectedCopy {
    fn sql_state(&self) -> SqlState {
        SqlState::NotReady
    }

    fn detail(&self) -> String {
        let OriginNote { host, directory, .. } = &self.noted;
        format!("If the server in {directory} on {host} still runs, both issue the same IDs.")
    }

    fn hint(&self) -> String {
        "Give this server its own snowflake_id.worker_id, or lease one. If it has replaced the \
         other server, call snowflake_accept_worker_id()."
            .into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_identity_in_another_place_is_suspect() {
        let own = || OriginNote {
            datacenter: 0,
            worker: 1,
            host: "db1".into(),
            directory: "/data".into(),
            inode: 7,
            volume: None,
        };
        let difference = |noted: OriginNote| noted.suspect(&own()).map(|copy| copy.difference);
        let elsewhere = || OriginNote { host: "db2".into(), ..own() };
        assert_eq!(difference(own()), None);
        assert_eq!(difference(elsewhere()), Some("on another host"));
        assert!(difference(OriginNote { directory: "/old".into(), ..own() }).is_some());
        assert!(difference(OriginNote { inode: 8, ..own() }).is_some());
        assert_eq!(difference(OriginNote { worker: 2, ..elsewhere() }), None);
        assert_eq!(difference(OriginNote { datacenter: 2, ..elsewhere() }), None);
    }
}
