//! The program `snowflake_id_stores`, which holds the stores' clients.
//!
//! Only the extension's background workers start it. So no connection loads the clients, and one
//! build serves every version of PostgreSQL.

#![forbid(unsafe_code)]

use std::io::{stdin, stdout};
use std::process::ExitCode;

/// The few parts of the engine that the clients need.
#[allow(dead_code, reason = "the library uses the rest")]
mod engine {
    pub mod base {
        pub mod time;
    }

    pub mod lease {
        pub mod assign;
        pub mod protocol;
        pub mod records;
    }
}

mod store {
    pub mod clients;
    #[allow(dead_code, reason = "the library uses the rest")]
    pub mod url;
    pub mod wire;
}

fn main() -> ExitCode {
    // In a container the postmaster may inherit this process, and would take any status above 1,
    // such as a panic's, for the crash of a backend.
    match std::panic::catch_unwind(|| store::clients::serve(stdin().lock(), stdout().lock())) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
