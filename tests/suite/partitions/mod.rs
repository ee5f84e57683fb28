//! Calendar partitions over an ID column.

mod create;
mod maintain;
mod surroundings;
mod table;
