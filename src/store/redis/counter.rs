//! Takes blocks from the counters that applications share with a plain `INCR`.

use std::sync::LazyLock;

use redis::Script;

use super::Connection;
use crate::engine::daily::{Block, BlockRequest, FetchError, MAX_COUNTER};

/// From the last fetch. So a key outlasts its day by a day or more, whatever Redis's clock says.
const KEEP_SECONDS: i64 = 2 * 86_400;

static TAKE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("counter.lua")));

/// Safe to repeat: a block whose reply is lost is only skipped.
pub fn fetch_block(
    connection: &mut Connection,
    request: &BlockRequest,
) -> Result<Block, FetchError> {
    let name = [b"id:counter:", &request.key[..], format!(":{}", request.day).as_bytes()].concat();
    let mut take = TAKE.key(name);
    take.arg(request.size).arg(MAX_COUNTER).arg(KEEP_SECONDS);
    let reply = connection.run(|redis| take.invoke::<Option<(u32, u32)>>(redis));
    match reply.as_ref().copied()? {
        Some((0, _)) => Err(FetchError::UsedUp),
        Some((size, last)) if size <= last && i64::from(size) <= request.size => {
            Ok(i64::from(last - size) + 1..=last.into())
        }
        _ => Err(FetchError::NotACounter),
    }
}
