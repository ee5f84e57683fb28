//! Daily counters: the SQL function, and the worker that fetches their values from Redis.

mod draw;
mod memory;
#[allow(unsafe_code)]
mod sys;
mod worker;

pub use memory::set_memory_aside;
pub use worker::register_worker;
