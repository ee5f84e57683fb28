//! Black-box tests against real servers, with a folder for each feature.

mod daily;
mod generate;
mod id;
mod import;
mod install;
mod lease;
mod manual;
mod migrate;
mod partitions;
mod portable;
mod rights;
mod time_query;
