//! A thread that talks to a store, so that a worker's main thread never waits on the network.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Instant;

use engine::wire::Job;

use super::link::StoreLink;
use crate::sys::worker::Worker;

/// When this is dropped, its thread finishes what it was sent and ends.
pub struct StoreThread<Request, Reply> {
    requests: Sender<Request>,
    replies: Receiver<Reply>,
    unanswered: usize,
}

impl<Request: Send + 'static, Reply: Send + 'static> StoreThread<Request, Reply> {
    pub fn start(worker: &Worker, job: Job, ask: fn(&mut StoreLink, Request) -> Reply) -> Self {
        let ((requests, inbox), (outbox, replies)) = (mpsc::channel(), mpsc::channel());
        worker.spawn(move |waker| {
            let mut link = StoreLink::new(job);
            for request in inbox {
                // Ignore a failed send: a reload drops the receiver, but a lease's release may be queued.
                let _ = outbox.send(ask(&mut link, request));
                waker.wake();
            }
        });
        Self { requests, replies, unanswered: 0 }
    }

    pub fn is_idle(&self) -> bool {
        self.unanswered == 0
    }

    pub fn send(&mut self, request: Request) {
        // Ignore the error: if the thread has died, `reply_by` reports that.
        let _ = self.requests.send(request);
        self.unanswered += 1;
    }

    /// The reply to the oldest unanswered request, if it comes in time.
    pub fn reply_by(&mut self, deadline: Instant) -> Option<Reply> {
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
            Err(RecvTimeoutError::Disconnected) => pgrx::error!("a store's client failed"),
        }
    }
}
