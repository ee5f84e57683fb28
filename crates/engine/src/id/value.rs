//! An ID and its fields: decoding, encoding, and finding the first ID of a time.

use super::layout::{Field, Layout};
use crate::base::diagnostic::{Diagnostic, SqlState};
use crate::base::time::UnixMs;

/// A `bigint` that is not negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdFields {
    pub created_at: UnixMs,
    pub datacenter: i64,
    pub worker: i64,
    pub sequence: i64,
}

impl Id {
    #[inline(always)]
    pub fn new(value: i64) -> Result<Self, IdError> {
        if value < 0 { Err(IdError::Negative(value)) } else { Ok(Self(value)) }
    }

    pub fn get(self) -> i64 {
        self.0
    }

    #[inline(always)]
    pub fn decode(self, layout: Layout) -> Result<IdFields, IdError> {
        if self.0 > layout.max_id() {
            return Err(IdError::TooWide { id: self.0, layout });
        }
        let field = |field| (self.0 >> layout.shift(field)) & layout.max(field);
        Ok(IdFields {
            created_at: layout.start_of(self.0 >> layout.time_shift()),
            datacenter: field(Field::Datacenter),
            worker: field(Field::Worker),
            sequence: field(Field::Sequence),
        })
    }

    /// The inverse of [`Id::decode`]. The time is cut to the layout's unit.
    #[inline(always)]
    pub fn encode(fields: IdFields, layout: Layout) -> Result<Self, IdError> {
        if !layout.contains(fields.created_at) {
            return Err(IdError::TimeOutOfRange { layout });
        }
        let mut id = layout.tick_at(fields.created_at) << layout.time_shift();
        for (field, value) in [
            (Field::Datacenter, fields.datacenter),
            (Field::Worker, fields.worker),
            (Field::Sequence, fields.sequence),
        ] {
            if !(0..=layout.max(field)).contains(&value) {
                return Err(IdError::FieldOutOfRange { field, value, layout });
            }
            id |= value << layout.shift(field);
        }
        Ok(Self(id))
    }

    /// The smallest ID dated at or after `at`, or `None` past the layout's last tick.
    #[inline(always)]
    pub fn first_from(at: UnixMs, layout: Layout) -> Option<Self> {
        let tick = layout.first_tick_from(at);
        (tick < layout.ticks()).then(|| Self(tick << layout.time_shift()))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdError {
    #[error("ID {0} is negative")]
    Negative(i64),
    #[error("ID {id} does not fit layout \"{layout}\"")]
    TooWide { id: i64, layout: Layout },
    #[error("time is outside the range of layout \"{layout}\"")]
    TimeOutOfRange { layout: Layout },
    #[error("{field} {value} does not fit layout \"{layout}\"")]
    FieldOutOfRange { field: Field, value: i64, layout: Layout },
}

impl Diagnostic for IdError {
    fn sql_state(&self) -> SqlState {
        SqlState::OutOfRange
    }

    fn detail(&self) -> String {
        match self {
            Self::Negative(_) => format!("IDs run from 0 to {}.", i64::MAX),
            Self::TooWide { layout, .. } => {
                format!("The layout's IDs run from 0 to {}.", layout.max_id())
            }
            Self::TimeOutOfRange { layout } => layout.describe_range(),
            Self::FieldOutOfRange { field, layout, .. } => layout.describe_field(*field),
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::Negative(_) => "Check that the value is a snowflake ID, and was not cut short.",
            Self::TooWide { .. } => "Pass the layout that the ID was made with.",
            Self::TimeOutOfRange { .. } => {
                "Pass a time in that range. For the bounds of a query, use snowflake_min_id()."
            }
            Self::FieldOutOfRange { .. } => "Pass a number in that range, or another layout.",
        }
        .into()
    }
}
