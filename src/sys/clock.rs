//! Clocks and sleeping. The clocks are read through libc, so that tests can fake them with libfaketime.

use std::time::Duration;

use engine::base::time::NS_PER_MS;
use pgrx::pg_sys;

#[inline]
fn read_ns(clock: libc::clockid_t) -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable. The call fails only for an unknown clock.
    unsafe { libc::clock_gettime(clock, &mut time) };
    // The result saturates after the year 2262, which is later than Linux's clock can be set.
    time.tv_sec.saturating_mul(1_000_000_000).saturating_add(time.tv_nsec)
}

#[inline]
pub fn wall_ns() -> i64 {
    read_ns(libc::CLOCK_REALTIME)
}

#[inline]
pub fn steady_ns() -> i64 {
    read_ns(libc::CLOCK_BOOTTIME)
}

/// Sleeps for at most `ns`. Raises an error if the statement was cancelled meanwhile.
pub fn sleep(ns: i64) {
    if ns >= NS_PER_MS {
        let events = pg_sys::WL_LATCH_SET | pg_sys::WL_TIMEOUT | pg_sys::WL_EXIT_ON_PM_DEATH;
        // SAFETY: every process that gets here owns `MyLatch`.
        unsafe {
            pg_sys::WaitLatch(
                pg_sys::MyLatch,
                events as _,
                ns / NS_PER_MS,
                pg_sys::PG_WAIT_EXTENSION,
            );
            pg_sys::ResetLatch(pg_sys::MyLatch);
        }
    } else if ns > 0 {
        // `WaitLatch` counts whole milliseconds, and rounding up would halve the ID rate at `max_lead = 0`.
        std::thread::sleep(Duration::from_nanos(ns as u64));
    }
    pg_sys::check_for_interrupts!();
}
