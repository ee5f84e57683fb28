//! The 16 bytes of a layout, the same on disk and on the wire.
//!
//! | bytes | hold |
//! |---|---|
//! | 0 | the format's version, 1 |
//! | 1 | time bits |
//! | 2, 3, 4 | datacenter, worker and sequence bits |
//! | 5 | the fields' order, as an index into [`ORDERS`]. Where several orders fit, it is the first |
//! | 6, 7 | the unit in milliseconds, big-endian |
//! | 8 to 15 | the epoch in Unix milliseconds, big-endian |

use super::bits::Layout;
use super::error::LayoutError;
use super::field::Field::{self, Datacenter, Sequence, Worker};
use crate::base::time::UnixMs;

const VERSION: u8 = 1;

const ORDERS: [[Field; 3]; 6] = [
    [Datacenter, Worker, Sequence],
    [Datacenter, Sequence, Worker],
    [Worker, Datacenter, Sequence],
    [Worker, Sequence, Datacenter],
    [Sequence, Datacenter, Worker],
    [Sequence, Worker, Datacenter],
];

/// Equal layouts have equal bytes, so SQL compares and hashes them without unpacking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct PackedLayout(pub [u8; 16]);

impl Layout {
    pub const fn pack(&self) -> PackedLayout {
        let mut order = 0;
        while !self.has_order(ORDERS[order]) {
            order += 1;
        }
        let [datacenter, worker, sequence] = self.bits;
        let [unit_high, unit_low] = self.unit_ms.to_be_bytes();
        let head = [
            VERSION,
            self.time_bits,
            datacenter,
            worker,
            sequence,
            order as u8,
            unit_high,
            unit_low,
        ];
        let whole = (u64::from_be_bytes(head) as u128) << 64 | self.epoch().0 as u128;
        PackedLayout(whole.to_be_bytes())
    }

    const fn has_order(&self, [high, middle, low]: [Field; 3]) -> bool {
        self.is_above(high, middle) && self.is_above(middle, low) && self.is_above(high, low)
    }

    /// An empty field has no position, so it fits any order.
    const fn is_above(&self, high: Field, low: Field) -> bool {
        self.bits(high) == 0 || self.bits(low) == 0 || self.shift(high) > self.shift(low)
    }
}

impl PackedLayout {
    pub fn unpack(self) -> Result<Layout, LayoutError> {
        let [version, time_bits, datacenter, worker, sequence, order, high, low, epoch @ ..] =
            self.0;
        let (VERSION, Some(order)) = (version, ORDERS.get(usize::from(order))) else {
            return Err(LayoutError::BadBytes);
        };
        let fields = order.map(|field| (field, [datacenter, worker, sequence][field as usize]));
        let epoch = UnixMs(i64::from_be_bytes(epoch));
        Layout::new(time_bits, &fields, u16::from_be_bytes([high, low]), epoch)
            .map_err(|_| LayoutError::BadBytes)
    }
}
