//! The program `snowflake_id_stores`, which holds a client for each kind of store.
//!
//! Only the extension's background workers start this program, so ordinary backends never load the
//! clients or TLS. The module `serve` answers the requests that arrive on standard input.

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
    // Never exit with a status above 1, such as a panic's 101. In a container the postmaster may be process 1
    // and inherit this process. It would take that status for a backend's crash and restart the server.
    match std::panic::catch_unwind(serve::serve) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
