//! Starts the program `snowflake_id_stores`, of which the library carries a copy.
//!
//! `make install` also puts the program beside the library, because some systems forbid or report running a
//! program from memory. That file is used only if it equals the copy: it is missing after `cargo pgrx
//! install`, and belongs to another release between an upgrade and the restart.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::sys::library;

pub const NAME: &str = "snowflake_id_stores";
static BYTES: &[u8] = include_bytes!(env!("STORES_PROGRAM"));

/// The program inherits this thread's blocked signals. So it survives the signal that a shutdown sends to the
/// worker's process group, and can still release the lease. It ends when `socket` closes.
pub fn start(socket: OwnedFd) -> io::Result<Child> {
    let run = |path: &Path| {
        Command::new(path).arg0(NAME).stdin(socket.try_clone()?).stdout(socket.try_clone()?).spawn()
    };
    let installed = library::path().with_file_name(NAME);
    if fs::read(&installed).is_ok_and(|bytes| bytes == BYTES)
        && let Ok(child) = run(&installed)
    {
        return Ok(child);
    }
    let mut copy = File::from(memfd_create(NAME, MFdFlags::MFD_CLOEXEC)?);
    copy.write_all(BYTES)?;
    run(format!("/proc/self/fd/{}", copy.as_raw_fd()).as_ref())
}
