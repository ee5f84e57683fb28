//! From each earlier release, built from its commit, to today's files, while clients insert.

mod captures;
mod catalog;
mod clients;
mod installation;
mod mixed_pool;
mod portable;
mod preloaded;
mod restarted;
mod restore;
mod shop;
mod side_by_side;

const RELEASES: [&str; 2] = ["1.0.0", "1.1.0"];
