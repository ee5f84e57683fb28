//! How a background worker reaches the stores that servers share. `program` starts `snowflake_id_stores` (the
//! crate `stores`), which holds the stores' clients, and `link` talks to that process from a `thread`.

mod link;
mod program;
#[allow(unsafe_code)]
mod sys;
mod thread;

pub use link::StoreLink;
pub use sys::log_filter::install as hide_passwords_in_log;
pub use thread::StoreThread;
