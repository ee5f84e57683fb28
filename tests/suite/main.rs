//! Black-box tests against real servers, one file per behaviour.

mod adopt;
mod catalog;
mod clock;
mod containers;
mod crash;
mod daily;
mod decode;
mod failover;
mod feed;
mod flash_sale;
mod generate;
mod generator_names;
mod hostile_input;
mod import;
mod layout;
mod lease;
mod live_layouts;
mod manifests;
mod manual;
mod moving;
mod partitions;
mod portable;
mod public;
mod settings;
mod time_queries;
mod trusted;
