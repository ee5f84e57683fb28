//! The background worker that keeps this server's lease. It carries messages between the engine's
//! keeper and the store, and idles while no `lease_url` is set.

use std::ops::Range;
use std::time::{Duration, Instant};

use engine::lease::Keeper;
use engine::lease::protocol::{Applicant, LeaseReply, LeaseRequest, StoreError};
use engine::wire::Job;

use super::accept::AcceptTicket;
use crate::generate::host::{Postgres, SHARED, random_bytes};
use crate::generate::reload;
use crate::settings;
use crate::stores::StoreThread;
use crate::sys::entry::export_worker;
use crate::sys::server;
use crate::sys::worker::{self, Wake, Worker};

const POLL_EVERY: Duration = Duration::from_millis(25);
/// How long a shutdown or a reload waits for the store to release the lease. Otherwise the lease expires.
const FAREWELL: Duration = Duration::from_secs(1);

pub fn register_worker() {
    worker::register("snowflake_id lease worker", "snowflake_lease_main");
}

export_worker!("snowflake_lease_main", run);

fn run() {
    let worker = Worker::begin();
    // An earlier run of this worker may have failed and left its tenure in shared memory. The token that
    // renews that lease was lost with the process, so end the tenure.
    if SHARED.get().tenure().is_some() {
        SHARED.get().end_tenure(&Postgres);
    }
    let mut lease = Terms::current().map(|terms| Lease::begin(terms, &worker));
    loop {
        if has_identity_settings() {
            // Publish `max_lead` for the keeper. This fails only for a mistyped identity, ruled out above.
            let _ = reload::publish();
        }
        lease.iter_mut().for_each(Lease::advance);
        match worker.wait(lease.as_ref().map(|_| POLL_EVERY)) {
            Wake::Nudged => {}
            Wake::Reloaded => {
                let terms = Terms::current();
                if terms.as_ref() != lease.as_ref().map(|lease| &lease.terms) {
                    lease.into_iter().for_each(Lease::end);
                    lease = terms.map(|terms| Lease::begin(terms, &worker));
                }
            }
            Wake::Stop => {
                lease.into_iter().for_each(Lease::end);
                worker.exit();
            }
        }
    }
}

/// False while `worker_id` or `datacenter_id` is mistyped, which the calls that draw IDs report.
fn has_identity_settings() -> bool {
    settings::Doubts::get().invalid_setting().is_none()
}

/// The settings under which a lease was taken. If a reload changes any, the lease is ended and taken anew.
#[derive(PartialEq, Eq)]
struct Terms {
    url: String,
    namespace: String,
    datacenter: i64,
    workers: Range<i64>,
    ttl_ms: i64,
}

impl Terms {
    fn current() -> Option<Self> {
        let generator = settings::generator();
        Some(Self {
            url: settings::lease_url().filter(|_| has_identity_settings())?,
            namespace: settings::lease_namespace(),
            datacenter: generator.datacenter,
            workers: generator.worker.map_or(0..settings::lease_workers(), |n| n..n + 1),
            ttl_ms: settings::lease_ttl_ms(),
        })
    }
}

struct Lease {
    terms: Terms,
    keeper: Keeper,
    store_thread: StoreThread<LeaseRequest, Result<LeaseReply, StoreError>>,
    /// The call of `snowflake_accept_store` that the request in flight is for.
    accepting: Option<AcceptTicket>,
}

impl Lease {
    fn begin(terms: Terms, worker: &Worker) -> Self {
        let applicant = Applicant {
            namespace: terms.namespace.clone(),
            datacenter: terms.datacenter,
            token: new_token(),
            label: server::label(),
            ttl_ms: terms.ttl_ms,
        };
        let keeper = Keeper::new(&applicant, terms.workers.clone());
        let job = Job::Lease { url: terms.url.clone(), applicant };
        let store_thread = StoreThread::start(worker, job, |link, request| link.ask(&request));
        Self { terms, keeper, store_thread, accepting: None }
    }

    /// Takes in the store's reply if it has come, and sends the next request if one is due. Never waits.
    fn advance(&mut self) {
        self.collect_reply(Instant::now());
        if !self.store_thread.is_idle() {
            return;
        }
        self.accepting = AcceptTicket::open();
        let request = match self.accepting {
            Some(_) => Some(self.keeper.accept_store()),
            None => self.keeper.poll(SHARED.get(), &Postgres),
        };
        request.into_iter().for_each(|request| self.store_thread.send(request));
    }

    fn collect_reply(&mut self, deadline: Instant) {
        let Some(reply) = self.store_thread.reply_by(deadline) else { return };
        let has_reached_store = reply.is_ok();
        self.keeper.on_reply(SHARED.get(), &Postgres, reply);
        if let Some(ticket) = self.accepting.take() {
            if has_reached_store {
                // Clear the old error, so that calls wait for the lease instead of failing.
                SHARED.get().set_lease_error(&Postgres, None);
                pgrx::log!("snowflake_id: a superuser has vouched for the lease store");
            }
            ticket.answer(has_reached_store);
        }
    }

    fn end(mut self) {
        let deadline = Instant::now() + FAREWELL;
        // Await a request in flight: it may win a worker ID, which stays taken for a TTL unless released.
        self.collect_reply(deadline);
        if let Some(release) = self.keeper.resign(SHARED.get(), &Postgres) {
            self.store_thread.send(release);
            self.store_thread.reply_by(deadline);
        }
    }
}

fn new_token() -> String {
    format!("{:032x}", u128::from_le_bytes(random_bytes()))
}
