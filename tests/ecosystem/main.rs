//! Tests with other programs: drivers, poolers, schedulers and cluster managers. They run against
//! Debian's PostgreSQL only, for which those programs are packaged.

mod django;
mod monitoring;
mod node;
mod online;
mod patroni;
mod pg_cron;
mod pooling;
mod replication;
mod sqlalchemy;
