//! What every store must do. Each test here runs on all five.

mod addresses;
mod copies;
mod fencing;
mod getting_started;
mod pool;
mod store_faults;
mod worker;
