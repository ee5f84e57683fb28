//! What is peculiar to one store.

mod ensemble;
mod etcd;
mod libpq;
mod postgresql;
mod redis;
mod zookeeper;
