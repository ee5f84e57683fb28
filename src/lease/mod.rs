//! Leasing the worker ID from a store: the background worker, and the calls by which a superuser
//! vouches for a store or a fixed number. The rules are in `engine::lease`.

mod accept;
mod worker;

pub use accept::set_memory_aside;
pub use worker::register_worker;
