//! The process that fetches blocks of daily counter values from Redis.

use super::fault::Fault;
use super::process::SimProcess;
use crate::daily::FetchError;

impl SimProcess<'_> {
    pub fn fetch_blocks_forever(self) {
        let (world, state) = (self.world, &self.incarnation.daily);
        loop {
            for request in state.collect(&self, world.counter_source) {
                let mut counters = world.counters.borrow_mut();
                let counter = counters.entry((request.key.clone(), request.day.to_string()));
                let last =
                    *counter.and_modify(|last| *last += request.size).or_insert(request.size);
                drop(counters);
                self.rest_up_to(if world.strikes(Fault::Network, 10) { 3000 } else { 2 });
                let fetched = if world.strikes(Fault::Network, 8) {
                    Err(FetchError::Store(String::new()))
                } else {
                    Ok(last - request.size + 1..=last)
                };
                state.answer(&self, &request, fetched);
            }
            self.rest_up_to(100);
        }
    }
}
