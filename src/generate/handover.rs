//! Carries the time of the last ID across a shutdown in a file, so that the next start need not wait.
//!
//! Every process that may have drawn an ID writes the file as it ends. So after a clean shutdown the file
//! covers all IDs. After a crash it may not, and neither does it on a server that replays another one's log.
//! That is why the file lies in `pg_snapshots`, which PostgreSQL empties whenever it starts any recovery.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;

use engine::base::time::UnixMs;
use engine::generator::bookkeeping::Handover;
use engine::generator::host::Host;

use super::host::{Postgres, SHARED};
use crate::sys::{library, server};

// PostgreSQL's processes run in the data directory.
const FILE: &str = "pg_snapshots/snowflake_id.handover";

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
    (rest == circumstances()?.as_bytes()).then(|| Handover {
        incarnation: i64::from_le_bytes(*incarnation),
        high_water: UnixMs(i64::from_le_bytes(*high_water)),
    })
}

/// Brings the file up to date, or else removes it, which only makes the first call after the next start wait.
pub fn leave() {
    if write().is_err() {
        let _ = fs::remove_file(FILE);
    }
}

fn write() -> io::Result<()> {
    // Overwrite in place, and look at the generator only under the file's lock. Otherwise a process that was
    // paused in between could replace a later time by an earlier one.
    let mut file = File::options().write(true).create(true).truncate(false).open(FILE)?;
    let circumstances = circumstances().ok_or(io::ErrorKind::Other)?;
    file.lock()?;
    let handover = {
        let _lock = Postgres.lock();
        SHARED.get().handover()
    };
    let Some(Handover { incarnation, high_water }) = handover else { return Ok(()) };
    let numbers = [incarnation, high_water.0].map(i64::to_le_bytes).concat();
    let bytes = [numbers, circumstances.into()].concat();
    file.write_all(&bytes)?;
    file.set_len(bytes.len() as u64)
}
