//! What a background worker and the program `snowflake_id_stores` say to each other, as lines of JSON.
//!
//! First the program sends [`VERSION`], and the worker sends a [`Job`]. From then on the worker sends
//! requests, and the program answers each with a `Result` whose error is a `StoreError`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::lease::protocol::Applicant;

/// During an upgrade, a running library of release 1.1.0 starts the newly installed program, and checks this
/// number. Raise it with any change to a message, or to its meaning, that such a library would misunderstand.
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

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("every message can be written as JSON");
    line.push(b'\n');
    line
}

/// `None` if the line is no such message. The parser's error is dropped, as it could quote a password.
pub fn decode<T: DeserializeOwned>(line: &str) -> Option<T> {
    serde_json::from_str(line).ok()
}
