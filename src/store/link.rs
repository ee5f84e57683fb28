//! A worker's connection to the program with the clients, which it starts on first use.

use std::io::{self, BufReader, ErrorKind};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::url::{RedisUrl, StoreUrl};
use super::wire::{self, Job};
use crate::engine::lease::protocol::StoreError;

/// Its file lies beside the library's.
const PROGRAM: &str = "snowflake_id_stores";
/// The clients have much shorter limits of their own, for all but the look-up of a host's name.
const PATIENCE: Duration = Duration::from_secs(60);

/// Its methods block, so use it on a thread that may be left behind.
pub struct StoreLink {
    program: PathBuf,
    job: Job,
    running: Option<RunningProgram>,
}

struct RunningProgram {
    socket: BufReader<UnixStream>,
    /// This is `None` after `cargo pgrx install`, where a thread takes the program's place.
    process: Option<Child>,
}

impl StoreLink {
    pub fn new(library: &Path, job: Job) -> Self {
        Self { program: library.with_file_name(PROGRAM), job, running: None }
    }

    /// After an error the request may or may not have taken effect.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<T, StoreError> {
        let mut running = self.running.take().map_or_else(|| self.start(), Ok)?;
        let reply = running.send(request).and_then(|()| running.receive()).map_err(broken)?;
        self.running = Some(running);
        reply
    }

    fn start(&self) -> Result<RunningProgram, StoreError> {
        match &self.job {
            Job::Lease { url, .. } => drop(url.parse::<StoreUrl>()?),
            Job::Counters { url } => drop(url.parse::<RedisUrl>()?),
        }
        let mut running = RunningProgram::start(&self.program).map_err(|error| {
            StoreError::NoClient(format!("cannot start {}: {error}", self.program.display()))
        })?;
        let version: u32 = running.receive().map_err(broken)?;
        if version != wire::VERSION {
            let why = format!("{PROGRAM} is of another release than the library that is loaded");
            return Err(StoreError::NoClient(why));
        }
        running.send(&self.job).map_err(broken)?;
        Ok(running)
    }
}

impl RunningProgram {
    fn start(program: &Path) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE))?;
        Ok(Self { socket: BufReader::new(ours), process: launch(program, theirs)? })
    }

    fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        wire::send(self.socket.get_mut(), message)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        wire::receive(&mut self.socket)?.ok_or(ErrorKind::UnexpectedEof.into())
    }
}

impl Drop for RunningProgram {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            // Both fail only if the process is gone already.
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

/// The program inherits this thread's blocked signals. So it outlives the signal that a shutdown
/// sends to the worker's process group, gives the number back, and ends when the socket closes.
#[cfg(not(feature = "cargo-pgrx"))]
fn launch(program: &Path, socket: UnixStream) -> io::Result<Option<Child>> {
    let socket = std::os::fd::OwnedFd::from(socket);
    std::process::Command::new(program).stdin(socket.try_clone()?).stdout(socket).spawn().map(Some)
}

/// `cargo pgrx install` installs one file only, so there a thread takes the program's place.
#[cfg(feature = "cargo-pgrx")]
fn launch(_program: &Path, socket: UnixStream) -> io::Result<Option<Child>> {
    let serve = move || super::clients::serve(BufReader::new(&socket), &socket);
    std::thread::Builder::new().spawn(serve).map(|_| None)
}

fn broken(error: io::Error) -> StoreError {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => {
            StoreError::Unreachable(format!("no answer within {} s", PATIENCE.as_secs()))
        }
        _ => StoreError::NoClient(format!("{PROGRAM} failed: {error}")),
    }
}
