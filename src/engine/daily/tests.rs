//! The table and the mailbox, through any history of keys, clocks and sources.

use proptest::collection::vec;
use proptest::prelude::*;

use super::limits::MAX_COUNTER;
use super::mailbox::Progress;
use super::second::Second;
use super::source::Source;
use super::state::DailyState;
use super::table::{Block, Need};
use crate::engine::base::time::SteadyMs;
use crate::engine::id::layout::tests::seeded;

const MIDNIGHT: i64 = 1000 * 86_400;
const REDIS: Source = Source(1);

fn need(state: &DailyState, key: u8, second: i64, source: Source) -> Need {
    Need { key: state.table.fingerprint(&[key]), second: Second(second), source }
}

/// A key, a second near midnight, and the start of the block that Redis would give, if it is in use.
fn step() -> impl Strategy<Value = (u8, i64, Option<i64>)> {
    (0..4u8, -4..4i64, proptest::option::of(1..8i64))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_keys_ids_grow_and_a_block_stays_on_its_day(steps in vec(step(), 1..60)) {
        let (state, mut mark, mut last_ids) = (DailyState::new([7; 16]), Second(0), [0; 4]);
        let (table, mut blocks) = (&state.table, Vec::new());
        for (key, offset, start) in steps {
            let source = start.map_or(Source::SHARED_MEMORY, |_| REDIS);
            let need = need(&state, key, MIDNIGHT + offset, source);
            mark = mark.max(need.second);
            if !table.admit(need, mark.start()) {
                continue;
            }
            let slot = table.find(need.key).unwrap();
            let refill = Need { second: need.second.max(slot.second()), ..need };
            match start {
                _ if slot.can_meet(need) => {}
                None => prop_assert!(table.grant_rest_of_day(refill)),
                Some(start) => {
                    blocks.push((key, refill.second.day(), start..=start + 2));
                    table.deliver(refill, start..=start + 2, SteadyMs(0));
                }
            }
            let Some(id) = slot.take(need, Second(2 * MIDNIGHT)) else {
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
    assert!(state.table.admit(need, need.second.start()));
    let (slot, mut now) = (state.table.find(need.key).unwrap(), SteadyMs(60_000));
    let sizes = [0, 1, 1, 1, 100, 250, 500, 60_000].map(|rest_ms| {
        now = now + rest_ms;
        let size = slot.demand(now);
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
    assert!(table.admit(ahead, ahead.second.start()));
    assert!(matches!(mailbox.ask(table, (&[1], ahead), None, now), Progress::Posted(_)));
    let requests = mailbox.collect(REDIS);

    state.follow(Second(MIDNIGHT).start());
    mailbox.answer(table, &requests[0], Ok(1..=1), now);
    assert_eq!(table.find(ahead.key).unwrap().second(), Second(MIDNIGHT + 1));
}
