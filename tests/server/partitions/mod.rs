//! Calendar partitions over an ID column.

mod create;
mod default_rows;
mod keep;
mod maintain;
mod row_security;
mod settings;
mod surroundings;
mod table;
