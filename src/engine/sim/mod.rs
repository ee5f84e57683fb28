//! A seeded simulator. It runs the production engine in several backends, databases and servers,
//! breaks everything that the promises say may break, and has [`checker`] judge each ID.
//!
//! `SIM_SEED=n` runs one seed, and `SIM_SEEDS=n` the first n.

mod checker;
mod faults;
mod machine;
mod process;
mod scheduler;
mod store;
mod world;

use std::collections::BTreeMap;
use std::panic::catch_unwind;

use world::{Reached, World};

#[test]
fn the_promises_hold_under_every_fault() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let one = number("SIM_SEED");
    let seeds = one.map_or(0..number("SIM_SEEDS").unwrap_or(10_000), |seed| seed..seed + 1);
    let mut reached = BTreeMap::new();
    for seed in seeds.clone() {
        let run = catch_unwind(|| World::run(seed));
        for (what, times) in
            run.unwrap_or_else(|_| panic!("failed; repeat it with SIM_SEED={seed}"))
        {
            *reached.entry(what).or_insert(0) += times;
        }
    }
    println!("seeds {seeds:?} reached: {reached:#?}");
    for what in Reached::ALL.iter().filter(|_| one.is_none()) {
        assert!(reached.contains_key(what), "no seed reached {what:?}");
    }
}
