//! Checks the atomics with shuttle, which may switch threads at every access to one.

use std::sync::Arc;

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::sync::{Mutex, MutexGuard};
use shuttle::{Config, Runner, thread};

use super::backend::Backend;
use super::bookkeeping::Bookkeeping;
use super::clock::Reading;
use super::event::Event;
use super::host::{Database, Host, Lsn, Page};
use super::reservation;
use super::reservation::record::{Record, Records};
use super::settings::{Identity, Policy, Settings};
use super::shared::{Shared, Tenure};
use super::shares::Tenant;
use crate::base::atom::Atom;
use crate::base::time::{NS_PER_MS, SteadyMs, UnixMs};
use crate::id::Id;
use crate::id::layout::Layout;

const START: UnixMs = UnixMs(1_790_000_000_000);
const SETTINGS: Settings = Settings {
    datacenter: 0,
    worker: Some(3),
    leased: false,
    max_lead_ms: 100,
    on_clock_backward: Policy::Error,
    max_clock_leap_ms: 86_400_000,
};

/// One database on a clock that moves only when somebody sleeps.
struct ModelServer {
    shared: Shared,
    bookkeeping: Bookkeeping,
    steady_ns: Atom,
    offset_ns: Atom,
    lock: Mutex<()>,
    page: Mutex<Records>,
}

impl ModelServer {
    fn start(settings: Settings) -> Arc<Self> {
        let anchor = Reading { wall_ns: START.0 * NS_PER_MS, steady_ns: 0 };
        let server = Self {
            shared: Shared::new(1, anchor),
            bookkeeping: Bookkeeping::new(None),
            steady_ns: Atom::default(),
            offset_ns: Atom::default(),
            lock: Mutex::default(),
            page: Mutex::default(),
        };
        server.offset_ns.set(anchor.wall_ns);
        server.shared.came_up(SteadyMs(-10_000));
        server.shared.configure(&&server, settings);
        Arc::new(server)
    }

    fn draw(&self, layout: Layout, count: usize) -> Vec<i64> {
        let backend = Backend::new();
        let draw = |_| {
            let quick = backend.draw_quickly(&self.shared, &self, &layout.pack());
            quick.or_else(|| backend.draw(&self.shared, &self, layout).ok())
        };
        (0..count).map_while(draw).collect()
    }
}

impl<'a> Host for &'a ModelServer {
    type Guard = MutexGuard<'a, ()>;

    fn wall_ns(&self) -> i64 {
        self.steady_ns() + self.offset_ns.get()
    }

    fn steady_ns(&self) -> i64 {
        self.steady_ns.add(1);
        self.steady_ns.get()
    }

    fn lock(&self) -> Self::Guard {
        self.lock.lock().unwrap()
    }

    fn sleep(&self, ns: i64) {
        self.steady_ns.add(ns * 20);
        thread::yield_now();
    }

    fn log(&self, _: &Event) {}
}

impl<'a> Database for &'a ModelServer {
    type Page = MutexGuard<'a, Records>;

    fn tenant(&self) -> Tenant {
        Tenant::new(1, 1)
    }

    fn bookkeeping(&self) -> &Bookkeeping {
        &self.bookkeeping
    }

    fn page(&self) -> Self::Page {
        self.page.lock().unwrap()
    }

    fn is_flushed(&self, _: Lsn) -> bool {
        true
    }

    fn flush(&self, _: Lsn) {}

    fn flush_soon(&self, _: Lsn) {}
}

impl Page for MutexGuard<'_, Records> {
    fn read(&self) -> Records {
        **self
    }

    fn write(&mut self, records: Records) {
        **self = records;
    }

    fn lsn(&self) -> Lsn {
        1
    }
}

fn explore(scenario: fn()) {
    const SCHEDULES: usize = 5000;
    Runner::new(RandomScheduler::new_from_seed(1, SCHEDULES), Config::new()).run(scenario);
    Runner::new(PctScheduler::new_from_seed(1, 3, SCHEDULES), Config::new()).run(scenario);
}

/// A layout with only two IDs in each tick, so that ticks fill up quickly.
fn layout(epoch_year: u32) -> Layout {
    format!("time=41 worker=2 sequence=1 epoch={epoch_year}-01-01").parse().unwrap()
}

fn time(id: i64, layout: Layout) -> UnixMs {
    Id::new(id).unwrap().decode(layout).unwrap().created_at
}

fn drawing(
    server: &Arc<ModelServer>,
    layout: Layout,
    count: usize,
) -> thread::JoinHandle<Vec<i64>> {
    let server = server.clone();
    thread::spawn(move || server.draw(layout, count))
}

