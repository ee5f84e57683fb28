//! What a database's records say of IDs that this incarnation does not know: those of an earlier
//! incarnation, of a former primary, or of a restored dump.

use super::window;
use crate::engine::base::time::UnixMs;
use crate::engine::generator::clock::Now;
use crate::engine::generator::record::{Record, Records};
use crate::engine::generator::refusal::Refusal;
use crate::engine::generator::settings::Settings;
use crate::engine::generator::shared::Shared;
use crate::engine::generator::supplement::Supplement;

#[derive(Clone, Copy)]
pub struct Inheritance {
    /// Those IDs are all dated before this.
    pub until: UnixMs,
    /// `until` came by `setval` or a restore, and no inherited record of the generator's reaches it.
    pub(super) is_from_outside: bool,
    window_ms: i64,
}

impl Inheritance {
    pub const NONE: Self =
        Self { until: UnixMs(0), is_from_outside: false, window_ms: window::SHORTEST_MS };

    pub fn of(records: Records, shared: &Shared, supplement: &Supplement) -> Self {
        let unknown_until = |record: Record| match supplement.handover() {
            // Taking up our own record would make each new connection jump a window ahead.
            _ if record.is_of(shared.incarnation()) => UnixMs(0),
            Some(last) if record.is_of(last.incarnation) => record.until.min(last.high_water),
            _ => record.until,
        };
        let until = records.all().map(unknown_until).fold(UnixMs(0), Ord::max);
        // Our own record vouches for nothing. Otherwise a role could copy it with `setval` again and
        // again, and push the generator a window further each time.
        let vouches = |record: Record| !record.is_from_outside() && unknown_until(record) >= until;
        Self {
            until,
            is_from_outside: until > UnixMs(0) && !records.all().any(vouches),
            window_ms: records.window_ms().max(window::SHORTEST_MS),
        }
    }

    /// The furthest that such a time can lie ahead of a clock that has always been right.
    pub fn healthy_gap_ms(&self, settings: &Settings) -> i64 {
        self.window_ms + settings.max_lead_ms
    }

    /// Refuses a time that nobody has vouched for, if a leap of the clock to it would be distrusted.
    pub fn check(&self, shared: &Shared, now: &Now) -> Result<(), Refusal> {
        let (until, max_clock_leap_ms) = (self.until, shared.settings().max_clock_leap_ms);
        // A time that the generator has reached anyway changes nothing.
        let believed = (now.time + max_clock_leap_ms).max(shared.mark() + 1).max(shared.floor());
        if self.is_from_outside && until > believed {
            return Err(Refusal::Unvouched { until, max_clock_leap_ms });
        }
        Ok(())
    }
}
