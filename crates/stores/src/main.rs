//! The program `snowflake_id_stores`, which holds a client for each kind of store.
//!
//! Only the extension's background workers start it, so no connection has to load the clients or
//! TLS. It reads the messages of `engine::wire` from its standard input, and `serve` answers them.

#![forbid(unsafe_code)]

mod addresses;
mod documents;
mod etcd;
mod files;
mod format;
mod http;
mod kubernetes;
mod postgresql;
mod redis;
mod serve;
mod tls;
mod url;
mod zookeeper;

use std::process::ExitCode;

fn main() -> ExitCode {
    // In a container the postmaster may inherit this process, and would take any status above 1,
    // such as a panic's, for the crash of a backend.
    match std::panic::catch_unwind(serve::serve) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
