//! Encrypts an ID to another ID. The cipher is FF1 (NIST SP 800-38G) over the ID's 63 bits, high
//! bit first, with an empty tweak.

use aes::{Aes128, Aes256};
use fpe::ff1::{FF1, NumeralString, NumeralStringError, Operations};
use subtle::ConstantTimeEq;

use crate::base::diagnostic::{Diagnostic, SqlState};
use crate::id::Id;

const RADIX: u32 = 2;
const ID_BITS: usize = 63;
/// How many ciphers a `Keyring` keeps: enough to re-encrypt several columns, each with an old and a new key.
const KEYS_KEPT: usize = 8;

pub enum Cipher {
    Aes128(Box<FF1<Aes128>>),
    Aes256(Box<FF1<Aes256>>),
}

impl Cipher {
    pub fn new(key: &[u8]) -> Result<Self, BadKey> {
        Ok(match key.len() {
            16 => Self::Aes128(FF1::new(key, RADIX).expect("2 is a radix").into()),
            32 => Self::Aes256(FF1::new(key, RADIX).expect("2 is a radix").into()),
            bytes => return Err(BadKey { bytes }),
        })
    }

    pub fn encrypt(&self, id: Id) -> Id {
        Bits::map(id, |bits| match self {
            Self::Aes128(ff1) => ff1.encrypt(&[], bits),
            Self::Aes256(ff1) => ff1.encrypt(&[], bits),
        })
    }

    pub fn decrypt(&self, id: Id) -> Id {
        Bits::map(id, |bits| match self {
            Self::Aes128(ff1) => ff1.decrypt(&[], bits),
            Self::Aes256(ff1) => ff1.decrypt(&[], bits),
        })
    }
}

/// Keeps the ciphers of the latest keys, so that AES expands a key once and not for each row.
#[derive(Default)]
pub struct Keyring(Vec<(Vec<u8>, Cipher)>);

impl Keyring {
    pub fn cipher(&mut self, key: &[u8]) -> Result<&Cipher, BadKey> {
        // A kept key may be the secret of a SECURITY DEFINER function, so the time that the
        // comparison takes must tell the caller nothing about it.
        if let Some(at) = self.0.iter().position(|(kept, _)| kept.ct_eq(key).into()) {
            return Ok(&self.0[at].1);
        }
        let cipher = Cipher::new(key)?;
        self.0.truncate(KEYS_KEPT - 1);
        self.0.insert(0, (key.to_vec(), cipher));
        Ok(&self.0[0].1)
    }
}

/// The input and output of FF1, held in one machine word. The types that `fpe` offers for this
/// allocate big integers in each round, which is slow.
struct Bits {
    value: u64,
    count: usize,
}

impl Bits {
    fn map(id: Id, ff1: impl FnOnce(&Self) -> Result<Self, NumeralStringError>) -> Id {
        let bits =
            ff1(&Self { value: id.get() as u64, count: ID_BITS }).expect("FF1 takes 63 bits");
        Id::new(bits.value as i64).expect("63 bits leave the sign clear")
    }

    fn lowest(value: u64, count: usize) -> Self {
        Self { value: value & ((1 << count) - 1), count }
    }
}

fn big_endian(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0, |number, byte| number << 8 | u64::from(byte))
}

impl NumeralString for Bits {
    type Ops = Self;

    fn is_valid(&self, radix: u32) -> bool {
        radix == RADIX
    }

    fn numeral_count(&self) -> usize {
        self.count
    }

    fn split(&self) -> (Self, Self) {
        let low = Self::lowest(self.value, self.count.div_ceil(2));
        (Self::lowest(self.value >> low.count, self.count / 2), low)
    }

    fn concat(high: Self, low: Self) -> Self {
        Self { value: high.value << low.count | low.value, count: high.count + low.count }
    }
}

impl Operations for Bits {
    /// FF1 splits the 63 bits into halves of 31 and 32, and either fits four bytes.
    type Bytes = [u8; 4];

    fn numeral_count(&self) -> usize {
        self.count
    }

    fn to_be_bytes(&self, _radix: u32, _bytes: usize) -> [u8; 4] {
        (self.value as u32).to_be_bytes()
    }

    fn add_mod_exp(self, other: impl Iterator<Item = u8>, _radix: u32, count: usize) -> Self {
        Self::lowest(self.value.wrapping_add(big_endian(other)), count)
    }

    fn sub_mod_exp(self, other: impl Iterator<Item = u8>, _radix: u32, count: usize) -> Self {
        Self::lowest(self.value.wrapping_sub(big_endian(other)), count)
    }
}

/// Holds only the key's length, so that no part of a key can reach a log.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("encryption key has the wrong length")]
pub struct BadKey {
    bytes: usize,
}

impl Diagnostic for BadKey {
    fn sql_state(&self) -> SqlState {
        SqlState::BadArgument
    }

    fn detail(&self) -> String {
        format!("It has {} bytes; a key has 16 or 32.", self.bytes)
    }

    fn hint(&self) -> String {
        "Pass random bytes. If the key is written in hex or base64, decode() it first.".into()
    }
}
