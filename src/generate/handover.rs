//! Carries the time of the last ID across a shutdown in a file, so that the next start need not wait.
//!
//! Only the postmaster outlives every process that draws IDs, so this needs preloading. The file
//! also holds a copy of `pg_control`, which every start changes. If that still matches, nothing has
//! run in this data directory since. Without a file that matches, the first call waits as usual.

use std::cell::Cell;
use std::fs;
use std::path::Path;

use engine::base::time::UnixMs;
use engine::generator::bookkeeping::Handover;

// PostgreSQL's processes run in the data directory.
const FILE: &str = "pg_stat/snowflake_id.handover";
const CONTROL_FILE: &str = "global/pg_control";

thread_local!(static RECEIVED: Cell<Option<Handover>> = const { Cell::new(None) });

/// The handover that the postmaster read from the file as it started this incarnation.
pub fn received() -> Option<Handover> {
    RECEIVED.get()
}

pub fn receive() {
    // Ignore the file in recovery: another server's WAL may bring in IDs that the file does not cover.
    let is_recovering = ["standby.signal", "recovery.signal"].iter().any(|f| Path::new(f).exists());
    RECEIVED.set(read().filter(|_| !is_recovering));
    let _ = fs::remove_file(FILE);
}

fn read() -> Option<Handover> {
    let bytes = fs::read(FILE).ok()?;
    let (incarnation, rest) = bytes.split_first_chunk()?;
    let (high_water, control) = rest.split_first_chunk()?;
    (control == fs::read(CONTROL_FILE).ok()?).then(|| Handover {
        incarnation: i64::from_le_bytes(*incarnation),
        high_water: UnixMs(i64::from_le_bytes(*high_water)),
    })
}

/// Writes the file. A failure is not reported, as it only makes the first call after the next start wait.
pub fn leave(Handover { incarnation, high_water }: Handover) {
    let numbers = [incarnation, high_water.0].map(i64::to_le_bytes).concat();
    let _ = fs::read(CONTROL_FILE).and_then(|control| fs::write(FILE, [numbers, control].concat()));
}
