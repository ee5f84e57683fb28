//! Carries the settings from the processes that read them to shared memory, where they count.
//!
//! Each process reloads the configuration at its own moment, and without preloading no process of the
//! extension is always running. So any process that has just reloaded publishes its values, unless they may
//! be older than those in shared memory, or may not be the server's.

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
    struct Publication {
        /// How often a process has published its settings, or found them equal to the published ones.
        vouched: Atom,
        /// When the process that last changed the settings had read its configuration, by the wall clock.
        loaded_at: Atom,
        /// When the published settings last changed, by the steady clock.
        changed_at: Atom,
    }
}

shareable! {
    /// Where daily counter values come from, as published.
    struct CounterSource {
        /// The `Source`'s number plus one, so that the zero in new memory means "not published yet".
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

/// Publishes this process's settings if it has reloaded them since it last did so, which is rare.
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

/// Whether this process may have missed a reload, and its settings differ from the published ones.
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
        // Do not overwrite what a process with a later reload has just published. If that reload is dated in
        // the future, the wall clock has gone back, and the two times cannot be compared.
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
        // Set the source first: `configure` voids all permits, and their renewals must see the new source.
        source.set(own_source().0 + 1);
        shared.configure(&Postgres, mine);
        loaded_at.set(guc::loaded_at().0);
        changed_at.set(Postgres.steady().0);
        super::origin::check(&mine);
    }
    vouched.add(1);
    true
}

/// Has the settings probe publish, and says whether it did. As a new child of the postmaster, the probe has
/// exactly the server's settings, even those from the command line, which rereading the files would miss.
fn ask_probe() -> bool {
    let Publication { vouched, changed_at, .. } = PUBLICATION.get();
    let before = vouched.get();
    // A probe publishes nothing if a newer reload comes while it starts, so try again a little later.
    for _ in 0..3 {
        if !settings_probe::run() || vouched.get() > before {
            break;
        }
        let settled = SteadyMs(changed_at.get()) + SIGNALLING_MS;
        Postgres.sleep((settled - Postgres.steady()).max(0) * NS_PER_MS);
    }
    vouched.get() > before
}

fn probe() {
    if Doubts::get().invalid_setting().is_none() {
        try_to_publish();
    }
}
