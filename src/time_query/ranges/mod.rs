//! Turns conditions on an ID's time into ranges of the key.
//!
//! `rewrite` goes through a relation's filters. `conditions` knows each form of condition that has a
//! range, so a new form goes there, or into `calendar` if it is a further step such as a cast to a date.

mod bounds;
pub mod budget;
mod calendar;
mod calendar_bounds;
mod conditions;
mod filter;
mod key_range;
pub mod rewrite;
pub mod scans;
