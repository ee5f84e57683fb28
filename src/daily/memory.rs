//! The daily counters' pieces of shared memory.

use engine::daily::{DailyState, Holders};

use super::sys::condition_variable::ConditionVariable;
use crate::generate::host::random_bytes;
use crate::sys::shmem::Piece;

pub static STATE: Piece<DailyState> =
    Piece::new(c"snowflake_id counters", || DailyState::new(random_bytes()));

pub static HOLDERS: Piece<Holders> = Piece::new(c"snowflake_id counter holders", Holders::default);

/// Calls wake the worker with this.
pub static REQUESTS: Piece<ConditionVariable> =
    Piece::new(c"snowflake_id counter requests", ConditionVariable::new);

/// The worker wakes calls with this.
pub static ANSWERS: Piece<ConditionVariable> =
    Piece::new(c"snowflake_id counter answers", ConditionVariable::new);

pub fn set_memory_aside() {
    STATE.set_aside();
    HOLDERS.set_aside();
    REQUESTS.set_aside();
    ANSWERS.set_aside();
}
