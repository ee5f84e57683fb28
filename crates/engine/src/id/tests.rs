//! Property tests of IDs, and the proptest strategies that give other tests random IDs.

use proptest::prelude::*;

use super::layout::Layout;
use super::layout::tests::{any_layout, seeded};
use super::value::Id;

pub fn any_id(layout: Layout) -> impl Strategy<Value = Id> {
    prop_oneof![1 => Just(0), 1 => Just(layout.max_id()), 8 => 0..=layout.max_id()]
        .prop_map(|id| Id::new(id).unwrap())
}

pub fn layout_and_two_ids() -> impl Strategy<Value = (Layout, Id, Id)> {
    any_layout().prop_flat_map(|layout| (Just(layout), any_id(layout), any_id(layout)))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn encode_inverts_decode((layout, id, _) in layout_and_two_ids()) {
        prop_assert_eq!(Id::encode(id.decode(layout).unwrap(), layout), Ok(id));
    }

    #[test]
    fn ids_sort_by_time((layout, a, b) in layout_and_two_ids()) {
        let time = |id: Id| id.decode(layout).unwrap().created_at;
        prop_assert!(time(a.min(b)) <= time(a.max(b)));
    }

    #[test]
    fn the_bound_splits_ids_as_their_time_does(
        (layout, id, other) in layout_and_two_ids(), near: bool, offset_ms in -1500..1500i64,
    ) {
        let time = |id: Id| id.decode(layout).unwrap().created_at;
        let at = time(if near { id } else { other }) + offset_ms;
        prop_assert_eq!(Id::first_from(at, layout).is_some_and(|min| id >= min), time(id) >= at);
    }
}
