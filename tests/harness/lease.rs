//! Servers that lease their worker IDs.

use crate::conn::Conn;
use crate::process::{Signal, eventually, signal};
use crate::server::{Config, Server};

impl Config {
    /// Leases from `url`. A new store is waited out for twice the TTL, so that is short.
    pub fn leased(url: &str) -> Self {
        Self::default()
            .preload()
            .unset("snowflake_id.worker_id")
            .set("snowflake_id.lease_url", url)
            .set("snowflake_id.lease_ttl", "2s")
            .set("snowflake_id.max_lead", "200ms")
    }

    /// Starts a server that does not wait for a new store.
    #[track_caller]
    pub fn start_accepting(self) -> Server {
        let server = self.start();
        server.accept_store();
        server
    }

    pub fn pool(self, workers: u32) -> Self {
        self.set("snowflake_id.lease_workers", &workers.to_string())
    }
}

impl Server {
    /// Waits until the server has a lease, and returns its worker ID.
    #[track_caller]
    pub fn leased_worker(&self) -> i32 {
        let (mut conn, mut worker) = (self.connect(), None);
        eventually("the server has a lease", || {
            worker = conn.one("SELECT CASE WHEN ready THEN worker_id END FROM snowflake_status");
            worker.is_some()
        });
        worker.unwrap()
    }

    /// Ends the wait for a new store, which most tests are not about.
    #[track_caller]
    pub fn accept_store(&self) {
        let mut conn = self.connect();
        let accept = "SELECT snowflake_accept_store()";
        eventually("the store is accepted", || conn.client.batch_execute(accept).is_ok());
    }

    /// Waits until the status gives a reason with `words` in it, and returns that reason.
    #[track_caller]
    pub fn wait_for_reason(&self, words: &str) -> String {
        let (mut conn, mut reason) = (self.connect(), String::new());
        eventually(&format!("the status says \"{words}\""), || {
            reason = conn.text("SELECT reason FROM snowflake_status WHERE NOT ready");
            reason.contains(words)
        });
        reason
    }

    /// Waits until the status, the log and a call's error all say `words`.
    #[track_caller]
    pub fn shows_lease_error(&self, words: &str) {
        self.wait_for_reason(words);
        eventually("the error is logged", || {
            self.log().lines().any(|line| line.contains("LOG: ") && line.contains(words))
        });
        self.connect().refuses("SELECT snowflake_nextval()", "55000", words);
    }

    /// Waits until the lease worker runs.
    pub fn lease_worker_pid(&self) -> i32 {
        let (mut conn, mut pids) = (self.connect(), Vec::new());
        eventually("the lease worker runs", || {
            pids = conn.lease_worker_pids();
            !pids.is_empty()
        });
        pids[0]
    }

    /// Ends the lease worker, and waits for the next.
    pub fn replace_lease_worker(&self) {
        let pid = self.lease_worker_pid();
        signal(pid, Signal::SIGTERM);
        // A new connection each time wakes the postmaster, which oversleeps on a moved clock.
        let is_new = |other: &i32| *other != pid;
        eventually("another lease worker runs", || {
            self.connect().lease_worker_pids().iter().any(is_new)
        });
    }
}

impl Conn {
    pub fn lease_worker_pids(&mut self) -> Vec<i32> {
        self.column(
            "SELECT pid FROM pg_stat_activity WHERE backend_type = 'snowflake_id lease worker'",
        )
    }
}
