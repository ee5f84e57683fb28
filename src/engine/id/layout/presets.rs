//! The layouts that have names. Stored IDs depend on these, so none may ever change.

use super::Field::{Datacenter, Sequence, Worker};
use super::{Field, Layout};
use crate::engine::base::time::UnixMs;

const fn preset(time_bits: u8, fields: &[(Field, u8)], unit_ms: u16, epoch_ms: i64) -> Layout {
    Layout::unchecked(time_bits, fields, unit_ms, UnixMs(epoch_ms))
}

const CLASSIC: &[(Field, u8)] = &[(Datacenter, 5), (Worker, 5), (Sequence, 12)];

impl Layout {
    /// The default.
    pub const TWITTER: Self = preset(41, CLASSIC, 1, 1_288_834_974_657);
    /// Belongs to the daily counters.
    pub const DAILY: Self = preset(31, &[(Sequence, 32)], 1000, 1_640_995_200_000);
}

pub(super) const PRESETS: [(&str, Layout); 8] = [
    ("twitter", Layout::TWITTER),
    ("discord", preset(41, CLASSIC, 1, 1_420_070_400_000)),
    ("instagram", preset(40, &[(Worker, 13), (Sequence, 10)], 1, 1_314_220_021_721)),
    ("sonyflake", preset(39, &[(Sequence, 8), (Worker, 16)], 10, 1_409_529_600_000)),
    ("mastodon", preset(47, &[(Sequence, 16)], 1, 0)),
    ("pgedge", preset(41, &[(Worker, 10), (Sequence, 12)], 1, 1_672_531_200_000)),
    ("js53", preset(41, &[(Worker, 5), (Sequence, 7)], 1, 1_577_836_800_000)),
    ("daily", Layout::DAILY),
];
