//! A background worker's connection to the program `snowflake_id_stores`, which is started on first use.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::Duration;

use engine::lease::protocol::StoreError;
use engine::wire::{self, Job};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::program;

/// How long to wait for a reply. The program's own timeouts are much shorter, but do not cover DNS look-ups.
const PATIENCE: Duration = Duration::from_secs(60);

/// A connection to the stores' program. `ask` blocks, so only a `StoreThread` may call it.
pub struct StoreLink {
    job: Job,
    running: Option<RunningProgram>,
}

struct RunningProgram {
    socket: BufReader<UnixStream>,
    process: Child,
}

impl StoreLink {
    pub fn new(job: Job) -> Self {
        Self { job, running: None }
    }

    /// After an error the request may or may not have taken effect.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<T, StoreError> {
        let running = self.running.take().map_or_else(|| RunningProgram::start(&self.job), Ok);
        let mut running = running.map_err(broken)?;
        let reply = running.send(request).and_then(|()| running.receive()).map_err(broken)?;
        self.running = Some(running);
        reply
    }
}

impl RunningProgram {
    fn start(job: &Job) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE))?;
        let mut running =
            Self { socket: BufReader::new(ours), process: program::start(theirs.into())? };
        // Ignore the version: `program::start` runs only the program that was built with this library.
        let _version: u32 = running.receive()?;
        running.send(job)?;
        Ok(running)
    }

    fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.socket.get_mut().write_all(&wire::encode(message))
    }

    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let line = (&mut self.socket).lines().next().ok_or(ErrorKind::UnexpectedEof)??;
        wire::decode(&line).ok_or(ErrorKind::InvalidData.into())
    }
}

impl Drop for RunningProgram {
    fn drop(&mut self) {
        // Both fail only if the process is gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn broken(error: io::Error) -> StoreError {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => {
            StoreError::Unreachable(format!("no answer within {} s", PATIENCE.as_secs()))
        }
        _ => StoreError::NoClient(format!("{} failed: {error}", program::NAME)),
    }
}
