//! `snowflake_id_at`: keys for rows of the past.

mod alone;
mod refusals;
mod surveys;
mod table;
mod together;
