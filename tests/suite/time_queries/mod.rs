//! Queries on an ID's time use the key, give the right rows, and leave other queries alone.

mod answers;
mod calendar;
mod never_worse;
mod order;
mod ranges;
mod shop;
mod twin;
mod unrelated;
