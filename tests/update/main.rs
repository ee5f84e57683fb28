//! From release 1.0.0, built from its commit, to today's files, while clients insert.

mod clients;
mod installation;
mod preloaded;
mod restore;
mod shop;
mod side_by_side;
