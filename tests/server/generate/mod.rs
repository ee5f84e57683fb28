//! Generating IDs: clocks, crashes, settings, shared memory and the reservation.

mod calls;
mod clock;
mod copy_warning;
mod crash;
mod failover;
mod flushes;
mod generator_names;
mod live_layouts;
mod reservation;
mod settings;
mod shared_memory;
mod shutdown;
