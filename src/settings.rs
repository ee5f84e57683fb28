//! The `snowflake_id.*` settings, as this process sees them.

use std::cell::Cell;
use std::ffi::{CStr, CString};

use engine::generator::settings::{Policy, Settings};
use pgrx::guc::{GucFlags, GucSetting, PostgresGucEnum};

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
    let mut name = |name: &'static CStr| {
        doubts.is_hidden |= guc::origin(name) == Origin::Session;
        name
    };
    let identity = [c"snowflake_id.worker_id", c"snowflake_id.datacenter_id"];
    let configured = identity.map(|name| (guc::origin(name) == Origin::Server).then_some(name));
    let (plain, secret) = (GucFlags::empty(), GucFlags::SUPERUSER_ONLY);

    let about = c"This server's worker number; -1 is unset.";
    guc::define_int(name(identity[0]), about, &WORKER_ID, -1..=i32::MAX, plain);
    let about = c"This server's datacenter number.";
    guc::define_int(name(identity[1]), about, &DATACENTER_ID, 0..=i32::MAX, plain);
    // `max_lead` is capped at a minute, because calls may have to wait that long after a start.
    let about = c"How far ahead of the clock IDs may run.";
    guc::define_int(
        name(c"snowflake_id.max_lead"),
        about,
        &MAX_LEAD_MS,
        0..=60_000,
        GucFlags::UNIT_MS,
    );
    let about = c"What a call does when the clock falls behind by more than max_lead.";
    guc::define_enum(name(c"snowflake_id.on_clock_backward"), about, &ON_CLOCK_BACKWARD);
    let (about, range) = (c"A larger leap of the clock is not trusted at once.", 1..=i32::MAX);
    guc::define_int(
        name(c"snowflake_id.max_clock_leap"),
        about,
        &MAX_CLOCK_LEAP_S,
        range,
        GucFlags::UNIT_S,
    );
    let about = c"The store to lease a worker number from.";
    guc::define_text(name(c"snowflake_id.lease_url"), about, &LEASE_URL, secret);
    let about = c"Servers that share an ID space share a namespace.";
    guc::define_text(name(c"snowflake_id.lease_namespace"), about, &LEASE_NAMESPACE, plain);
    let (about, range) = (c"How long a lease outlives contact with its store.", 1000..=86_400_000);
    guc::define_int(
        name(c"snowflake_id.lease_ttl"),
        about,
        &LEASE_TTL_MS,
        range,
        GucFlags::UNIT_MS,
    );
    let about = c"How many worker numbers there are to lease.";
    guc::define_int(
        name(c"snowflake_id.lease_workers"),
        about,
        &LEASE_WORKERS,
        1..=i32::MAX,
        plain,
    );
    let about = c"The Redis that keeps the daily counters.";
    guc::define_text(name(c"snowflake_id.counter_url"), about, &COUNTER_URL, secret);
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
