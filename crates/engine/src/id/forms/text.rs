//! Writes and reads numbers as text of a fixed width, whose bytes sort as the numbers do. The usual base32
//! crates encode bytes rather than numbers, which would give other digits.

use crate::base::diagnostic::{Diagnostic, SqlState, excerpt};
use crate::id::Id;

/// Longer input is refused before it is parsed. Spaces and hyphens count toward the limit.
const MAX_TEXT_BYTES: usize = 1000;
const CROCKFORD: &[u8] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

#[derive(Debug, PartialEq, Eq)]
pub struct Form {
    name: &'static str,
    /// These must be in ASCII order, both for the text to sort and for the search in `value_of`.
    digits: &'static [u8],
    width: usize,
    max: u128,
}

pub const BASE32: Form =
    Form { name: "base32 ID", digits: CROCKFORD, width: 13, max: i64::MAX as u128 };
pub const BASE62: Form = Form {
    name: "base62 ID",
    digits: b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
    width: 11,
    max: i64::MAX as u128,
};
pub(super) const ULID: Form = Form { name: "ULID", digits: CROCKFORD, width: 26, max: u128::MAX };

// Input is UTF-8, and is read byte by byte because every digit is ASCII.
impl Form {
    pub fn of_alphabet(name: &[u8]) -> Result<&'static Self, UnknownAlphabet> {
        match name.trim_ascii() {
            name if name.eq_ignore_ascii_case(b"base32") => Ok(&BASE32),
            name if name.eq_ignore_ascii_case(b"base62") => Ok(&BASE62),
            _ => Err(UnknownAlphabet(quote(name))),
        }
    }

    pub fn write_id(&self, id: Id) -> String {
        self.write(id.get() as u128)
    }

    pub fn read_id(&'static self, text: &[u8]) -> Result<Id, BadText> {
        Ok(Id::new(self.read(text)? as i64).expect("an alphabet's form ends at the largest ID"))
    }

    pub(super) fn write(&self, mut number: u128) -> String {
        let radix = self.digits.len() as u128;
        let mut text = vec![0; self.width];
        for digit in text.iter_mut().rev() {
            *digit = self.digits[(number % radix) as usize];
            number /= radix;
        }
        String::from_utf8(text).expect("digits are ASCII")
    }

    pub(super) fn read(&'static self, text: &[u8]) -> Result<u128, BadText> {
        let refuse = |fault| BadText { form: self, text: quote(text), fault };
        if text.len() > MAX_TEXT_BYTES {
            return Err(refuse(TextFault::TooLong { bytes: text.len() }));
        }
        let trimmed = text.trim_ascii();
        // Crockford's base32 ignores hyphens. A leading hyphen is refused, as it is more likely a minus sign.
        let is_grouping = |at, byte| self.is_crockford() && byte == b'-' && at > 0;
        let (mut number, mut digits) = (Some(0u128), 0);
        for (at, &byte) in trimmed.iter().enumerate().filter(|&(at, &b)| !is_grouping(at, b)) {
            let value = self.value_of(byte).ok_or_else(|| {
                let rest = String::from_utf8_lossy(&trimmed[at..]);
                refuse(TextFault::Character(rest.chars().take(1).collect()))
            })?;
            let radix = self.digits.len() as u128;
            number = number.and_then(|high| high.checked_mul(radix)?.checked_add(value as u128));
            digits += 1;
        }
        if digits != self.width {
            return Err(refuse(TextFault::Length { digits }));
        }
        number.filter(|&number| number <= self.max).ok_or_else(|| refuse(TextFault::Overflow))
    }

    fn is_crockford(&self) -> bool {
        self.digits.len() == CROCKFORD.len()
    }

    fn value_of(&self, byte: u8) -> Option<usize> {
        let digit = match byte.to_ascii_uppercase() {
            _ if !self.is_crockford() => byte,
            b'O' => b'0',
            b'I' | b'L' => b'1',
            upper => upper,
        };
        self.digits.binary_search(&digit).ok()
    }
}

pub(super) fn quote(text: &[u8]) -> String {
    excerpt(&String::from_utf8_lossy(&text[..text.len().min(MAX_TEXT_BYTES)]))
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid {} \"{text}\"", form.name)]
pub struct BadText {
    form: &'static Form,
    text: String,
    fault: TextFault,
}

#[derive(Debug, PartialEq, Eq)]
enum TextFault {
    TooLong { bytes: usize },
    Character(String),
    Length { digits: usize },
    Overflow,
}

impl Diagnostic for BadText {
    fn sql_state(&self) -> SqlState {
        SqlState::BadText
    }

    fn detail(&self) -> String {
        let Form { name, digits, width, max } = self.form;
        match &self.fault {
            TextFault::TooLong { bytes } => {
                format!("It has {bytes} bytes; the limit is {MAX_TEXT_BYTES}.")
            }
            TextFault::Character(found) => {
                format!("\"{found}\" is not one of the digits {}.", digits.escape_ascii())
            }
            TextFault::Length { digits } => {
                format!("It has {digits} digits; a {name} has {width}.")
            }
            TextFault::Overflow => format!("The largest {name} is {}.", self.form.write(*max)),
        }
    }

    fn hint(&self) -> String {
        match self.fault {
            TextFault::Length { digits } if digits == ULID.width => {
                "If it is a ULID, pass it to snowflake_from_ulid()."
            }
            TextFault::Length { digits } if digits == BASE32.width => {
                "If it is in base32, pass it to snowflake_from_text() with no alphabet."
            }
            TextFault::Length { digits } if digits == BASE62.width => {
                "If it is in base62, pass it to snowflake_from_text() with the alphabet 'base62'."
            }
            _ => "Check that the text was copied whole and alone, with any leading zeros.",
        }
        .into()
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown alphabet \"{0}\"")]
pub struct UnknownAlphabet(String);

impl Diagnostic for UnknownAlphabet {
    fn sql_state(&self) -> SqlState {
        SqlState::BadArgument
    }

    fn detail(&self) -> String {
        "The alphabets are base32 (Crockford's) and base62.".into()
    }

    fn hint(&self) -> String {
        "Pass 'base62', or leave the alphabet out for base32.".into()
    }
}
