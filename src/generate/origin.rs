//! The note in the data directory by which a server notices that it may be a copy. The rule is in
//! `engine::lease::origin`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{env, fs, io};

use engine::generator::settings::Settings;
use engine::lease::AcceptError;
use engine::lease::origin::{OriginNote, SuspectedCopy};

use crate::settings;
use crate::sys::{report, server};

/// Every process of the server runs in the data directory.
const FILE: &str = "snowflake_id.origin";
/// Linux gives this fixed number to the namespace that holds the machine's own host name.
const MACHINES_NAMES: &str = "uts:[4026531838]";

/// Logs a suspicion, or else brings the note up to date. Call it when the settings take effect.
pub fn check(settings: &Settings) {
    let Some(own) = own_note(settings) else { return };
    let found = read();
    if found.as_ref() == Some(&own) {
        return;
    }
    match found.and_then(|found| found.suspect(&own)) {
        Some(copy) => report::log(&copy),
        // A full disk must not stop IDs for the sake of a warning.
        None => write(&own).unwrap_or_else(|error| report::log(&error)),
    }
}

/// Writes a note if there is none yet.
pub fn note_first_place() {
    if read().is_none() {
        check(&settings::generator());
    }
}

pub fn suspicion(settings: &Settings) -> Option<SuspectedCopy> {
    let own = own_note(settings)?;
    read()?.suspect(&own)
}

/// Makes this server the one that the note is about.
pub fn accept(settings: &Settings) -> Result<(), AcceptError> {
    write(&own_note(settings).ok_or(AcceptError::NoFixedWorker)?)
}

fn own_note(settings: &Settings) -> Option<OriginNote> {
    let file = fs::metadata("PG_VERSION").ok()?;
    Some(OriginNote {
        datacenter: settings.datacenter,
        worker: settings.worker.filter(|_| !settings.leased)?,
        host: server::host_name(),
        directory: env::current_dir().ok()?.display().to_string(),
        inode: file.ino(),
        volume: volume_in_container(file.dev()),
    })
}

/// Outside a container a new host name always counts: a virtual machine that was cloned with its
/// memory differs in nothing else.
fn volume_in_container(device: u64) -> Option<String> {
    fs::read_link("/proc/self/ns/uts").ok().filter(|names| names != Path::new(MACHINES_NAMES))?;
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{} {device}", boot.trim()))
}

/// A note that a crash has torn counts as none.
fn read() -> Option<OriginNote> {
    serde_json::from_slice(&fs::read(FILE).ok()?).ok()
}

fn write(note: &OriginNote) -> Result<(), AcceptError> {
    let write = || -> io::Result<()> { fs::write(FILE, serde_json::to_vec(note)?) };
    write().map_err(|error| AcceptError::Unwritable(error.to_string()))
}
