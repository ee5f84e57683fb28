//! The layouts that have names. Stored IDs depend on these, so none may ever change.

use super::bits::Layout;
use super::field::Field::{self, Datacenter, Sequence, Worker};
use crate::base::time::UnixMs;

const fn preset(time_bits: u8, fields: &[(Field, u8)], unit_ms: u16, epoch_ms: i64) -> Layout {
    Layout::unchecked(time_bits, fields, unit_ms, UnixMs(epoch_ms))
}

const CLASSIC: &[(Field, u8)] = &[(Datacenter, 5), (Worker, 5), (Sequence, 12)];

impl Layout {
    /// The default layout, for calls that pass none.
    pub const TWITTER: Self = preset(41, CLASSIC, 1, 1_288_834_974_657);
    /// Only the daily counters generate in this layout.
    pub const DAILY: Self = preset(31, &[(Sequence, 32)], 1000, 1_640_995_200_000);
}

/// Presets whose text form is their name, such as `twitter`.
const PRINTED_BY_NAME: [(&str, Layout); 8] = [
    ("twitter", Layout::TWITTER),
    ("discord", preset(41, CLASSIC, 1, 1_420_070_400_000)),
    ("instagram", preset(40, &[(Worker, 13), (Sequence, 10)], 1, 1_314_220_021_721)),
    ("sonyflake", preset(39, &[(Sequence, 8), (Worker, 16)], 10, 1_409_529_600_000)),
    ("mastodon", preset(47, &[(Sequence, 16)], 1, 0)),
    ("pgedge", preset(41, &[(Worker, 10), (Sequence, 12)], 1, 1_672_531_200_000)),
    ("js53", preset(41, &[(Worker, 5), (Sequence, 7)], 1, 1_577_836_800_000)),
    ("daily", Layout::DAILY),
];

/// Presets whose text form is their fields (`time=41 ...`), as it was before they had names. If the text
/// changed, schema tools would report column defaults that use them as altered. Add new presets here.
const PRINTED_AS_FIELDS: [(&str, Layout); 2] = [
    ("tsid", preset(41, &[(Worker, 10), (Sequence, 12)], 1, 1_577_836_800_000)),
    ("sonyflake2", preset(39, &[(Sequence, 8), (Worker, 16)], 10, 1_735_689_600_000)),
];

impl Layout {
    pub fn presets() -> impl Iterator<Item = (&'static str, Self)> {
        PRINTED_BY_NAME.into_iter().chain(PRINTED_AS_FIELDS)
    }

    /// Keys below this are taken to have come from a sequence, and so to carry no time. It must equal
    /// `_snowflake.counter_limit` in SQL. For a preset, whose epoch lies years back, it is the first ID dated
    /// 30 days after the epoch. A user's layout may have real IDs from its first day, so it gets one hour.
    pub fn counter_limit(&self) -> i64 {
        const HOUR_MS: i64 = 3_600_000;
        let hours = if Self::presets().any(|(_, preset)| preset == *self) { 720 } else { 1 };
        let tick = self.first_tick_from(self.epoch() + hours * HOUR_MS);
        if tick < self.ticks() { tick << self.time_shift() } else { i64::MAX }
    }

    pub(super) fn printed_name(&self) -> Option<&'static str> {
        PRINTED_BY_NAME.iter().find(|(_, preset)| preset == self).map(|&(name, _)| name)
    }
}
