//! The thread that talks to the store, so that the worker's main thread never waits on the network.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Instant;

use engine::lease::protocol::{Applicant, LeaseReply, LeaseRequest, StoreError};
use engine::wire::Job;

use crate::stores::StoreLink;
use crate::sys::worker::Worker;

/// When this is dropped, its thread finishes what it was sent and ends.
pub struct StoreThread {
    requests: Sender<LeaseRequest>,
    replies: Receiver<Result<LeaseReply, StoreError>>,
    unanswered: usize,
}

impl StoreThread {
    pub fn start(worker: &Worker, url: String, applicant: Applicant) -> Self {
        let ((requests, inbox), (outbox, replies)) = (mpsc::channel(), mpsc::channel());
        worker.spawn(move |waker| {
            let mut link = StoreLink::new(Job::Lease { url, applicant });
            for request in inbox {
                let reply = link.ask(&request);
                // After a reload nobody may be listening. Carry on, as a request to release may be queued.
                let _ = outbox.send(reply);
                waker.wake();
            }
        });
        Self { requests, replies, unanswered: 0 }
    }

    pub fn is_idle(&self) -> bool {
        self.unanswered == 0
    }

    pub fn send(&mut self, request: LeaseRequest) {
        // If the thread has died, `reply_by` says so.
        let _ = self.requests.send(request);
        self.unanswered += 1;
    }

    /// The reply to the oldest unanswered request, if it comes in time.
    pub fn reply_by(&mut self, deadline: Instant) -> Option<Result<LeaseReply, StoreError>> {
        if self.is_idle() {
            return None;
        }
        match self.replies.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(reply) => {
                self.unanswered -= 1;
                Some(reply)
            }
            Err(RecvTimeoutError::Timeout) => None,
            // This ends the worker, and the postmaster starts another.
            Err(RecvTimeoutError::Disconnected) => pgrx::error!("the lease store's client failed"),
        }
    }
}
