//! The range of IDs that one condition on their time selects.

use std::ffi::CStr;

use super::bounds;
use crate::sys::timestamp::Timestamptz;
use crate::time_query::decoded_time::DecodedTime;
use crate::time_query::sys::{Comparison, Entry, Expr, Purpose, Relation, Shape};

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    First,
    Last,
}

impl End {
    pub const BOTH: &[Self] = &[Self::First, Self::Last];

    /// The ends that `time <comparison> value` sets.
    pub fn set_by(comparison: Comparison) -> &'static [Self] {
        match comparison {
            Comparison::Less | Comparison::AtMost => &[Self::Last],
            Comparison::Equal => Self::BOTH,
            Comparison::AtLeast | Comparison::Greater => &[Self::First],
        }
    }

    /// The first ID dated after `at`, or the last one before it. `inclusive` admits `at` itself.
    pub fn id_at<'p>(
        self,
        time: DecodedTime<'p>,
        at: Expr<'p>,
        inclusive: bool,
    ) -> Option<Expr<'p>> {
        let entry: Entry = match self {
            Self::First => bounds::first_id_wrapper,
            Self::Last => bounds::last_id_wrapper,
        };
        time.decoder.call_sibling(self.name(), entry, &[at, Expr::boolean(inclusive), time.layout])
    }

    pub fn id_in<'p>(self, time: DecodedTime<'p>, times: Expr<'p>) -> Option<Expr<'p>> {
        let entry: Entry = match self {
            Self::First => bounds::first_id_in_wrapper,
            Self::Last => bounds::last_id_in_wrapper,
        };
        time.decoder.call_sibling(self.name(), entry, &[times, time.layout])
    }

    fn name(self) -> &'static CStr {
        match self {
            Self::First => c"_snowflake_first_id",
            Self::Last => c"_snowflake_last_id",
        }
    }

    fn infinity(self) -> Timestamptz {
        Timestamptz(if self == Self::First { i64::MIN } else { i64::MAX })
    }
}

/// How closely a range follows its condition.
#[derive(Clone, Copy, PartialEq)]
pub enum RangeFit {
    /// The range holds the same IDs, so it can replace the condition. It may be null where the condition was
    /// false, or the reverse.
    Exact,
    /// The range may hold more IDs, so the condition has to stay.
    Wide,
    /// The range may hold more IDs, and its ends cost too much to compute for every row. So it serves only to
    /// search indexes and to prune partitions. The module `budget` calls it a *costly range*.
    WideAndCostly,
}

/// A condition on an ID's time that can be turned into a range of the key. Building the range is a separate
/// step, because only recognising the condition is cheap enough to repeat for thousands of partitions.
pub struct TimeTest<'p> {
    pub time: DecodedTime<'p>,
    pub fit: RangeFit,
    set: &'static [End],
    bound: Box<dyn Fn(End) -> Option<Expr<'p>> + 'p>,
}

impl<'p> TimeTest<'p> {
    /// `set` lists the ends that the condition limits, and `bound` builds the expression for the ID at each.
    pub fn new(
        time: DecodedTime<'p>,
        fit: RangeFit,
        set: &'static [End],
        bound: impl Fn(End) -> Option<Expr<'p>> + 'p,
    ) -> Self {
        Self { time, fit, set, bound: Box::new(bound) }
    }

    /// `None` if a function that an end needs is missing, or is not permitted.
    pub fn key_range(self, relation: Relation<'p>) -> Option<KeyRange<'p>> {
        let Self { time, fit, set, bound } = self;
        let id_at = |end: End| {
            let id = if set.contains(&end) {
                bound(end)
            } else {
                end.id_at(time, Expr::timestamptz(end.infinity()), true)
            };
            Some(relation.fold(id?))
        };
        Some(KeyRange { time, fit, first: id_at(End::First)?, last: id_at(End::Last)?, set })
    }
}

/// Both ends are inclusive, so that partitions are pruned. The planner does not know that no integer lies
/// between 99 and 100, so `id > 99` would not prune a partition that ends before 100, but `id >= 100` does.
pub struct KeyRange<'p> {
    pub time: DecodedTime<'p>,
    pub fit: RangeFit,
    first: Expr<'p>,
    last: Expr<'p>,
    /// The ends that the condition limits. An open end gets the layout's first or last ID, which keeps out
    /// numbers that are no IDs: deleting old rows must not also delete a row with the key -1.
    set: &'static [End],
}

impl<'p> KeyRange<'p> {
    /// The range as a condition on the key. An open end is left out if one of the ranges `alongside`, which
    /// are joined to this one by `AND`, limits that end.
    pub fn condition(&self, alongside: &[&Self]) -> Expr<'p> {
        let is_needed = |end: End| {
            let sets_it = |other: &&Self| {
                // A costly range is never tested on rows, so only another costly range may rely on its end.
                let is_tested = other.fit != RangeFit::WideAndCostly || other.fit == self.fit;
                is_tested && other.time == self.time && other.set.contains(&end)
            };
            self.set.contains(&end) || !alongside.iter().any(sets_it)
        };
        let purpose = |end: End| Purpose {
            is_outer_bound: !self.set.is_empty() && !self.set.contains(&end),
            is_for_search_only: self.fit == RangeFit::WideAndCostly,
            is_beside_original: false,
        };
        let (key, mut terms) = (self.time.key, Vec::new());
        if is_needed(End::First) {
            terms.push(key.compare_key(Comparison::AtLeast, self.first, purpose(End::First)));
        }
        if is_needed(End::Last) && !matches!(self.last.shape(), Shape::Bigint(i64::MAX)) {
            terms.push(key.compare_key(Comparison::AtMost, self.last, purpose(End::Last)));
        }
        Expr::and(&terms)
    }
}
