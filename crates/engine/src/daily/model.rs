//! The table under interleavings of every atomic access, while entries and blocks change hands.

use std::sync::Arc;

use shuttle::scheduler::PctScheduler;
use shuttle::sync::Mutex;
use shuttle::{Config, Runner, thread};

use super::holders::{Admission, Claim, Holders};
use super::limits::MAX_COUNTER;
use super::second::Second;
use super::source::Source;
use super::table::{Need, Table};
use crate::base::time::SteadyMs;
use crate::generator::shares::Tenant;

const LAST: Second = Second(1000);

fn explore(scenario: fn()) {
    Runner::new(PctScheduler::new_from_seed(1, 4, 20_000), Config::default()).run(scenario);
}

fn need(table: &Table, key: u8, second: i64, source: Source) -> Need {
    Need { key: table.fingerprint(&[key]), second: Second(second), source }
}

/// Draws an ID for `key`, with the clock at `second` and the mark at `mark`. Keys 2 and 3 belong to a second
/// database, which has the right to take an entry that the first database is using.
fn draw(
    (table, lock): &(Table, Mutex<Holders>),
    key: u8,
    second: i64,
    mark: i64,
) -> Option<(u8, i64)> {
    let need = need(table, key, second, Source::SHARED_MEMORY);
    let take = || table.find(need.key)?.take(need, LAST).map(|id| (key, id));
    take().or_else(|| {
        let (tenant, steady) = (Tenant::new(u32::from(key / 2) + 1, 1), SteadyMs(0));
        let claim = Claim { tenant, mark: Second(mark).start(), now: need.second.start(), steady };
        let holders = lock.lock().unwrap();
        let is_ready = holders.admit(table, need, claim) == Admission::Admitted
            && table.grant_rest_of_day(need);
        drop(holders);
        is_ready.then(take)?
    })
}

#[test]
fn an_entry_that_changes_hands_during_a_call_repeats_no_id() {
    explore(|| {
        let world = Arc::new((Table::new([7; 16]), Mutex::default()));
        let mut ids: Vec<_> = [0, 1].iter().flat_map(|&key| draw(&world, key, 10, 10)).collect();
        assert_eq!(ids.len(), 2);
        // Thread 1 has a stale clock. In thread 2, keys 2 and 3 evict keys 0 and 1. In thread 3, key 0
        // returns.
        let calls =
            [[(0, 10, 10), (0, 10, 11)], [(2, 10, 10), (3, 11, 11)], [(0, 11, 12), (0, 10, 12)]];
        let threads = calls.map(|calls| {
            let world = world.clone();
            thread::spawn(move || calls.map(|(key, second, mark)| draw(&world, key, second, mark)))
        });
        ids.extend(threads.into_iter().flat_map(|thread| thread.join().unwrap()).flatten());
        // A call may get no ID because another took its entry, but at least one call must succeed.
        assert!(ids.len() > 2, "{ids:x?}");
        // Afterwards every key goes on, above its earlier IDs.
        for key in 0..4 {
            let second = 100 + i64::from(key);
            let last = draw(&world, key, second, second).expect("an idle entry gives way");
            assert!(ids.iter().filter(|(other, _)| *other == key).all(|&id| id < last));
        }
        ids.sort_unstable();
        assert!(ids.is_sorted_by(|a, b| a < b), "{ids:x?}");
    });
}

#[test]
fn no_call_takes_a_value_from_between_two_blocks() {
    explore(|| {
        let table = Arc::new(Table::new([7; 16]));
        let need = need(&table, 0, 10, Source(1));
        table.reassign(0, need, need.second);
        table.deliver(need, 1..=1, SteadyMs(0));
        let threads = [(); 2].map(|()| {
            let table = table.clone();
            thread::spawn(move || [(); 2].map(|()| table.find(need.key)?.take(need, LAST)))
        });
        table.deliver(need, 50..=51, SteadyMs(0));
        let ids = threads.into_iter().flat_map(|thread| thread.join().unwrap()).flatten();
        // Whatever the threads left of the second block is still there.
        let rest = std::iter::from_fn(|| table.find(need.key)?.take(need, LAST));
        let mut counters: Vec<_> = ids.chain(rest).map(|id| id & MAX_COUNTER).collect();
        counters.sort_unstable();
        assert!(counters == [1, 50, 51] || counters == [50, 51], "{counters:?}");
    });
}
