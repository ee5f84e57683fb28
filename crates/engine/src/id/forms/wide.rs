//! An ID in 128 bits, as a UUIDv7 or a ULID: Unix milliseconds, zeros, then the ID's other bits.

use uuid::{Builder, Uuid, Variant, Version};

use super::text::{BadText, Digits, ULID, quote};
use crate::base::diagnostic::{Diagnostic, SqlState};
use crate::base::time::UnixMs;
use crate::id::layout::Layout;
use crate::id::{Id, IdError};

const TIME_BITS: u32 = 48;
const TIME_SHIFT: u32 = u128::BITS - TIME_BITS;
const VERSION: Version = Version::SortRand;
/// The version and variant bits of a UUIDv7. They never overlap the ID's data: the time lies above them, and
/// the ID's other bits, 62 at most, lie below them.
const UUID_MARKS: u128 =
    Builder::nil().with_version(VERSION).with_variant(Variant::RFC4122).into_uuid().as_u128();

#[inline(always)]
pub fn to_uuid(id: Id, layout: Layout) -> Result<Uuid, WideError> {
    Ok(Uuid::from_u128(widen(id, layout)? | UUID_MARKS))
}

#[inline(always)]
pub fn from_uuid(uuid: Uuid, layout: Layout) -> Result<Id, WideError> {
    let id = match uuid.get_version() {
        // A wrong variant needs no check of its own: it leaves a bit set, which `narrow` refuses.
        Some(VERSION) => narrow(uuid.as_u128() ^ UUID_MARKS, layout),
        _ => Err(Mismatch::Version(uuid.get_version_num())),
    };
    id.map_err(|mismatch| WideError::ForeignUuid { uuid, layout, mismatch })
}

#[inline(always)]
pub fn to_ulid(id: Id, layout: Layout) -> Result<Digits, WideError> {
    Ok(ULID.write(widen(id, layout)?))
}

#[inline(always)]
pub fn from_ulid(text: &[u8], layout: Layout) -> Result<Id, WideError> {
    let id = narrow(ULID.read(text)?, layout);
    id.map_err(|mismatch| WideError::ForeignUlid { text: quote(text), layout, mismatch })
}

#[inline(always)]
fn widen(id: Id, layout: Layout) -> Result<u128, WideError> {
    let time = id.decode(layout)?.created_at;
    if time.0 >> TIME_BITS != 0 {
        return Err(WideError::TooLate(time));
    }
    let rest = id.get() & ((1 << layout.time_shift()) - 1);
    Ok((time.0 as u128) << TIME_SHIFT | rest as u128)
}

/// The inverse of `widen`. Any value that `widen` cannot produce is refused, as an ID would lose part of it.
#[inline(always)]
fn narrow(wide: u128, layout: Layout) -> Result<Id, Mismatch> {
    let time = UnixMs((wide >> TIME_SHIFT) as i64);
    let rest = wide & ((1 << TIME_SHIFT) - 1);
    if rest >> layout.time_shift() != 0 {
        return Err(Mismatch::ExtraBits);
    }
    if !layout.contains(time) {
        return Err(Mismatch::OutsideRange(time));
    }
    let tick = layout.tick_at(time);
    if layout.start_of(tick) != time {
        return Err(Mismatch::BetweenTicks(time));
    }
    Ok(Id::new(tick << layout.time_shift() | rest as i64).expect("a layout has at most 63 bits"))
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum WideError {
    #[error(transparent)]
    Id(#[from] IdError),
    #[error(transparent)]
    Text(#[from] BadText),
    #[error("time of the ID does not fit a UUID or ULID")]
    TooLate(UnixMs),
    #[error("UUID {uuid} was not made from an ID of layout \"{layout}\"")]
    ForeignUuid { uuid: Uuid, layout: Layout, mismatch: Mismatch },
    #[error("ULID \"{text}\" was not made from an ID of layout \"{layout}\"")]
    ForeignUlid { text: String, layout: Layout, mismatch: Mismatch },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Mismatch {
    Version(usize),
    ExtraBits,
    OutsideRange(UnixMs),
    BetweenTicks(UnixMs),
}

impl Mismatch {
    fn describe(&self, layout: &Layout) -> String {
        match self {
            Self::Version(version) => format!("It is of version {version}, not 7."),
            Self::ExtraBits => format!(
                "Beside its time it holds more than the layout's {} bits.",
                layout.time_shift()
            ),
            Self::OutsideRange(time) => format!("Its time is {time}. {}", layout.describe_range()),
            Self::BetweenTicks(time) => {
                format!("Its time, {time}, falls between two ticks of {}ms.", layout.unit_ms())
            }
        }
    }
}

impl Diagnostic for WideError {
    fn sql_state(&self) -> SqlState {
        match self {
            Self::Id(error) => error.sql_state(),
            Self::Text(_) | Self::ForeignUlid { .. } => SqlState::BadText,
            Self::TooLate(_) => SqlState::OutOfRange,
            Self::ForeignUuid { .. } => SqlState::BadArgument,
        }
    }

    fn detail(&self) -> String {
        match self {
            Self::Id(error) => error.detail(),
            Self::Text(error) => error.detail(),
            Self::TooLate(UnixMs(ms)) => {
                format!(
                    "It is Unix millisecond {ms}; their {TIME_BITS} bits end in the year 10889."
                )
            }
            Self::ForeignUuid { layout, mismatch, .. }
            | Self::ForeignUlid { layout, mismatch, .. } => mismatch.describe(layout),
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::Id(error) => error.hint(),
            Self::Text(error) => error.hint(),
            Self::TooLate(_) => "Pass the layout that the ID was made with.".into(),
            Self::ForeignUuid { .. } | Self::ForeignUlid { .. } => {
                "Pass the layout that the value was made with. Values from other generators do \
                 not fit a bigint: convert the IDs to their type instead."
                    .into()
            }
        }
    }
}
