//! Carries the settings from the processes that read them to shared memory, where they count.
//!
//! Each process reads the configuration at a moment of its own, and without preloading none is
//! always there. So a process that has just read it publishes what it saw, unless it may know less
//! than shared memory does.

use std::cell::Cell;

use engine::base::atom::Atom;
use engine::base::time::{NS_PER_MS, SteadyMs, UnixMs};
use engine::daily::Source;
use engine::generator::host::Host;
use engine::generator::lease_error::{Cause, LeaseError};
use engine::generator::refusal::Refusal;

use super::host::{Postgres, SHARED};
use super::sys::settings_probe;
use crate::settings::{self, Doubts};
use crate::sys::entry::export_worker;
use crate::sys::shmem::{Piece, shareable};
use crate::sys::timestamp::Timestamptz;
use crate::sys::{guc, preload};

/// Within this time, the postmaster has signalled a reload to every process.
const SIGNALLING_MS: i64 = 1000;

shareable! {
    /// Who last published the settings in shared memory, and when.
    struct Publication {
        /// How often a process has vouched for the published settings, changing them or not.
        vouched: Atom,
        /// When the process that last changed them had read its configuration, by its wall clock.
        loaded_at: Atom,
        /// When that process changed them, by the steady clock.
        changed_at: Atom,
    }
}

shareable! {
    /// Where daily counter values come from, as published.
    struct CounterSource {
        /// One is added, so that new memory holds no source.
        plus_one: Atom,
    }
}

static PUBLICATION: Piece<Publication> = Piece::new(c"snowflake_id settings", Default::default);
static COUNTER_SOURCE: Piece<CounterSource> =
    Piece::new(c"snowflake_id counter source", Default::default);

thread_local!(static HAS_NEWS: Cell<bool> = const { Cell::new(true) });

export_worker!("snowflake_settings_probe_main", probe);

pub fn set_memory_aside() {
    PUBLICATION.set_aside();
    COUNTER_SOURCE.set_aside();
}

/// Where daily counter values come from. Call it after [`publish`].
pub fn counter_source() -> Source {
    published_source().unwrap_or_else(own_source)
}

fn published_source() -> Option<Source> {
    Some(Source(COUNTER_SOURCE.get().plus_one.get() - 1)).filter(|source| source.0 >= 0)
}

fn own_source() -> Source {
    Source::of_url(settings::counter_url().as_deref())
}

fn agrees_with_published() -> bool {
    settings::generator() == SHARED.get().settings() && Some(own_source()) == published_source()
}

pub fn note_reload() {
    HAS_NEWS.set(true);
}

/// Brings shared memory up to date with this process's settings. Nearly always there is no news.
pub fn publish() -> Result<(), Refusal> {
    if !HAS_NEWS.get() {
        return Ok(());
    }
    let doubts = Doubts::get();
    let invalid = doubts.invalid_setting();
    if doubts.is_hidden || invalid.is_some() || may_be_outdated() {
        if !ask_probe() {
            return Err(invalid.map_or(Refusal::SettingsHidden, Refusal::BadSetting));
        }
        HAS_NEWS.set(false);
    } else {
        HAS_NEWS.set(!try_to_publish());
    }
    Ok(())
}

/// Whether this process disagrees with another, and cannot tell which of them has missed a reload.
fn may_be_outdated() -> bool {
    let Publication { vouched, .. } = PUBLICATION.get();
    guc::may_miss_reloads() && vouched.get() > 0 && !agrees_with_published()
}

fn try_to_publish() -> bool {
    let (shared, mine) = (SHARED.get(), settings::generator());
    let Publication { vouched, loaded_at, changed_at } = PUBLICATION.get();
    let source = &COUNTER_SOURCE.get().plus_one;
    let _lock = PUBLICATION.lock();
    let is_first = vouched.get() == 0;
    if is_first || !agrees_with_published() {
        // The other process's time orders the two readings only if the clock has not gone back.
        let now = Timestamptz::from(UnixMs(Postgres.wall_ns() / NS_PER_MS + 1));
        let is_overtaken = (guc::loaded_at().0 + 1..=now.0).contains(&loaded_at.get())
            && Postgres.steady() - SteadyMs(changed_at.get()) < SIGNALLING_MS;
        if !is_first && (is_overtaken || guc::is_reload_pending()) {
            return false;
        }
        if mine.leased && !preload::has_happened() {
            let error = LeaseError::new(Cause::NotPreloaded, "the library is not preloaded");
            shared.set_lease_error(&Postgres, Some(&error));
        }
        // Before the change, which voids the permits that name the old source.
        source.set(own_source().0 + 1);
        shared.configure(&Postgres, mine);
        loaded_at.set(guc::loaded_at().0);
        changed_at.set(Postgres.steady().0);
        super::origin::check(&mine);
    }
    vouched.add(1);
    true
}

/// Has a new child of the postmaster publish. It sees the server's settings and nothing else, even
/// those from the command line, which reading the files again would miss.
fn ask_probe() -> bool {
    let Publication { vouched, changed_at, .. } = PUBLICATION.get();
    let before = vouched.get();
    // A probe that a reload has overtaken publishes nothing, so start another a little later.
    for _ in 0..3 {
        if !settings_probe::run() || vouched.get() > before {
            break;
        }
        let settled = SteadyMs(changed_at.get()) + SIGNALLING_MS;
        Postgres.sleep((settled - Postgres.steady()).max(0) * NS_PER_MS);
    }
    vouched.get() > before
}

/// All that the probe's process does.
fn probe() {
    if Doubts::get().invalid_setting().is_none() {
        try_to_publish();
    }
}
