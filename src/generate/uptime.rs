//! What happened before the library was loaded: when the server came up, and what its clock read.

use engine::base::time::{NS_PER_MS, SteadyMs};
use engine::generator::clock::Reading;

use crate::sys::{clock, server};

/// The steady time just after the process `pid` started, if `/proc` tells it.
fn started(pid: i32) -> Option<SteadyMs> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The start is field 22. Count from the end of field 2, the program's name, which may hold spaces.
    let ticks: i64 = stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()?;
    let started = SteadyMs(((ticks + 1) * 1000).checked_div(server::clock_ticks_per_second())?);
    (ticks > 0).then_some(started)
}

/// What the wall clock and the steady clock read when `process` started.
fn began(process: server::Process) -> Option<Reading> {
    let wall_ns = process.started_at.floor().0.saturating_mul(NS_PER_MS);
    Some(Reading { wall_ns, steady_ns: started(process.pid)?.0 * NS_PER_MS })
}

fn clocks_now() -> Reading {
    Reading { wall_ns: clock::wall_ns(), steady_ns: clock::steady_ns() }
}

/// The clocks at the start of this incarnation, against which even the first call can detect a leap.
///
/// The postmaster outlives a crash, so a leap since its start may have been accepted long ago. The WAL writer
/// starts anew after a crash. So of their two readings, take the one whose wall clock is set further ahead.
pub fn clocks_at_start() -> Reading {
    let both = || Some([began(server::postmaster())?, began(server::wal_writer()?)?]);
    let later_clock = both().into_iter().flatten().max_by_key(|reading| reading.offset_ns());
    later_clock.unwrap_or_else(clocks_now)
}

/// When the server began to take writes, or any later moment. A later one makes the first call wait longer.
pub fn came_up() -> SteadyMs {
    let now = clocks_now();
    // Use the shorter uptime of the two clocks, because some sandboxes make up a process's start time.
    let since = |then: Reading| (now.wall_ns - then.wall_ns).min(now.steady_ns - then.steady_ns);
    let up_ns = server::wal_writer().and_then(began).map_or(0, since);
    now.steady() - up_ns.max(0) / NS_PER_MS
}
