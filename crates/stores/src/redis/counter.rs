//! Takes blocks of values from daily counters, which applications may also advance with a plain `INCR`.

use std::time::Duration;

use engine::lease::protocol::StoreError;
use engine::wire::{CounterReply, CounterRequest};
use redis::Script;

use super::connection::RedisConnection;
use crate::url::RedisUrl;

const TIMEOUT: Duration = Duration::from_secs(2);
/// Counted from the last fetch, so that a counter outlasts its day whatever Redis's clock says.
const KEEP_SECONDS: i64 = 2 * 86_400;

pub struct RedisCounters {
    connection: RedisConnection,
    script: Script,
}

impl RedisCounters {
    pub fn new(url: RedisUrl) -> Self {
        let script = Script::new(include_str!("counter.lua"));
        Self { connection: RedisConnection::new(url, TIMEOUT), script }
    }

    /// Safe to repeat: if a reply is lost, its block of values is skipped and never issued twice.
    pub fn take(&mut self, request: &CounterRequest) -> Result<CounterReply, StoreError> {
        let mut take = self.script.key(&request.name[..]);
        take.arg(request.size).arg(request.limit).arg(KEEP_SECONDS);
        self.connection.run(|redis| take.invoke(redis))
    }
}
