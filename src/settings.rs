//! The `snowflake_id.*` settings, as this process sees them.

use std::cell::Cell;
use std::ffi::{CStr, CString};

use engine::generator::settings::{Policy, Settings};
use pgrx::guc::{GucFlags, GucSetting, PostgresGucEnum};

use crate::sys::guc::Kind::{self, Choice, Number, Text};
use crate::sys::guc::{self, Origin};

#[derive(Clone, Copy, PostgresGucEnum)]
enum OnClockBackward {
    #[name = c"continue"]
    Continue,
    #[name = c"wait"]
    Wait,
    #[name = c"error"]
    Error,
}

type TextSetting = GucSetting<Option<CString>>;

static WORKER_ID: GucSetting<i32> = GucSetting::<i32>::new(-1);
static DATACENTER_ID: GucSetting<i32> = GucSetting::<i32>::new(0);
static MAX_LEAD_MS: GucSetting<i32> = GucSetting::<i32>::new(1000);
static ON_CLOCK_BACKWARD: GucSetting<OnClockBackward> =
    GucSetting::<OnClockBackward>::new(OnClockBackward::Continue);
static MAX_CLOCK_LEAP_S: GucSetting<i32> = GucSetting::<i32>::new(24 * 60 * 60);
static LEASE_URL: TextSetting = TextSetting::new(None);
static LEASE_NAMESPACE: TextSetting = TextSetting::new(Some(c"default"));
static LEASE_TTL_MS: GucSetting<i32> = GucSetting::<i32>::new(30_000);
static LEASE_WORKERS: GucSetting<i32> = GucSetting::<i32>::new(32);
static COUNTER_URL: TextSetting = TextSetting::new(None);

/// Reasons why this process may not have the server's settings. Until the library is loaded, PostgreSQL takes
/// any value for `snowflake_id.*` from anybody. On loading, it resets a setting whose value is not allowed or
/// not valid to the default, and so loses the server's value too.
#[derive(Clone, Copy, Default)]
pub struct Doubts {
    /// This session had its own value, or is a parallel worker, so it may never have seen the server's.
    pub is_hidden: bool,
    /// `worker_id` or `datacenter_id`, if its configured value was invalid. The default could repeat IDs.
    invalid: Option<&'static CStr>,
}

thread_local! {
    static DOUBTS: Cell<Doubts> = const { Cell::new(Doubts { is_hidden: false, invalid: None }) };
}

impl Doubts {
    pub fn get() -> Self {
        DOUBTS.get()
    }

    pub fn invalid_setting(self) -> Option<&'static str> {
        self.invalid.filter(|name| guc::origin(name) == Origin::Default)?.to_str().ok()
    }
}

/// Call this after defining any other `snowflake_id.*` setting, because it reserves that prefix.
pub fn define() {
    let mut doubts = Doubts { is_hidden: guc::is_parallel_worker(), invalid: None };
    let mut define = |name, about, kind: Kind<OnClockBackward>, flags| {
        doubts.is_hidden |= guc::origin(name) == Origin::Session;
        guc::define(name, about, kind, flags);
    };
    let identity = [c"snowflake_id.worker_id", c"snowflake_id.datacenter_id"];
    let configured = identity.map(|name| (guc::origin(name) == Origin::Server).then_some(name));
    let (plain, secret) = (GucFlags::empty(), GucFlags::SUPERUSER_ONLY);
    let (in_ms, in_s) = (GucFlags::UNIT_MS, GucFlags::UNIT_S);

    let about = c"This server's worker number; -1 is unset.";
    define(identity[0], about, Number(&WORKER_ID, -1..=i32::MAX), plain);
    let about = c"This server's datacenter number.";
    define(identity[1], about, Number(&DATACENTER_ID, 0..=i32::MAX), plain);
    // `max_lead` is capped at a minute, because calls may have to wait that long after a start.
    let about = c"How far ahead of the clock IDs may run.";
    define(c"snowflake_id.max_lead", about, Number(&MAX_LEAD_MS, 0..=60_000), in_ms);
    let about = c"What a call does when the clock falls behind by more than max_lead.";
    define(c"snowflake_id.on_clock_backward", about, Choice(&ON_CLOCK_BACKWARD), plain);
    let about = c"A larger leap of the clock is not trusted at once.";
    define(c"snowflake_id.max_clock_leap", about, Number(&MAX_CLOCK_LEAP_S, 1..=i32::MAX), in_s);
    let about = c"The store to lease a worker number from.";
    define(c"snowflake_id.lease_url", about, Text(&LEASE_URL), secret);
    let about = c"Servers that share an ID space share a namespace.";
    define(c"snowflake_id.lease_namespace", about, Text(&LEASE_NAMESPACE), plain);
    let about = c"How long a lease outlives contact with its store.";
    define(c"snowflake_id.lease_ttl", about, Number(&LEASE_TTL_MS, 1000..=86_400_000), in_ms);
    let about = c"How many worker numbers there are to lease.";
    define(c"snowflake_id.lease_workers", about, Number(&LEASE_WORKERS, 1..=i32::MAX), plain);
    let about = c"The Redis that keeps the daily counters.";
    define(c"snowflake_id.counter_url", about, Text(&COUNTER_URL), secret);
    guc::reserve_prefix(c"snowflake_id");

    doubts.invalid =
        configured.into_iter().flatten().find(|name| guc::origin(name) == Origin::Default);
    DOUBTS.set(doubts);
}

pub fn generator() -> Settings {
    Settings {
        datacenter: DATACENTER_ID.get().into(),
        worker: Some(WORKER_ID.get().into()).filter(|&worker| worker >= 0),
        leased: lease_url().is_some(),
        max_lead_ms: MAX_LEAD_MS.get().into(),
        on_clock_backward: match ON_CLOCK_BACKWARD.get() {
            OnClockBackward::Continue => Policy::Continue,
            OnClockBackward::Wait => Policy::Wait,
            OnClockBackward::Error => Policy::Error,
        },
        max_clock_leap_ms: i64::from(MAX_CLOCK_LEAP_S.get()) * 1000,
    }
}

/// Without surrounding spaces, and `None` if that leaves nothing.
fn text(setting: &TextSetting) -> Option<String> {
    Some(setting.get()?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn lease_url() -> Option<String> {
    text(&LEASE_URL)
}

pub fn lease_namespace() -> String {
    text(&LEASE_NAMESPACE).unwrap_or_else(|| "default".into())
}

pub fn lease_ttl_ms() -> i64 {
    LEASE_TTL_MS.get().into()
}

pub fn lease_workers() -> i64 {
    LEASE_WORKERS.get().into()
}

pub fn counter_url() -> Option<String> {
    text(&COUNTER_URL)
}
