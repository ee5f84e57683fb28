//! The settings that generating depends on, and the limits that cannot be set.

/// A leap of the clock that has lasted this long is taken for the real time.
pub const LEAP_HOLD_MS: i64 = 5 * 60 * 1000;

pub const LONGEST_TICK_MS: i64 = 1000;

/// How many layouts can be in use at once. Tests have few, so that they have to reuse slots.
pub const LIVE_LAYOUTS: usize = if cfg!(test) { 2 } else { 128 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub datacenter: i64,
    pub worker: Option<i64>,
    /// The identity comes from a lease, not from the two fields above.
    pub leased: bool,
    pub max_lead_ms: i64,
    pub on_clock_backward: Policy,
    pub max_clock_leap_ms: i64,
}

/// What a call does when the clock has fallen behind by more than `max_lead`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Continue,
    Wait,
    Error,
}

impl Policy {
    pub const ALL: [Self; 3] = [Self::Continue, Self::Wait, Self::Error];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    pub datacenter: i64,
    pub worker: i64,
}
