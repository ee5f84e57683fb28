//! SQL functions that split an ID into its parts, and build an ID from them.

use engine::id::layout::Layout;
use engine::id::{Id, IdFields};

use crate::sys::datum::Row;
use crate::sys::entry::export_function;
use crate::sys::report::OrRaise;
use crate::sys::timestamp::Timestamptz;

export_function!(
    decode_wrapper = decode(id, layout),
    encode_wrapper = encode(at, datacenter, worker, sequence, layout),
    time_wrapper = time(id, layout),
);

fn decode(id: Id, layout: Layout) -> Row<4> {
    let parts = id.decode(layout).or_raise();
    Row([
        Some(Timestamptz::from(parts.created_at).into()),
        // The casts are safe: a layout gives each of these two fields at most 31 bits.
        Some((parts.datacenter as i32).into()),
        Some((parts.worker as i32).into()),
        Some(parts.sequence.into()),
    ])
}

fn encode(at: Timestamptz, datacenter: i32, worker: i32, sequence: i64, layout: Layout) -> Id {
    let (datacenter, worker) = (datacenter.into(), worker.into());
    let parts = IdFields { created_at: at.floor(), datacenter, worker, sequence };
    Id::encode(parts, layout).or_raise()
}

fn time(id: Id, layout: Layout) -> Timestamptz {
    id.decode(layout).or_raise().created_at.into()
}
