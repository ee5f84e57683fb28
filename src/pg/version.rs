//! Tells an update script which library this process has loaded.

use pgrx::prelude::*;

#[pg_extern(sql = false)]
fn library_version() -> &'static str {
    env!("CARGO_PKG_VERSION")
}
