//! A simulated server: its wall clock, its log on disk, and its memory while it lives.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::base::time::NS_PER_MS;
use crate::daily::{DailyState, Holders};
use crate::generator::bookkeeping::{Bookkeeping, Handover};
use crate::generator::host::Lsn;
use crate::generator::reservation::record::Records;
use crate::generator::shared::Shared;

pub const DATABASES: usize = 2;
pub const LEASE_TTL_MS: i64 = 1500;
pub const DAY_MS: i64 = 86_400_000;
/// The true time when the steady clock reads zero. It is in 2026, eight seconds before midnight UTC.
pub const TRUE_OFFSET_NS: i64 = (20_718 * DAY_MS - 8000) * NS_PER_MS;

pub struct Machine {
    pub offset_ns: Cell<i64>,
    /// Added to the offset while a leap lasts.
    pub leap_ns: Cell<i64>,
    pub frozen_at_ns: Cell<Option<i64>>,
    /// Each write of a database's records. An entry's position, from 1, is its [`Lsn`].
    pub wal: RefCell<Vec<(usize, Records)>>,
    pub flushed: Cell<Lsn>,
    /// A background flush under way: the log position that it will reach, and the steady time of its end.
    pub flushing: Cell<Option<(Lsn, i64)>>,
    /// What the last process to end has noted.
    pub handover: Cell<Option<Handover>>,
    pub incarnation: RefCell<Option<Rc<Incarnation>>>,
}

/// A server's memory from one start to the next. A crash wipes it out.
pub struct Incarnation {
    pub machine: usize,
    pub number: u64,
    pub began_ns: i64,
    pub shared: Shared,
    pub bookkeeping: Bookkeeping,
    pub daily: DailyState,
    pub holders: Holders,
    pub lock: Rc<Cell<bool>>,
    pub page_locks: [Rc<Cell<bool>>; DATABASES],
    pub is_over: Cell<bool>,
    /// The incarnation ended in a clean shutdown, so the next incarnation starts without a recovery.
    pub is_shut_down: Cell<bool>,
}

impl Machine {
    pub fn new(offset_ns: i64) -> Self {
        Self {
            offset_ns: Cell::new(offset_ns),
            leap_ns: Cell::new(0),
            frozen_at_ns: Cell::new(None),
            wal: RefCell::default(),
            flushed: Cell::new(0),
            flushing: Cell::new(None),
            handover: Cell::new(None),
            incarnation: RefCell::default(),
        }
    }

    pub fn wall_ns(&self, steady_ns: i64) -> i64 {
        self.frozen_at_ns.get().unwrap_or(steady_ns + self.offset_ns.get() + self.leap_ns.get())
    }

    pub fn incarnation(&self) -> Rc<Incarnation> {
        self.incarnation.borrow().clone().expect("a machine that has booted")
    }

    /// What each process does as it ends.
    pub fn leave_handover(&self, shared: &Shared) {
        self.handover.set(shared.handover().or(self.handover.get()));
    }

    pub fn page(&self, database: usize) -> (Records, Lsn) {
        let wal = self.wal.borrow();
        let last = wal.iter().rposition(|&(of, _)| of == database);
        last.map_or((Records::default(), 0), |index| (wal[index].1, index as Lsn + 1))
    }

    pub fn wal_end(&self) -> Lsn {
        self.wal.borrow().len() as Lsn
    }

    pub fn cut_wal(&self, end: Lsn) {
        self.wal.borrow_mut().truncate(end as usize);
        self.flushed.set(end);
        self.flushing.set(None);
    }
}
