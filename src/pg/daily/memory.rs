//! The daily counters' pieces of shared memory.

use crate::engine::daily::{DailyState, Holders};
use crate::pg::host::random_bytes;
use crate::pg::sys::condition_variable::ConditionVariable;
use crate::pg::sys::shmem::Segment;

pub static STATE: Segment<DailyState> =
    Segment::new(c"snowflake_id counters", || DailyState::new(random_bytes()));

pub static HOLDERS: Segment<Holders> =
    Segment::new(c"snowflake_id counter holders", Holders::default);

/// Calls wake the worker with this.
pub static REQUESTS: Segment<ConditionVariable> =
    Segment::new(c"snowflake_id counter requests", ConditionVariable::new);

/// The worker wakes calls with this.
pub static ANSWERS: Segment<ConditionVariable> =
    Segment::new(c"snowflake_id counter answers", ConditionVariable::new);

pub fn reserve() {
    STATE.reserve();
    HOLDERS.reserve();
    REQUESTS.reserve();
    ANSWERS.reserve();
}
