//! A client, which connects, draws IDs in bursts, and connects again.

use super::process::SimProcess;
use super::reached::Reached;
use crate::base::time::NS_PER_MS;
use crate::daily::{BlockFetcher, DailyBackend, DailyError, Source};
use crate::generator::backend::Backend;
use crate::generator::host::Host;
use crate::generator::refusal::Refusal;
use crate::id::layout::Layout;

impl SimProcess<'_> {
    pub fn draw_forever(self) {
        loop {
            let connection = (Backend::new(), DailyBackend::new());
            for _ in 0..self.world.roll(1..6) {
                self.rest_up_to(self.world.pick(&[1, 5, 300, 1200]));
                let layout = self.world.pick(&self.world.layouts);
                let key = if layout == Layout::DAILY { self.world.roll(1..4) as u8 } else { 0 };
                let gap_ms = self.world.pick(&[0, 0, 3, 100]);
                for _ in 0..self.world.roll(1..12) {
                    match self.statement(|| self.draw(&connection, layout, key)) {
                        Some(Ok(())) if gap_ms == 0 => {}
                        Some(Ok(())) => self.rest_up_to(gap_ms),
                        Some(Err(error)) => {
                            self.refused(error);
                            break;
                        }
                        None => break,
                    }
                }
            }
            let _lock = self.lock();
            self.machine().leave_handover(&self.incarnation.shared);
        }
    }

    fn draw(
        &self,
        (backend, daily): &(Backend, DailyBackend),
        layout: Layout,
        key: u8,
    ) -> Result<(), DailyError> {
        let (world, shared, state) =
            (self.world, &self.incarnation.shared, &self.incarnation.daily);
        let call =
            world.checker.borrow().begin(world, self.incarnation, self.database, layout, key);
        let lapsed = shared.tenure().filter(|tenure| tenure.deadline + 1 < self.steady());
        let quick = match layout {
            Layout::DAILY => daily.draw_quickly(shared, state, self, &[key]),
            _ => backend.draw_quickly(shared, self, &layout.pack()),
        };
        let id = match (quick, layout) {
            (Some(id), _) => id,
            (None, Layout::DAILY) => daily.draw(
                shared,
                (state, &self.incarnation.holders),
                self,
                &backend.reservation,
                &[key],
            )?,
            (None, _) => backend.draw(shared, self, layout)?,
        };
        // Report an ID drawn after the lease ran out. Daily IDs are exempt, as they need no lease.
        if layout != Layout::DAILY && lapsed.is_some() && shared.tenure() == lapsed {
            world.checker.borrow().issued_without_lease(world, id);
        }
        world.reach(if quick.is_some() { Reached::IssuedOnHotPath } else { Reached::Issued });
        if world.steady_ns.get() - self.incarnation.began_ns < 100 * NS_PER_MS {
            world.reach(Reached::IssuedAtOnceAfterShutdown);
        }
        world.checker.borrow_mut().finish(world, call, id);
        Ok(())
    }

    fn refused(&self, error: DailyError) {
        if let DailyError::Refused(refusal) = &error {
            self.world.checker.borrow().refused(self.world, self.database, refusal);
        }
        self.world.reach(match error {
            DailyError::Refused(Refusal::ClockBehind { .. }) => Reached::RefusedBehind,
            DailyError::Refused(Refusal::ClockOutOfRange { .. }) => Reached::RefusedOutOfRange,
            DailyError::Refused(Refusal::TooManyLayouts) => Reached::RefusedTooManyLayouts,
            DailyError::Refused(Refusal::NoLease(_)) => Reached::RefusedNoLease,
            DailyError::Refused(Refusal::Unvouched { .. }) => Reached::RefusedUnvouched,
            // Expected: at the end of a run, the lease is unset for a moment so that the server can rewind.
            DailyError::Refused(Refusal::NoWorker) if self.world.is_healed.get() => return,
            DailyError::TooManyKeys => Reached::RefusedTooManyKeys,
            DailyError::NoRedis(_) => Reached::RefusedNoRedis,
            other => panic!("unexpected refusal: {other}"),
        });
    }
}

impl BlockFetcher for SimProcess<'_> {
    fn source(&self) -> Result<Source, DailyError> {
        Ok(self.world.counter_source)
    }

    /// The simulated worker looks for requests by itself.
    fn wake_worker(&self) {}

    fn wait_if(&self, is_pending: impl FnOnce() -> bool) {
        if is_pending() {
            self.sleep(NS_PER_MS);
        }
    }
}
