//! What a background worker and the program with the clients say to each other, as lines of JSON.
//!
//! The program sends [`VERSION`] and the worker a [`Job`]. From then on the worker sends requests,
//! and the program answers each with a `Result` whose error is a `StoreError`.

use std::io::{self, BufRead, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::lease::protocol::Applicant;

/// A running server keeps its library but starts whichever program is installed. So raise this with
/// any change to a message, or to its meaning, that an earlier library would misunderstand.
pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Each `LeaseRequest` gets a `LeaseReply`.
    Lease { url: String, applicant: Applicant },
    /// Each [`CounterRequest`] gets a [`CounterReply`].
    Counters { url: String },
}

/// Takes up to `size` values of the Redis counter `name`, none of them above `limit`.
#[derive(Serialize, Deserialize)]
pub struct CounterRequest {
    pub name: Vec<u8>,
    pub size: i64,
    pub limit: i64,
}

/// How many values were taken and the last of them, or `None` if the key holds no counter.
pub type CounterReply = Option<(u32, u32)>;

pub fn send(output: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    output.write_all(&line)?;
    output.flush()
}

/// `None` once the other side has closed the connection.
pub fn receive<T: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<Option<T>> {
    let mut line = String::new();
    if input.read_line(&mut line)? == 0 {
        return Ok(None);
    }
    // The parser's own error could quote a password.
    serde_json::from_str(&line).map_err(|_| io::ErrorKind::InvalidData.into())
}
