//! SQL functions that split an ID into its parts, and build an ID from them.

use engine::id::{Id, IdFields};
use pgrx::prelude::*;

use crate::sys::datum::{Row, SqlId, SqlLayout};
use crate::sys::report::OrRaise;
use crate::sys::timestamp::Timestamptz;

#[pg_extern(sql = false)]
fn decode(id: SqlId, layout: SqlLayout) -> Row<4> {
    let parts = id.0.decode(layout.0).or_raise();
    Row([
        Timestamptz::from(parts.created_at).into_datum(),
        // The casts are safe: a layout gives each of these two fields at most 31 bits.
        (parts.datacenter as i32).into_datum(),
        (parts.worker as i32).into_datum(),
        parts.sequence.into_datum(),
    ])
}

#[pg_extern(sql = false)]
fn encode(at: Timestamptz, datacenter: i32, worker: i32, sequence: i64, layout: SqlLayout) -> i64 {
    let (datacenter, worker) = (datacenter.into(), worker.into());
    let parts = IdFields { created_at: at.floor(), datacenter, worker, sequence };
    Id::encode(parts, layout.0).or_raise().get()
}

#[pg_extern(sql = false)]
fn time(id: SqlId, layout: SqlLayout) -> Timestamptz {
    id.0.decode(layout.0).or_raise().created_at.into()
}
