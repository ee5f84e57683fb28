//! The background worker that fetches blocks of counter values from Redis.
//!
//! Only its main thread touches shared memory. Each channel of the mailbox has its own thread and link to
//! Redis, so neither a slow Redis nor a slow name look-up delays a reload or a shutdown.

use std::time::Instant;

use engine::daily::{Block, BlockRequest, CHANNELS, FetchError, MAX_COUNTER, Source};
use engine::wire::{CounterReply, CounterRequest, Job};

use super::memory::{ANSWERS, REQUESTS, STATE};
use crate::generate::host::Postgres;
use crate::settings;
use crate::stores::{StoreLink, StoreThread};
use crate::sys::entry::export_worker;
use crate::sys::worker::{self, Wake, Worker};

/// Registers the worker even if `counter_url` is not set, because a reload may set it later.
pub fn register_worker() {
    worker::register("snowflake_id counters", "snowflake_counters_main");
}

type Answer = (Result<Block, FetchError>, BlockRequest);

/// The fetching threads for one `counter_url`. When this is dropped, each finishes its fetch and ends.
struct Channels {
    source: Source,
    threads: [StoreThread<BlockRequest, Answer>; CHANNELS],
}

impl Channels {
    fn start(worker: &Worker, url: &str) -> Self {
        let threads = std::array::from_fn(|_| {
            let job = Job::Counters { url: url.into() };
            StoreThread::start(worker, job, |link, request| (fetch_block(link, &request), request))
        });
        // Reopen the requests that an earlier worker, or the threads of an earlier URL, left unanswered.
        STATE.get().reopen(&Postgres);
        Self { source: Source::of_url(Some(url)), threads }
    }

    fn deliver(&mut self) {
        let now = Instant::now();
        for thread in &mut self.threads {
            while let Some((fetched, request)) = thread.reply_by(now) {
                STATE.get().answer(&Postgres, &request, fetched);
                ANSWERS.get().broadcast();
            }
        }
    }

    fn dispatch(&mut self) {
        for request in STATE.get().collect(&Postgres, self.source) {
            self.threads[request.channel].send(request);
        }
    }
}

fn fetch_block(link: &mut StoreLink, request: &BlockRequest) -> Result<Block, FetchError> {
    let name = [b"id:counter:", &request.key[..], format!(":{}", request.day).as_bytes()].concat();
    let take = CounterRequest { name, size: request.size, limit: MAX_COUNTER };
    match link.ask::<CounterReply>(&take).map_err(|error| FetchError::from(&error))? {
        Some((0, _)) => Err(FetchError::UsedUp),
        Some((size, last)) if size <= last && i64::from(size) <= request.size => {
            Ok(i64::from(last - size) + 1..=last.into())
        }
        _ => Err(FetchError::NotACounter),
    }
}

export_worker!("snowflake_counters_main", run);

fn run() {
    let worker = Worker::begin();
    loop {
        let url = settings::counter_url();
        let mut channels = url.as_deref().map(|url| Channels::start(&worker, url));
        while settings::counter_url() == url {
            channels.iter_mut().for_each(Channels::deliver);
            // Listen only after `deliver`: its broadcast on `ANSWERS` would cancel listening on `REQUESTS`.
            let listener = REQUESTS.get().listen();
            channels.iter_mut().for_each(Channels::dispatch);
            let wake = worker.wait(None);
            drop(listener);
            if wake == Wake::Stop {
                worker.exit();
            }
        }
    }
}
