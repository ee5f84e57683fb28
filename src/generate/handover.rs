//! Carries the time of the last ID across a shutdown in a file, so that the next start need not wait.
//!
//! A process voids the file before its first ID, and holds a shared lock on it for the rest of its life. The
//! last one to end writes the file again. So a file that is not void covers every ID of this server, however
//! the server has stopped. It does not cover IDs that come from another server's log. That is why it lies in
//! `pg_snapshots`, which PostgreSQL empties whenever it starts any recovery.

use std::cell::Cell;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};

use engine::base::time::UnixMs;
use engine::generator::bookkeeping::Handover;
use engine::generator::host::Host;

use super::host::{BOOKKEEPING, Postgres, SHARED};
use super::sys::callbacks;
use crate::sys::{library, server};

// PostgreSQL's processes run in the data directory.
const FILE: &str = "pg_snapshots/snowflake_id.handover";
/// The file starts with the incarnation, which is never zero.
const VOID: [u8; 8] = [0; 8];

thread_local!(static HELD: Cell<Option<File>> = const { Cell::new(None) });

/// What must be the same when the file is read. It is never flushed, so it counts only until the machine
/// restarts. A copy of it does not count, since the original server may have gone on. And an earlier release
/// draws IDs without writing it, so the library must be the one that was installed before the server started.
fn circumstances() -> Option<String> {
    let (file, library) = (fs::metadata(FILE).ok()?, fs::metadata(library::path()).ok()?);
    let installed = UnixMs(library.ctime() * 1000 + library.ctime_nsec() / 1_000_000);
    let boot = server::boot_id().filter(|_| installed < server::postmaster().started_at.floor())?;
    Some(format!("{boot} {installed} {} {:?}", file.ino(), file.created().ok()))
}

/// What the last incarnation that drew IDs has left.
pub fn receive() -> Option<Handover> {
    let bytes = fs::read(FILE).ok()?;
    let (incarnation, rest) = bytes.split_first_chunk()?;
    let (high_water, rest) = rest.split_first_chunk()?;
    (*incarnation != VOID && rest == circumstances()?.as_bytes()).then(|| Handover {
        incarnation: i64::from_le_bytes(*incarnation),
        high_water: UnixMs(i64::from_le_bytes(*high_water)),
    })
}

/// Call this once in each process, before it draws an ID.
pub fn join() {
    // The first process of an incarnation reads the file here, before it is voided.
    BOOKKEEPING.get();
    callbacks::at_exit(leave);
    HELD.set(hold().inspect_err(|_| remove()).ok());
}

fn hold() -> io::Result<File> {
    let file = File::options().write(true).create(true).truncate(false).open(FILE)?;
    // This waits at most for one other process to write a hundred bytes.
    file.lock_shared()?;
    file.write_all_at(&VOID, 0)?;
    Ok(file)
}

fn leave() {
    // If the file has been removed, another one may have taken its place, written without this process's IDs.
    let held = HELD.take().filter(|file| file.metadata().is_ok_and(|about| about.nlink() > 0));
    if held.is_none_or(|file| write_if_last(&file).is_err()) {
        remove();
    }
}

/// Without the file, the first call after the next start only has to wait.
fn remove() {
    let _ = fs::remove_file(FILE);
}

fn write_if_last(file: &File) -> io::Result<()> {
    file.unlock()?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(()),
        locked => locked?,
    }
    let handover = {
        let _lock = Postgres.lock();
        SHARED.get().handover()
    };
    let Some((Handover { incarnation, high_water }, circumstances)) = handover.zip(circumstances())
    else {
        return Ok(());
    };
    let rest = [&high_water.0.to_le_bytes(), circumstances.as_bytes()].concat();
    file.write_all_at(&rest, VOID.len() as u64)?;
    file.set_len((VOID.len() + rest.len()) as u64)?;
    // Write the incarnation last, so that the file stays void if the process dies halfway.
    file.write_all_at(&incarnation.to_le_bytes(), 0)
}
