//! Picks an ID's shard with Lamping and Veach's jump consistent hash.

use crate::base::diagnostic::{Diagnostic, SqlState};
use crate::id::Id;

const MULTIPLIER: u64 = 2_862_933_555_777_941_757;

/// Returns a number in `0..shards`. The arithmetic is the paper's, rounding included, so that any
/// application's jump hash picks the same shard.
pub fn shard_of(id: Id, shards: i32) -> Result<i32, NoShards> {
    if shards < 1 {
        return Err(NoShards(shards));
    }
    let (mut random, mut shard) = (id.get() as u64, 0);
    // The loop ends, because each jump goes up by at least one. It runs about ln(shards) times.
    loop {
        random = random.wrapping_mul(MULTIPLIER).wrapping_add(1);
        let stretch = (1u64 << 31) as f64 / ((random >> 33) + 1) as f64;
        let next = f64::from(shard + 1) * stretch;
        if next >= f64::from(shards) {
            return Ok(shard);
        }
        shard = next as i32;
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("number of shards must be positive")]
pub struct NoShards(i32);

impl Diagnostic for NoShards {
    fn sql_state(&self) -> SqlState {
        SqlState::BadArgument
    }

    fn detail(&self) -> String {
        format!("It is {}.", self.0)
    }

    fn hint(&self) -> String {
        "Pass the ID first, and then how many shards there are.".into()
    }
}
