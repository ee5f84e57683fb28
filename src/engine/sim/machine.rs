//! A simulated server: its wall clock, its log on disk, and its memory while it lives.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::world::DATABASES;
use crate::engine::generator::host::{Lsn, Record};
use crate::engine::generator::shared::Shared;

pub struct Machine {
    pub offset_ns: Cell<i64>,
    /// Added to the offset while a leap lasts.
    pub leap_ns: Cell<i64>,
    pub frozen_at_ns: Cell<Option<i64>>,
    /// Each write of a database's record. An entry's position, from 1, is its [`Lsn`].
    pub wal: RefCell<Vec<(usize, Record)>>,
    pub flushed: Cell<Lsn>,
    pub incarnation: RefCell<Option<Rc<Incarnation>>>,
}

/// What a crash wipes out.
pub struct Incarnation {
    pub machine: usize,
    pub number: u64,
    pub shared: Shared,
    pub lock: Rc<Cell<bool>>,
    pub page_locks: [Rc<Cell<bool>>; DATABASES],
    pub is_over: Cell<bool>,
}

impl Machine {
    pub fn new(offset_ns: i64) -> Self {
        Self {
            offset_ns: Cell::new(offset_ns),
            leap_ns: Cell::new(0),
            frozen_at_ns: Cell::new(None),
            wal: RefCell::default(),
            flushed: Cell::new(0),
            incarnation: RefCell::default(),
        }
    }

    pub fn wall_ns(&self, steady_ns: i64) -> i64 {
        self.frozen_at_ns.get().unwrap_or(steady_ns + self.offset_ns.get() + self.leap_ns.get())
    }

    pub fn incarnation(&self) -> Rc<Incarnation> {
        self.incarnation.borrow().clone().expect("a machine that has booted")
    }

    pub fn page(&self, database: usize) -> (Record, Lsn) {
        let wal = self.wal.borrow();
        let last = wal.iter().rposition(|&(of, _)| of == database);
        last.map_or((Record::default(), 0), |index| (wal[index].1, index as Lsn + 1))
    }

    pub fn wal_end(&self) -> Lsn {
        self.wal.borrow().len() as Lsn
    }

    /// Forgets the log after `end`.
    pub fn cut_wal(&self, end: Lsn) {
        self.wal.borrow_mut().truncate(end as usize);
        self.flushed.set(end);
    }
}
