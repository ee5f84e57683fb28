//! Which `counter_url` a call goes by.
//!
//! A backend takes up a reload only between statements. Until then it follows the processes that
//! have, or a long statement would ask for a Redis that the worker has left.

use std::cell::Cell;

use crate::engine::base::atom::Atom;
use crate::engine::daily::{DailyError, Source};
use crate::pg::settings;
use crate::pg::sys::guc::{self, Origin};
use crate::pg::sys::local::Local;
use crate::pg::sys::shmem::Segment;

/// The source of the last process that was up to date, plus one, so that new memory holds none.
static LATEST: Segment<[Atom; 1]> = Segment::new(c"snowflake_id counter source", Default::default);

static IS_HIDDEN: Local<Cell<bool>> = Local::new(Cell::new(false));

/// Call this before the setting is defined, which drops a session's own value and the server's too.
pub fn note_if_hidden() {
    IS_HIDDEN.set(guc::origin(c"snowflake_id.counter_url") == Origin::Session);
}

/// This process's source if it is up to date, which it then tells the others; else theirs.
pub fn agree() -> Source {
    let ([latest], own) = (LATEST.get(), Source::of_url(settings::counter_url().as_deref()));
    // Only preloading gives us the worker that is sure to hear of every reload.
    let may_lag =
        guc::is_reload_pending() || (guc::may_miss_reloads() && crate::pg::is_preloaded());
    match latest.get() {
        theirs if theirs > 0 && may_lag => return Source(theirs - 1),
        theirs if theirs != own.0 + 1 => latest.set(own.0 + 1),
        _ => {}
    }
    own
}

pub fn usable() -> Result<Source, DailyError> {
    if IS_HIDDEN.get() {
        return Err(DailyError::UrlHidden);
    }
    let is_served = |&source: &Source| source == Source::SHARED_MEMORY || crate::pg::is_preloaded();
    Some(agree()).filter(is_served).ok_or(DailyError::NotPreloaded)
}
