//! How far the reservation runs ahead of the IDs. A slow disk gets a longer window. Otherwise the window
//! would be used up by the time its flush ends, and every ID would have to wait for another flush.

use crate::base::time::SteadyMs;
use crate::generator::bookkeeping::Bookkeeping;

pub const SHORTEST_MS: i64 = 1000;

/// After a crash the first call may wait for a whole window, so the window is limited.
const LONGEST_MS: i64 = 60_000;

/// A flush that takes longer than this lengthens the window.
const TOLERATED_MS: i64 = 250;

/// The window is this many times as long as a slow flush, since one flush may have to queue behind another.
const FLUSHES_PER_WINDOW: i64 = 6;

/// A lengthened window shrinks by one second every this many seconds, so that one slow flush is forgotten.
const SHRINKING: i64 = 16;

/// The window's current length. It is rounded up to whole seconds, because a stamp stores it in seconds.
pub fn length_ms(bookkeeping: &Bookkeeping, now: SteadyMs) -> i64 {
    let length_ms = (SteadyMs(bookkeeping.slow_until.get()) - now) / SHRINKING;
    ((length_ms + 999) / 1000 * 1000).clamp(SHORTEST_MS, LONGEST_MS)
}

pub fn note_flush(bookkeeping: &Bookkeeping, began: SteadyMs, ended: SteadyMs) {
    if ended - began > TOLERATED_MS {
        let length_ms = ((ended - began) * FLUSHES_PER_WINDOW).min(LONGEST_MS);
        bookkeeping.slow_until.raise((ended + length_ms * SHRINKING).0);
    }
}
