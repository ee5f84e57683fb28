//! Keeps a note in the data directory of where the server runs, and with which worker ID. A copied server
//! finds the note of its original, and warns. `engine::lease::origin` compares the notes.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{env, fs, io};

use engine::generator::settings::Settings;
use engine::lease::AcceptError;
use engine::lease::origin::{OriginNote, SuspectedCopy};

use crate::settings;
use crate::sys::{report, server};

/// The path is relative to the data directory, in which every process of the server runs.
const FILE: &str = "snowflake_id.origin";
/// Linux gives this fixed number to the machine's own host-name namespace. A container has another.
const MACHINES_NAMES: &str = "uts:[4026531838]";

/// Logs a warning if the server may be a copy, or else updates the note. Call it when settings take effect.
pub fn check(settings: &Settings) {
    let Some(own) = own_note(settings) else { return };
    let found = read();
    if found.as_ref() == Some(&own) {
        return;
    }
    match found.and_then(|found| found.suspect(&own)) {
        Some(copy) => report::log(&copy),
        // The note serves only for a warning, so a full disk is logged and does not stop IDs.
        None => write(&own).unwrap_or_else(|error| report::log(&error)),
    }
}

pub fn note_first_place() {
    if read().is_none() {
        check(&settings::generator());
    }
}

pub fn suspicion(settings: &Settings) -> Option<SuspectedCopy> {
    let own = own_note(settings)?;
    read()?.suspect(&own)
}

/// Overwrites the note with this server's own, which ends the warning that the server may be a copy.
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

/// Identifies the volume, so that a container that was created again under a new host name is not taken for a
/// copy. `None` outside a container: a virtual machine cloned with its memory differs only in its name.
fn volume_in_container(device: u64) -> Option<String> {
    fs::read_link("/proc/self/ns/uts").ok().filter(|names| names != Path::new(MACHINES_NAMES))?;
    Some(format!("{} {device}", server::boot_id()?))
}

/// A file that a crash has left half written counts as no note.
fn read() -> Option<OriginNote> {
    serde_json::from_slice(&fs::read(FILE).ok()?).ok()
}

fn write(note: &OriginNote) -> Result<(), AcceptError> {
    let write = || -> io::Result<()> { fs::write(FILE, serde_json::to_vec(note)?) };
    write().map_err(|error| AcceptError::Unwritable(error.to_string()))
}
