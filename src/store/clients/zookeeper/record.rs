//! What the nodes hold: lines of `name=value`, for an operator to read with `zkCli.sh`.

use std::str::FromStr;

use super::Failure;
use crate::engine::base::time::UnixMs;

pub const VERSION: u32 = 1;

/// A namespace and datacenter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pool {
    /// No write has been lost from this time on.
    pub since: UnixMs,
    /// The session that last checked for a loss, and the transaction in which it did.
    pub session: i64,
    pub zxid: i64,
    /// How many numbers' nodes had been deleted by then.
    pub deleted: i32,
    pub longest_ttl_ms: i64,
    /// When that TTL was last asked for.
    pub longest_ttl_at: UnixMs,
}

/// A worker number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Number {
    pub owner: String,
    pub label: String,
    pub floor: UnixMs,
    pub ceiling: UnixMs,
}

impl Pool {
    pub fn encode(&self) -> Vec<u8> {
        encode(&[
            ("since", &self.since.0),
            ("session", &self.session),
            ("zxid", &self.zxid),
            ("deleted", &self.deleted),
            ("longest_ttl", &self.longest_ttl_ms),
            ("longest_ttl_at", &self.longest_ttl_at.0),
        ])
    }

    pub fn decode(data: &[u8]) -> Result<Self, Failure> {
        let fields = Fields::of(data)?;
        Ok(Self {
            since: UnixMs(fields.get("since")?),
            session: fields.get("session")?,
            zxid: fields.get("zxid")?,
            deleted: fields.get("deleted")?,
            longest_ttl_ms: fields.get("longest_ttl")?,
            longest_ttl_at: UnixMs(fields.get("longest_ttl_at")?),
        })
    }
}

impl Number {
    pub fn encode(&self) -> Vec<u8> {
        encode(&[
            ("owner", &self.owner),
            ("label", &self.label),
            ("floor", &self.floor.0),
            ("ceiling", &self.ceiling.0),
        ])
    }

    pub fn decode(data: &[u8]) -> Result<Self, Failure> {
        let fields = Fields::of(data)?;
        Ok(Self {
            owner: fields.get("owner")?,
            label: fields.get("label")?,
            floor: UnixMs(fields.get("floor")?),
            ceiling: UnixMs(fields.get("ceiling")?),
        })
    }
}

fn encode(fields: &[(&str, &dyn ToString)]) -> Vec<u8> {
    let mut text = format!("version={VERSION}\n");
    for (name, value) in fields {
        text += &format!("{name}={}\n", value.to_string().replace('\n', " "));
    }
    text.into_bytes()
}

struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    fn of(data: &'a [u8]) -> Result<Self, Failure> {
        let fields = Self(str::from_utf8(data).map_err(|_| Failure::UnknownRecord)?);
        if fields.get::<u32>("version")? == VERSION {
            Ok(fields)
        } else {
            Err(Failure::UnknownRecord)
        }
    }

    fn get<T: FromStr>(&self, name: &str) -> Result<T, Failure> {
        let value = self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        value.and_then(|value| value.parse().ok()).ok_or(Failure::UnknownRecord)
    }
}
