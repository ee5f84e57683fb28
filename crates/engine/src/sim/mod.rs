//! A seeded simulator. It runs the production engine in several backends, databases and servers,
//! breaks everything that the promises say may break, and has a checker judge each ID. Each run ends
//! by healing every fault, after which IDs must flow again.
//!
//! `SIM_SEED=n` runs one seed, `SIM_SEEDS=n` the first n, and `SIM_SECONDS=n` fresh ones for so long.

mod admin;
mod checker;
mod client;
mod counter_worker;
mod fault;
mod injection;
mod lease_worker;
mod machine;
mod process;
mod reached;
mod recovery;
mod scene;
mod scheduler;
mod store;
mod store_connection;
mod tasks;
mod world;

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::rc::Rc;
use std::time::Instant;

use reached::Reached;
use world::World;

const MOST_FAILURES: u32 = 20;

fn run(seed: u64) -> BTreeMap<Reached, u64> {
    let world = Rc::new(World::new(seed));
    if std::env::var("SIM_SEED").is_ok() {
        println!("{}", world.describe());
    }
    (0..world.machines.len()).for_each(|machine| injection::boot(&world, machine));
    scheduler::run_with_faults(&world);
    recovery::heal_and_expect_ids(&world);
    // Each task holds an `Rc` of the world, which holds the tasks. Break that cycle, or the world would leak.
    world.tasks.clear();
    world.reached.take()
}

fn seeds() -> Box<dyn Iterator<Item = u64>> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    if let Some(seed) = number("SIM_SEED") {
        return Box::new(std::iter::once(seed));
    }
    let Some(seconds) = number("SIM_SECONDS") else {
        return Box::new(0..number("SIM_SEEDS").unwrap_or(10_000));
    };
    let began = Instant::now();
    Box::new((fastrand::u64(..1 << 62)..).take_while(move |_| began.elapsed().as_secs() < seconds))
}

#[test]
fn the_promises_hold_under_every_fault() {
    let (mut reached, mut runs, mut failed) = (BTreeMap::new(), 0, 0);
    for seed in seeds() {
        let run = catch_unwind(|| run(seed)).unwrap_or_else(|_| {
            println!("failed; repeat it with SIM_SEED={seed}");
            failed += 1;
            BTreeMap::new()
        });
        run.into_iter().for_each(|(what, times)| *reached.entry(what).or_insert(0) += times);
        runs += 1;
        if failed == MOST_FAILURES {
            break;
        }
    }
    assert_eq!(failed, 0, "seeds that failed, out of {runs}");
    println!("{runs} seeds reached: {reached:#?}");
    for what in Reached::ALL.iter().filter(|_| runs != 1) {
        assert!(reached.contains_key(what), "no seed reached {what:?}");
    }
}
