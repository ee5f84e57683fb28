//! The online path: `snowflake_online_plan`, `snowflake_online_undo` and the progress.

mod interruptions;
mod meanwhile;
mod refusals;
mod replication;
mod twins;
mod uuids;
