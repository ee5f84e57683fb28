//! `snowflake_daily_nextval`.

use std::time::Duration;

use engine::daily::{BlockFetcher, DailyError, Source};

use super::memory::{ANSWERS, HOLDERS, REQUESTS, STATE};
use crate::generate::backend::{BACKEND, DAILY_BACKEND, ready};
use crate::generate::host::{Postgres, SHARED};
use crate::generate::reload;
use crate::sys::entry::export_generator;
use crate::sys::local::MainThread;
use crate::sys::preload;
use crate::sys::report::OrRaise;

/// A waiting call looks again this often, even if nobody has woken it.
const NAP: Duration = Duration::from_millis(50);

export_generator!(snowflake_daily_nextval, with_text, quickly, carefully);

#[inline(always)]
fn quickly(thread: MainThread, key: &[u8]) -> Option<i64> {
    DAILY_BACKEND.on(thread).draw_quickly(SHARED.attached()?, STATE.attached()?, &Postgres, key)
}

fn carefully(thread: MainThread, key: &[u8]) -> i64 {
    // Try `quickly` here too: a key that had to be detoasted or converted to UTF-8 has skipped it.
    quickly(thread, key).unwrap_or_else(|| {
        let (shared, reservation) = (ready().or_raise(), &BACKEND.on(thread).reservation);
        DAILY_BACKEND
            .on(thread)
            .draw(shared, (STATE.get(), HOLDERS.get()), &Postgres, reservation, key)
            .or_raise()
    })
}

impl BlockFetcher for Postgres {
    fn source(&self) -> Result<Source, DailyError> {
        let source = reload::counter_source();
        let is_served = source == Source::SHARED_MEMORY || preload::has_happened();
        is_served.then_some(source).ok_or(DailyError::NotPreloaded)
    }

    fn wake_worker(&self) {
        REQUESTS.get().broadcast();
    }

    fn wait_if(&self, is_pending: impl FnOnce() -> bool) {
        let listener = ANSWERS.get().listen();
        if is_pending() {
            listener.sleep(NAP);
        }
    }
}
