//! A layout itself: where each field lies in an ID, and which time each tick stands for.

use super::error::LayoutError;
use super::field::{Field, MAX_BITS, MAX_IDENTITY_BITS, MAX_UNIT_MS};
use crate::base::time::UnixMs;

/// A layout that has passed every check. A field of zero bits always has a shift of zero, so layouts that
/// differ only in where they list an empty field compare equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(super) time_bits: u8,
    /// Both arrays are indexed by [`Field`].
    pub(super) bits: [u8; 3],
    shifts: [u8; 3],
    pub(super) unit_ms: u16,
    epoch: UnixMs,
}

impl Layout {
    /// The caller lists `fields` from high bits to low, each at most once.
    pub fn new(
        time_bits: u8,
        fields: &[(Field, u8)],
        unit_ms: u16,
        epoch: UnixMs,
    ) -> Result<Self, LayoutError> {
        let total = fields.iter().map(|&(_, bits)| u32::from(bits)).sum::<u32>();
        let total = total + u32::from(time_bits);
        if total > MAX_BITS {
            return Err(LayoutError::TooManyBits { total, time_bits });
        }
        if time_bits == 0 {
            return Err(LayoutError::NoTimeBits);
        }
        for &(field, bits) in fields {
            if field != Field::Sequence && bits > MAX_IDENTITY_BITS {
                return Err(LayoutError::FieldTooWide(field, bits));
            }
        }
        if !(1..=MAX_UNIT_MS).contains(&unit_ms) {
            return Err(LayoutError::BadUnit(format!("{unit_ms}ms")));
        }
        if epoch.0 < 0 {
            return Err(LayoutError::EpochTooEarly(epoch));
        }
        if i128::from(epoch.0) + (i128::from(unit_ms) << time_bits) > i128::from(UnixMs::LAST.0) {
            return Err(LayoutError::EndsTooLate { time_bits, unit_ms });
        }
        Ok(Self::unchecked(time_bits, fields, unit_ms, epoch))
    }

    /// Skips the checks of `new`, so that presets can be constants. A test runs the checks on each preset.
    pub(super) const fn unchecked(
        time_bits: u8,
        fields: &[(Field, u8)],
        unit_ms: u16,
        epoch: UnixMs,
    ) -> Self {
        let mut layout = Self { time_bits, bits: [0; 3], shifts: [0; 3], unit_ms, epoch };
        let mut rest = fields;
        let mut shift = 0;
        while let [higher @ .., (field, bits)] = rest {
            if *bits > 0 {
                layout.bits[*field as usize] = *bits;
                layout.shifts[*field as usize] = shift;
                shift += *bits;
            }
            rest = higher;
        }
        layout
    }

    pub const fn bits(&self, field: Field) -> u32 {
        self.bits[field as usize] as u32
    }

    pub const fn shift(&self, field: Field) -> u32 {
        self.shifts[field as usize] as u32
    }

    /// The largest number that the field holds, which is also its mask.
    pub const fn max(&self, field: Field) -> i64 {
        (1 << self.bits(field)) - 1
    }

    pub const fn time_shift(&self) -> u32 {
        (self.bits[0] + self.bits[1] + self.bits[2]) as u32
    }

    pub const fn max_id(&self) -> i64 {
        i64::MAX >> (MAX_BITS - self.time_bits as u32 - self.time_shift())
    }

    pub const fn unit_ms(&self) -> i64 {
        self.unit_ms as i64
    }

    pub const fn epoch(&self) -> UnixMs {
        self.epoch
    }

    /// How many ticks there are. It is below 2^54, because the layout's end fits a `timestamptz`.
    pub const fn ticks(&self) -> i64 {
        1 << self.time_bits
    }

    /// The first moment past the last tick.
    pub fn end(&self) -> UnixMs {
        self.start_of(self.ticks())
    }

    pub fn contains(&self, time: UnixMs) -> bool {
        (self.epoch..self.end()).contains(&time)
    }

    /// The date of every ID in `tick`.
    pub fn start_of(&self, tick: i64) -> UnixMs {
        self.epoch + tick.saturating_mul(self.unit_ms())
    }

    /// The tick that holds `time`. It is negative before the epoch.
    pub fn tick_at(&self, time: UnixMs) -> i64 {
        (time - self.epoch).div_euclid(self.unit_ms())
    }

    /// The first tick dated at or after `time`, within `0..=ticks()`.
    pub fn first_tick_from(&self, time: UnixMs) -> i64 {
        self.tick_at(time.clamp(self.epoch, self.end()) + (self.unit_ms() - 1))
    }

    /// Whether both layouts give every ID the same time.
    pub fn has_time_field_of(&self, other: &Self) -> bool {
        (self.epoch, self.unit_ms, self.time_shift())
            == (other.epoch, other.unit_ms, other.time_shift())
    }

    /// A *word* is an ID without its identity: the tick, then the sequence number.
    pub fn first_word(&self, tick: i64) -> i64 {
        tick << self.bits(Field::Sequence)
    }

    pub fn last_word(&self, tick: i64) -> i64 {
        self.first_word(tick) | self.max(Field::Sequence)
    }

    pub fn tick_of_word(&self, word: i64) -> i64 {
        word >> self.bits(Field::Sequence)
    }

    /// How many IDs one worker can make in a second, rounded down.
    pub fn ids_per_second(&self) -> i128 {
        (1000 << self.bits(Field::Sequence)) / i128::from(self.unit_ms)
    }

    /// Whether a double holds every ID exactly.
    pub fn is_javascript_safe(&self) -> bool {
        self.max_id() < 1 << f64::MANTISSA_DIGITS
    }

    /// The fields from high bits to low, empty ones last.
    pub(super) fn fields(&self) -> [(Field, u8); 3] {
        let mut fields = Field::ALL.map(|field| (field, self.bits[field as usize]));
        fields.sort_by_key(|&(field, bits)| std::cmp::Reverse((self.shift(field), bits)));
        fields
    }

    pub fn describe_field(&self, field: Field) -> String {
        let (bits, max) = (self.bits(field), self.max(field));
        format!("The layout has {bits} {field} bits, which hold 0 to {max}.")
    }

    pub fn describe_range(&self) -> String {
        format!("The layout starts at {} and ends at {}.", self.epoch, self.end())
    }
}
