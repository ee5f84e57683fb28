//! `snowflake_daily_nextval`.

pub mod source;
pub mod worker;

use std::time::Duration;

use pgrx::error;

use super::generate::{self, BACKEND};
use super::host::{Postgres, SHARED};
use super::sys::condition_variable::ConditionVariable;
use super::sys::encoding::to_utf8;
use super::sys::local::Local;
use super::sys::report::OrRaise;
use super::sys::shmem::Segment;
use crate::engine::daily::{BlockFetcher, DailyBackend, DailyError, DailyState, Source};

/// A waiting call looks again this often, though no bell has rung.
const NAP: Duration = Duration::from_millis(50);

static STATE: Segment<DailyState> = Segment::new(c"snowflake_id counters", || {
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).unwrap_or_else(|error| error!("no random numbers: {error}"));
    DailyState::new(secret)
});

/// Rung for the worker, and by it.
static REQUESTS: Segment<ConditionVariable> =
    Segment::new(c"snowflake_id counter requests", ConditionVariable::new);
static ANSWERS: Segment<ConditionVariable> =
    Segment::new(c"snowflake_id counter answers", ConditionVariable::new);

pub static DAILY_BACKEND: Local<DailyBackend> = Local::new(DailyBackend::new());

/// `snowflake_daily_nextval`, nearly every time in a burst. `key` is UTF-8.
#[inline(always)]
pub fn quickly(key: &[u8]) -> Option<i64> {
    DAILY_BACKEND.draw_quickly(SHARED.attached()?, STATE.attached()?, &Postgres, key)
}

/// `snowflake_daily_nextval`, otherwise. `key` is in the database's encoding.
pub fn carefully(key: &[u8]) -> i64 {
    let key = to_utf8(key);
    quickly(key).unwrap_or_else(|| {
        let shared = generate::ready().or_raise();
        DAILY_BACKEND.draw(shared, STATE.get(), &Postgres, &BACKEND.reservation, key).or_raise()
    })
}

impl BlockFetcher for Postgres {
    fn source(&self) -> Result<Source, DailyError> {
        source::usable()
    }

    fn call(&self) {
        REQUESTS.get().broadcast();
    }

    fn wait_if(&self, is_pending: impl FnOnce() -> bool) {
        let listener = ANSWERS.get().listen();
        if is_pending() {
            listener.sleep(NAP);
        }
    }
}
