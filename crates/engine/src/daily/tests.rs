//! Tests of the table and the mailbox, under any sequence of keys, clock readings and sources.

use proptest::collection::vec;
use proptest::prelude::*;

use super::holders::{Admission, Claim, Holders};
use super::limits::MAX_COUNTER;
use super::mailbox::{CHANNELS, Progress};
use super::second::Second;
use super::source::Source;
use super::state::DailyState;
use super::table::{Block, Need};
use crate::base::time::SteadyMs;
use crate::generator::shares::Tenant;
use crate::id::layout::tests::seeded;

const MIDNIGHT: i64 = 1000 * 86_400;
const REDIS: Source = Source(1);

fn need(state: &DailyState, key: u8, second: i64, source: Source) -> Need {
    Need { key: state.table.fingerprint(&[key]), second: Second(second), source }
}

fn claim(database: u32, now: Second, mark: Second, steady_ms: i64) -> Claim {
    let (tenant, steady) = (Tenant::new(database, 1), SteadyMs(steady_ms));
    Claim { tenant, mark: mark.start(), now: now.start(), steady }
}

/// One random call: a database, a key, a second relative to midnight, and the first value of the block that
/// Redis would give (`None` if the call does not use Redis).
fn step() -> impl Strategy<Value = (u32, u8, i64, Option<i64>)> {
    (1..3u32, 0..4u8, -4..4i64, proptest::option::of(1..8i64))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_keys_ids_grow_and_a_block_stays_on_its_day(steps in vec(step(), 1..60)) {
        let (state, mut mark, mut last_ids) = (DailyState::new([7; 16]), Second(0), [0; 4]);
        let (table, holders, mut blocks) = (&state.table, Holders::default(), Vec::new());
        for (database, key, offset, start) in steps {
            let source = start.map_or(Source::SHARED_MEMORY, |_| REDIS);
            let need = need(&state, key, MIDNIGHT + offset, source);
            mark = mark.max(need.second);
            if holders.admit(table, need, claim(database, need.second, mark, 0)) != Admission::Admitted {
                continue;
            }
            let entry = table.find(need.key).unwrap();
            let refill = Need { second: need.second.max(entry.second()), ..need };
            match start {
                _ if entry.can_meet(need) => {}
                None => prop_assert!(table.grant_rest_of_day(refill)),
                Some(start) => {
                    blocks.push((key, refill.second.day(), start..=start + 2));
                    table.deliver(refill, start..=start + 2, SteadyMs(0));
                }
            }
            let Some(id) = entry.take(need, Second(2 * MIDNIGHT)) else {
                prop_assert_eq!((source, refill.second), (REDIS, Second(MIDNIGHT - 1)));
                continue;
            };
            let (second, counter) = (Second::of_id(id), id & MAX_COUNTER);
            prop_assert!(id > last_ids[usize::from(key)] && second >= need.second && counter > 0);
            last_ids[usize::from(key)] = id;
            let is_fetched = |(of, day, block): &(u8, _, Block)| {
                (*of, *day) == (key, second.day()) && block.contains(&counter)
            };
            prop_assert!(source != REDIS || blocks.iter().any(is_fetched));
        }
    }
}

#[test]
fn blocks_double_under_load_and_shrink_at_rest() {
    let state = DailyState::new([7; 16]);
    let need = need(&state, 0, MIDNIGHT, REDIS);
    assert!(state.table.reassign(0, need, need.second));
    let (entry, mut now) = (state.table.find(need.key).unwrap(), SteadyMs(60_000));
    let sizes = [0, 1, 1, 1, 100, 250, 500, 60_000].map(|rest_ms| {
        now = now + rest_ms;
        let size = entry.demand(now);
        state.table.deliver(need, 1..=size, now);
        size
    });
    assert_eq!(sizes, [1, 2, 4, 8, 16, 16, 8, 1]);
}

#[test]
fn an_answer_from_before_a_rewind_is_dropped() {
    let state = DailyState::new([7; 16]);
    let (DailyState { table, mailbox, .. }, now) = (&state, SteadyMs(0));
    let ahead = need(&state, 1, MIDNIGHT + 3600, REDIS);
    state.follow(ahead.second.start());
    assert!(table.reassign(0, ahead, ahead.second));
    let asker = (&Holders::default(), Tenant::new(1, 1));
    assert!(matches!(mailbox.ask(table, asker, (&[1], ahead), None, now), Progress::Posted(_)));
    let requests = mailbox.collect(REDIS);

    state.follow(Second(MIDNIGHT).start());
    mailbox.answer(table, &requests[0], Ok(1..=1), now);
    assert_eq!(table.find(ahead.key).unwrap().second(), Second(MIDNIGHT + 1));
}

#[test]
fn taking_busy_entries_runs_no_faster_than_time_while_the_clock_is_behind() {
    let (state, holders) = (DailyState::new([7; 16]), Holders::default());
    let admit = |database, key, mark, steady_ms| {
        let claim = claim(database, Second(MIDNIGHT - 3600), Second(mark), steady_ms);
        holders.admit(&state.table, need(&state, key, mark, REDIS), claim)
    };
    assert_eq!([0, 1].map(|key| admit(1, key, MIDNIGHT, 0)), [const { Admission::Admitted }; 2]);
    assert_eq!(admit(1, 2, MIDNIGHT, 0), Admission::Full);
    assert_eq!(admit(2, 2, MIDNIGHT, 0), Admission::Admitted);
    // Taking an entry moved key 2 into the next second. There the second database takes the other entry too.
    assert_eq!(admit(2, 3, MIDNIGHT + 1, 0), Admission::Admitted);
    assert_eq!(admit(1, 0, MIDNIGHT + 1, 999), Admission::Later);
    assert_eq!(admit(1, 0, MIDNIGHT + 1, 1000), Admission::Admitted);
}

#[test]
fn one_role_leaves_a_channel_to_another_role_and_one_to_another_database() {
    let (holders, mut open) = (Holders::default(), Vec::new());
    let taken = [(1, 1), (1, 2), (1, 3), (2, 1)].map(|(database, role)| {
        let before = open.len();
        while open.len() < CHANNELS
            && holders.take_channel(open.len(), &open, Tenant::new(database, role))
        {
            open.push(open.len());
        }
        open.len() - before
    });
    assert_eq!(taken, [CHANNELS - 2, 1, 0, 1]);
}
