//! Converts between `timestamptz` (microseconds since 2000) and the engine's Unix milliseconds.

use engine::base::time::UnixMs;
use pgrx::pg_sys::Datum;

const YEAR_2000: UnixMs = UnixMs(946_684_800_000);

/// A raw `timestamptz`. The infinities are the ends of `i64`, so they need no case of their own.
#[derive(Clone, Copy, Debug)]
pub struct Timestamptz(pub i64);

impl Timestamptz {
    pub fn floor(self) -> UnixMs {
        YEAR_2000 + self.0.div_euclid(1000)
    }

    pub fn ceil(self) -> UnixMs {
        self.floor() + i64::from(self.0 % 1000 != 0)
    }
}

impl From<UnixMs> for Timestamptz {
    fn from(time: UnixMs) -> Self {
        Self((time.clamp(UnixMs(0), UnixMs::LAST) - YEAR_2000) * 1000)
    }
}

impl From<Timestamptz> for Datum {
    fn from(time: Timestamptz) -> Self {
        time.0.into()
    }
}
