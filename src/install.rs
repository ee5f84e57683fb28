//! What installing and updating the extension need from the library.

use pgrx::prelude::*;

// Gives `cargo pgrx` the install script, which `build.rs` has assembled from the files in `sql/`.
#[cfg(feature = "scripts")]
#[allow(long_running_const_eval, reason = "pgrx copies the script byte by byte")]
mod script {
    include!(concat!(env!("OUT_DIR"), "/install_script.rs"));
}

/// Tells an update script which library this process has loaded.
#[pg_extern(sql = false)]
fn library_version() -> &'static str {
    env!("CARGO_PKG_VERSION")
}
