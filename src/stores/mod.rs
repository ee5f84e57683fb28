//! The way from a background worker to the stores that servers share. The worker starts the
//! `program` with the stores' clients, which is the crate `stores`, and talks to it over a `link`.

mod link;
mod program;
#[allow(unsafe_code)]
mod sys;

pub use link::StoreLink;
pub use sys::log_filter::install as hide_passwords_in_log;
