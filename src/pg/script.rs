//! Hands the install script, which `build.rs` has joined, to `cargo pgrx`.

include!(concat!(env!("OUT_DIR"), "/script.rs"));
