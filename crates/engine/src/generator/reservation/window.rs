//! How far ahead a record reserves. A disk that flushes slowly gets a longer window, since every
//! ID would otherwise find the window used up by the last flush, and pay for one of its own.

use crate::base::time::SteadyMs;
use crate::generator::bookkeeping::Bookkeeping;

pub const SHORTEST_MS: i64 = 1000;

/// After a crash the first call may wait for a whole window, so the window is limited.
const LONGEST_MS: i64 = 60_000;

/// The shortest window copes with a flush that takes this long.
const TOLERATED_MS: i64 = 250;

/// A renewal in the background may wait for another flush before its own. This leaves room for both.
const FLUSHES_PER_WINDOW: i64 = 6;

/// A long window shrinks by one second in this many, so that one slow flush is forgotten.
const SHRINKING: i64 = 16;

/// Always whole seconds, because a record stores it so.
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
