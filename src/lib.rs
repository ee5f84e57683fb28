//! The PostgreSQL extension `snowflake_id`: SQL entry points, settings and background workers. The rules
//! behind them are in the crate `engine`. Each feature has a folder. All `unsafe` is in the folders named
//! `sys`, behind safe functions: `src/sys` has what several features need, and a feature's own has the rest.

#![deny(unsafe_code, unsafe_op_in_unsafe_fn, clippy::undocumented_unsafe_blocks)]

mod daily;
mod generate;
mod id;
mod install;
mod lease;
mod settings;
mod stores;
#[allow(unsafe_code)]
mod sys;
mod time_query;

use sys::local::MainThread;
use sys::preload;

pgrx::pg_module_magic!(name);

#[pgrx::pg_guard]
pub extern "C-unwind" fn _PG_init() {
    MainThread::claim();
    generate::install();
    time_query::install();
    settings::define();
    if preload::is_under_way() {
        preload::install(started);
        stores::hide_passwords_in_log();
        lease::register_worker();
        daily::register_worker();
    }
}

fn started() {
    generate::started();
    lease::set_memory_aside();
    daily::set_memory_aside();
}
