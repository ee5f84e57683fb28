//! The text form of a layout: a preset's name, or `name=value` pairs.

use std::fmt;
use std::str::FromStr;

use super::bits::Layout;
use super::epoch;
use super::error::LayoutError;
use super::field::{Field, MAX_TEXT_BYTES, MAX_UNIT_MS};
use crate::base::diagnostic::excerpt;
use crate::base::time::NS_PER_MS;

const NAMES: [&str; 6] = ["time", "datacenter", "worker", "sequence", "unit", "epoch"];

impl FromStr for Layout {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<Self, LayoutError> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(LayoutError::TooLong(text.len()));
        }
        let lower = text.to_ascii_lowercase().replace("=>", "=").replace("==", "=");
        let lower = trim(&lower);
        let first_word = words(lower).next().unwrap_or_default();
        match Self::presets().find(|(name, _)| *name == first_word) {
            Some((name, layout)) if name == lower => Ok(layout),
            Some((name, layout)) if lower.contains('=') => {
                Err(LayoutError::PresetWithFields { name, fields: format!("{layout:#}") })
            }
            _ if lower.contains('=') => from_pairs(&split_pairs(lower)?),
            _ if NAMES.contains(&first_word) => Err(LayoutError::NoEquals(first_word.into())),
            _ => Err(LayoutError::UnknownPreset {
                name: excerpt(text),
                presets: Self::presets().map(|(name, _)| name).collect(),
            }),
        }
    }
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == ';'
}

fn trim(text: &str) -> &str {
    text.trim_matches(|c| is_separator(c) || c == '"' || c == '\'')
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// A value may hold spaces, as in `1 s`, so it runs up to the last word before the next `=`.
fn split_pairs(text: &str) -> Result<Vec<(&str, &str)>, LayoutError> {
    let mut pieces = text.split('=').map(trim).peekable();
    let mut name = known_name(pieces.next().unwrap_or_default())?;
    let mut pairs: Vec<(&str, &str)> = Vec::new();
    while let Some(piece) = pieces.next() {
        let (value, next_name) = match pieces.peek() {
            Some(_) => {
                let (value, next_name) = piece.rsplit_once(is_separator).unwrap_or(("", piece));
                // Check the next name before this value. If the name is mistyped, part of it ends up
                // in the value, and an error about the value would mislead.
                (trim(value), known_name(trim(next_name))?)
            }
            None => (piece, ""),
        };
        if pairs.iter().any(|&(earlier, _)| earlier == name) {
            return Err(LayoutError::Repeated(name.into()));
        }
        if let Some(stray) = words(value).find(|word| NAMES.contains(word)) {
            return Err(LayoutError::NoEquals(stray.into()));
        }
        if value.is_empty() {
            return Err(LayoutError::NoValue(name.into()));
        }
        pairs.push((name, value));
        name = next_name;
    }
    Ok(pairs)
}

fn known_name(name: &str) -> Result<&str, LayoutError> {
    if NAMES.contains(&name) { Ok(name) } else { Err(LayoutError::UnknownField(excerpt(name))) }
}

fn from_pairs(pairs: &[(&str, &str)]) -> Result<Layout, LayoutError> {
    let (mut time_bits, mut fields, mut unit_ms, mut start) = (None, Vec::new(), 1, None);
    for &(name, value) in pairs {
        let bits = || {
            let bad = |_| LayoutError::BadBits { name: name.into(), value: excerpt(value) };
            value.parse::<u8>().map_err(bad)
        };
        match name {
            "time" if fields.is_empty() => time_bits = Some(bits()?),
            "time" => return Err(LayoutError::TimeNotFirst),
            "datacenter" => fields.push((Field::Datacenter, bits()?)),
            "worker" => fields.push((Field::Worker, bits()?)),
            "sequence" => fields.push((Field::Sequence, bits()?)),
            "unit" => {
                unit_ms = parse_unit(value).ok_or_else(|| LayoutError::BadUnit(excerpt(value)))?;
            }
            _epoch => start = Some(epoch::parse(value)?),
        }
    }
    let time_bits = time_bits.ok_or(LayoutError::Missing("time"))?;
    if !fields.iter().any(|&(field, _)| field == Field::Sequence) {
        return Err(LayoutError::Missing("sequence"));
    }
    Layout::new(time_bits, &fields, unit_ms, start.ok_or(LayoutError::Missing("epoch"))?)
}

fn parse_unit(value: &str) -> Option<u16> {
    // Refuse commas: jiff reads one as a decimal point, which would make `1,000ms` one millisecond.
    if value.contains(',') {
        return None;
    }
    let unit: jiff::SignedDuration = value.parse().ok()?;
    let whole = i64::from(unit.subsec_nanos()) % NS_PER_MS == 0;
    u16::try_from(unit.as_millis()).ok().filter(|_| whole)
}

/// Writes the canonical text. With `{:#}` it writes the fields even where there is a name.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.printed_name().filter(|_| !f.alternate()) {
            return f.write_str(name);
        }
        write!(f, "time={}", self.time_bits)?;
        for (field, bits) in self.fields() {
            if bits > 0 || field == Field::Sequence {
                write!(f, " {field}={bits}")?;
            }
        }
        match self.unit_ms {
            MAX_UNIT_MS => f.write_str(" unit=1s")?,
            unit_ms => write!(f, " unit={unit_ms}ms")?,
        }
        write!(f, " epoch={}", epoch::format(self.epoch()))
    }
}
