//! Daily counters: the SQL function, and the worker that fetches their values from Redis.

mod draw;
pub mod memory;
pub mod worker;
