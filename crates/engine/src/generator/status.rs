//! What `snowflake_status` shows. Computing it changes nothing in the generator.

use super::admission;
use super::host::Database;
use super::refusal::Refusal;
use super::reservation::Inheritance;
use super::reservation::record::Records;
use super::settings::Policy;
use super::shared::Shared;
use super::tenure::tenure_for;
use crate::base::time::UnixMs;
use crate::id::layout::Layout;

pub struct Status {
    /// Why a call would fail, or wait for the clock to catch up.
    pub refusal: Option<Refusal>,
    /// Why a call with a new layout would fail, although the presets and the layouts already in use work.
    pub warning: Option<Refusal>,
    /// How far the latest ID is dated ahead of the clock.
    pub lead_ms: i64,
    pub reserved_until: Option<UnixMs>,
    pub lease_left_ms: Option<i64>,
}

impl Status {
    pub fn of(shared: &Shared, host: &impl Database, records: Records) -> Self {
        let settings = shared.settings();
        let tenure = shared.tenure().filter(|_| settings.leased);
        let (high_water, latest_layout) = shared.progress(host);
        let now = shared.peek_clock(host);

        let inheritance = Inheritance::of(records, shared, host.bookkeeping());
        let unvouched = inheritance.check(shared, host.bookkeeping(), &now).err();
        let inherited = inheritance.until.max(tenure.map_or(UnixMs(0), |t| t.floor));
        // Count an inherited time as lead only if it is far ahead. Calls just wait out a near one.
        let far = inherited - now.time > inheritance.healthy_gap_ms(&settings);
        let latest = high_water.max(if far { inherited } else { UnixMs(0) }) - 1;
        let lead_ms = (latest - now.time).max(0);
        let max_lead_ms = settings.max_lead_ms;
        let is_behind = lead_ms > max_lead_ms && (far || now.behind_ms > max_lead_ms);

        let check = |layout: Layout| {
            tenure_for(shared, host, &settings, layout)?;
            if !layout.contains(now.time) {
                return Err(Refusal::ClockOutOfRange { time: now.time, layout });
            }
            if latest >= layout.end() - 1 {
                return Err(Refusal::UsedUp { time: latest + 1, layout });
            }
            if is_behind && settings.on_clock_backward != Policy::Continue {
                return Err(Refusal::ClockBehind { by_ms: lead_ms, max_lead_ms });
            }
            Ok(())
        };
        // If the layout last used works, do not report a problem that only the default layout would have.
        let fits_its_own = latest_layout.is_some_and(|layout| check(layout).is_ok());
        Self {
            refusal: check(Layout::TWITTER).err().filter(|_| !fits_its_own).or(unvouched),
            warning: admission::is_full(shared, host, &now).then_some(Refusal::TooManyLayouts),
            lead_ms,
            reserved_until: Some(records.until()).filter(|&until| until > UnixMs(0)),
            lease_left_ms: tenure.map(|tenure| (tenure.deadline - host.steady()).max(0)),
        }
    }
}
