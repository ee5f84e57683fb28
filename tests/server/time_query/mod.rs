//! Queries on an ID's time use the key, give the right rows, and leave other queries alone.

mod answers;
mod calendar;
mod counter_keys;
mod left_out;
mod never_worse;
mod order;
pub mod other_scans;
mod parallel;
mod planning_cost;
mod ranges;
mod shop;
mod twin;
mod twin_queries;
mod unrelated;