fn assert_distinct(mut ids: Vec<i64>, count: usize) {
    ids.sort_unstable();
    ids.dedup();
    assert_eq!(ids.len(), count);
}

#[test]
fn backends_that_start_together_get_distinct_ids_in_order() {
    explore(|| {
        let server = ModelServer::start(Settings { max_lead_ms: 0, ..SETTINGS });
        let threads = [(); 3].map(|()| drawing(&server, layout(2020), 3));
        let drawn = threads.map(|thread| thread.join().unwrap());
        assert!(drawn.iter().all(|ids| ids.is_sorted()));
        assert_distinct(drawn.concat(), 9);
        assert_eq!(server.shared.counters.steps_back.get(), 0);
    });
}

#[test]
fn a_smaller_identity_never_gives_a_smaller_id() {
    explore(|| {
        let server = ModelServer::start(SETTINGS);
        let old = drawing(&server, layout(2020), 4);
        server.shared.configure(&&*server, Settings { worker: Some(0), ..SETTINGS });
        let mut ids = old.join().unwrap();
        ids.extend(server.draw(layout(2020), 1));
        assert!(ids.len() == 5 && ids.is_sorted(), "{ids:?}");
    });
}

#[test]
fn no_id_is_dated_past_the_ceiling_of_a_lease_given_back() {
    explore(|| {
        let server = ModelServer::start(Settings { leased: true, ..SETTINGS });
        let identity = Identity { datacenter: 0, worker: 1 };
        let tenure =
            Tenure { identity, floor: UnixMs(0), ceiling: START + 9000, deadline: SteadyMs(9000) };
        server.shared.set_tenure(&&*server, tenure);
        let mut ids = server.draw(layout(2020), 1);
        let holder = drawing(&server, layout(2020), 5);
        let ceiling = server.shared.end_tenure(&&*server);
        ids.extend(holder.join().unwrap());
        assert!(!ids.is_empty() && ids.iter().all(|&id| time(id, layout(2020)) < ceiling));
    });
}

#[test]
fn a_call_in_flight_does_not_undo_a_rewind() {
    explore(|| {
        let server =
            ModelServer::start(Settings { on_clock_backward: Policy::Continue, ..SETTINGS });
        let hour_ns = 3_600_000 * NS_PER_MS;
        server.offset_ns.add(hour_ns);
        assert!(time(server.draw(layout(2020), 1)[0], layout(2020)) >= START + 3_600_000);
        let busy = drawing(&server, layout(2020), 3);
        server.offset_ns.add(-hour_ns);
        reservation::rewind(&server.shared, &&*server).unwrap();
        busy.join().unwrap();
        let soon = START + 60_000;
        assert!(time(server.draw(layout(2020), 1)[0], layout(2020)) < soon);
        assert!(server.page.lock().unwrap().until() < soon && server.shared.mark() < soon);
    });
}

#[test]
fn a_time_that_is_set_during_calls_dates_no_id_ahead_and_is_never_sealed() {
    explore(|| {
        let server =
            ModelServer::start(Settings { on_clock_backward: Policy::Continue, ..SETTINGS });
        let threads = [(); 2].map(|()| drawing(&server, layout(2020), 3));
        server.page.lock().unwrap().main = Record { until: START + 3_600_000, stamp: 0 };
        let ids = threads.map(|thread| thread.join().unwrap()).concat();
        let soon = START + 60_000;
        assert!(ids.iter().all(|&id| time(id, layout(2020)) < soon));
        assert!(server.draw(layout(2020), 1).is_empty());
        assert!(server.page.lock().unwrap().vouched_until() < soon && server.shared.mark() < soon);
    });
}

#[test]
fn a_slot_taken_from_under_a_call_repeats_nothing() {
    explore(|| {
        let server = ModelServer::start(SETTINGS);
        let mut ids = server.draw(layout(2020), 1);
        server.steady_ns.add(2000 * NS_PER_MS);
        let late = drawing(&server, layout(2020), 3);
        server.steady_ns.add(2000 * NS_PER_MS);
        let mut taken = 0;
        for other in [layout(2021), layout(2022)] {
            let others = server.draw(other, 2);
            assert!(others.iter().all(|&id| time(id, other) < START + 60_000));
            taken += others.len();
        }
        assert!(taken > 0);
        ids.extend(late.join().unwrap());
        server.steady_ns.add(2000 * NS_PER_MS);
        ids.extend(server.draw(layout(2020), 1));
        assert!(ids.len() >= 2 && ids.is_sorted_by(|a, b| a < b), "{ids:?}");
    });
}
