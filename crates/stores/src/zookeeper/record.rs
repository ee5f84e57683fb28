//! What the nodes hold: lines of `name=value`, for an operator to read with `zkCli.sh`.

use std::str::FromStr;

use engine::base::time::UnixMs;
use engine::lease::records::{NumberRecord, PoolRecord};

use crate::format::VERSION;

/// ZooKeeper's lineage, which is noted in the pool's node whenever that node is written.
#[derive(Clone, Copy)]
pub struct ZooKeeperLineage {
    /// The ID of the writing session. `zxid` is the ID of a transaction just before the write.
    pub session: i64,
    pub zxid: i64,
    /// How many nodes of worker IDs had been deleted by the time of the write.
    pub deleted: i32,
}

pub fn encode_pool(pool: &PoolRecord, lineage: &ZooKeeperLineage) -> Vec<u8> {
    encode(&[
        ("since", &pool.since.0),
        ("session", &lineage.session),
        ("zxid", &lineage.zxid),
        ("deleted", &lineage.deleted),
        ("longest_ttl", &pool.longest_ttl_ms),
        ("longest_ttl_at", &pool.longest_ttl_at.0),
    ])
}

pub fn decode_pool(data: &[u8]) -> Option<(PoolRecord, ZooKeeperLineage)> {
    let lines = NodeLines::of(data)?;
    let pool = PoolRecord {
        since: UnixMs(lines.get("since")?),
        longest_ttl_ms: lines.get("longest_ttl")?,
        longest_ttl_at: UnixMs(lines.get("longest_ttl_at")?),
    };
    let lineage = ZooKeeperLineage {
        session: lines.get("session")?,
        zxid: lines.get("zxid")?,
        deleted: lines.get("deleted")?,
    };
    Some((pool, lineage))
}

pub fn encode_number(number: &NumberRecord) -> Vec<u8> {
    encode(&[
        ("owner", &number.owner),
        ("label", &number.label),
        ("floor", &number.floor.0),
        ("ceiling", &number.ceiling.0),
    ])
}

/// No expiry is stored, because ZooKeeper itself removes the node `holder` when its session ends.
pub fn decode_number(data: &[u8], has_holder: bool) -> Option<NumberRecord> {
    let lines = NodeLines::of(data)?;
    Some(NumberRecord {
        owner: lines.get("owner")?,
        label: lines.get("label")?,
        floor: UnixMs(lines.get("floor")?),
        ceiling: UnixMs(lines.get("ceiling")?),
        expires: UnixMs(if has_holder { i64::MAX } else { 0 }),
    })
}

fn encode(fields: &[(&str, &dyn ToString)]) -> Vec<u8> {
    let mut text = format!("version={VERSION}\n");
    for (name, value) in fields {
        text += &format!("{name}={}\n", value.to_string().replace('\n', " "));
    }
    text.into_bytes()
}

struct NodeLines<'a>(&'a str);

impl<'a> NodeLines<'a> {
    fn of(data: &'a [u8]) -> Option<Self> {
        let lines = Self(str::from_utf8(data).ok()?);
        (lines.get::<u32>("version")? == VERSION).then_some(lines)
    }

    fn get<T: FromStr>(&self, name: &str) -> Option<T> {
        let value = self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        value?.parse().ok()
    }
}
