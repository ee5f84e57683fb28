//! The reasons to refuse text or bytes as a layout, and what each tells the user.

use super::field::{Field, MAX_BITS, MAX_IDENTITY_BITS, MAX_TEXT_BYTES};
use crate::base::diagnostic::{Diagnostic, SqlState};
use crate::base::time::UnixMs;

const EXAMPLE: &str = "'time=41 datacenter=5 worker=5 sequence=12 unit=1ms epoch=2020-01-01'";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LayoutError {
    #[error("layout is too long")]
    TooLong(usize),
    #[error("unknown layout \"{name}\"")]
    UnknownPreset { name: String, presets: Vec<&'static str> },
    #[error("preset \"{name}\" cannot be combined with fields in a layout")]
    PresetWithFields { name: &'static str, fields: String },
    #[error("unknown field \"{0}\" in layout")]
    UnknownField(String),
    #[error("field \"{0}\" is repeated in layout")]
    Repeated(String),
    #[error("field \"{0}\" has no value in layout")]
    NoValue(String),
    #[error("field \"{0}\" is not followed by \"=\" in layout")]
    NoEquals(String),
    #[error("layout has no {0}")]
    Missing(&'static str),
    #[error("time must come first in a layout")]
    TimeNotFirst,
    #[error("invalid number of {name} bits \"{value}\" in layout")]
    BadBits { name: String, value: String },
    #[error("layout has too many bits")]
    TooManyBits { total: u32, time_bits: u8 },
    #[error("layout has no time bits")]
    NoTimeBits,
    #[error("layout has too many {0} bits")]
    FieldTooWide(Field, u8),
    #[error("invalid unit \"{0}\" in layout")]
    BadUnit(String),
    #[error("invalid epoch \"{0}\" in layout")]
    BadEpoch(String),
    #[error("ambiguous epoch \"{value}\" in layout")]
    AmbiguousEpoch { value: String, reading: &'static str },
    #[error("epoch of layout is before 1970")]
    EpochTooEarly(UnixMs),
    #[error("layout ends after the last timestamptz")]
    EndsTooLate { time_bits: u8, unit_ms: u16 },
    #[error("invalid binary form of a layout")]
    BadBytes,
}

impl Diagnostic for LayoutError {
    fn sql_state(&self) -> SqlState {
        if *self == Self::BadBytes { SqlState::BadBinary } else { SqlState::BadText }
    }

    fn detail(&self) -> String {
        match self {
            Self::TooLong(bytes) => format!("It has {bytes} bytes; the limit is {MAX_TEXT_BYTES}."),
            Self::UnknownPreset { presets, .. } => {
                format!("The presets are {}.", presets.join(", "))
            }
            Self::PresetWithFields { fields, .. } => format!("The preset stands for '{fields}'."),
            Self::UnknownField(_) | Self::Repeated(_) | Self::NoValue(_) | Self::NoEquals(_) => {
                "A layout has time, datacenter, worker, sequence, unit and epoch, \
                 each at most once and as name=value."
                    .into()
            }
            Self::Missing(_) => "Only datacenter, worker and unit may be left out.".into(),
            Self::TimeNotFirst | Self::NoTimeBits => {
                "IDs sort by time because it takes their highest bits.".into()
            }
            Self::BadBits { .. } => format!("Bits are a whole number from 0 to {MAX_BITS}."),
            Self::TooManyBits { total, .. } => {
                format!("The fields total {total} bits; a bigint has {MAX_BITS} beside its sign.")
            }
            Self::FieldTooWide(field, bits) => {
                format!("It has {bits} {field} bits; the limit is {MAX_IDENTITY_BITS}.")
            }
            Self::BadUnit(_) => {
                "The unit is whole milliseconds, from 1ms to 1s, with no comma.".into()
            }
            Self::BadEpoch(_) => {
                "The epoch is an ISO 8601 date or time in whole milliseconds, or Unix milliseconds."
                    .into()
            }
            Self::AmbiguousEpoch { reading, .. } => format!("It could be read as {reading}."),
            Self::EpochTooEarly(epoch) => format!("The epoch is {epoch}."),
            Self::EndsTooLate { time_bits, unit_ms } => {
                format!(
                    "From its epoch, {time_bits} time bits of {unit_ms}ms pass the year 294276."
                )
            }
            Self::BadBytes => "The 16 bytes are not those of any layout.".into(),
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::UnknownPreset { .. } => format!(
                "No sequence is needed: if this names one, call snowflake_nextval() with no \
                 argument. Otherwise pass a preset, or fields such as {EXAMPLE}."
            ),
            Self::PresetWithFields { .. } => {
                "Write out all of its fields, and change those.".into()
            }
            // 64 bits get their own hint, because generators of unsigned IDs publish layouts of that size.
            &Self::TooManyBits { total: u64::BITS, time_bits: time_bits @ 2.. } => format!(
                "Write time={}. The highest time bit is the sign of a bigint, and is 0 in every ID \
                 that is not negative. With a bit less in another field, existing IDs would decode \
                 to wrong times.",
                time_bits - 1
            ),
            Self::TooManyBits { .. } | Self::FieldTooWide(..) => {
                "For a new layout, give a field fewer bits. For IDs that exist, check each field \
                 against their generator's."
                    .into()
            }
            Self::BadUnit(_) => "Write it as unit=1ms, unit=10ms or unit=1s.".into(),
            Self::BadEpoch(_) | Self::AmbiguousEpoch { .. } | Self::EpochTooEarly(_) => {
                "Write it as epoch=2020-01-31, epoch=2020-01-31T12:00:00Z or epoch=1580428800000."
                    .into()
            }
            Self::EndsTooLate { .. } => "Use fewer time bits, or a shorter unit.".into(),
            Self::BadBytes => "Send the layout as text, with $1::text::snowflake_layout.".into(),
            _ => format!("Write the fields from high bits to low, as in {EXAMPLE}."),
        }
    }
}
