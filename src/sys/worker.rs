//! A background worker whose main thread serves PostgreSQL while other threads use the network.

use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::{SigSet, SigmaskHow};
use pgrx::bgworkers::{BackgroundWorker, BackgroundWorkerBuilder, SignalWakeFlags};
use pgrx::pg_sys;

/// Has the postmaster run `function` once recovery has finished, and again whenever it exits.
/// Call this only while the library is being preloaded.
pub fn register(name: &str, function: &str) {
    BackgroundWorkerBuilder::new(name)
        .set_library("snowflake_id")
        .set_function(function)
        .enable_spi_access()
        .set_restart_time(Some(Duration::from_secs(1)))
        .load();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// The time is up, the latch was set or a [`Waker`] was used.
    Nudged,
    /// The settings have been read again.
    Reloaded,
    /// Tidy up quickly, then call [`Worker::exit`].
    Stop,
}

/// The main thread of this process, which is a registered worker.
pub struct Worker {
    alarm: UnixStream,
    waker: Waker,
}

/// Lets another thread end a [`Worker::wait`]. It uses a socket, as only the main thread may set the latch.
#[derive(Clone)]
pub struct Waker(Arc<UnixStream>);

impl Waker {
    pub fn wake(&self) {
        // Ignore the error: a full socket already holds bytes that will wake the worker.
        let _ = (&*self.0).write(&[0]);
    }
}

impl Worker {
    pub fn begin() -> Self {
        // Catch SIGINT only to ignore it: there is no statement to cancel, and an error would end the worker.
        BackgroundWorker::attach_signal_handlers(
            SignalWakeFlags::SIGHUP | SignalWakeFlags::SIGTERM | SignalWakeFlags::SIGINT,
        );
        // Connect to no database. That still gives the worker its row in pg_stat_activity.
        BackgroundWorker::connect_worker_to_spi(None, None);
        let sockets = UnixStream::pair().and_then(|(alarm, waker)| {
            alarm.set_nonblocking(true)?;
            waker.set_nonblocking(true)?;
            Ok((alarm, waker))
        });
        let (alarm, waker) =
            sockets.unwrap_or_else(|error| pgrx::error!("could not create a socket pair: {error}"));
        Self { alarm, waker: Waker(Arc::new(waker)) }
    }

    /// Runs `work` on a detached thread. `work` must call nothing of PostgreSQL's: it may use only a
    /// `StoreLink`, channels and its [`Waker`].
    pub fn spawn(&self, work: impl FnOnce(Waker) + Send + 'static) {
        let waker = self.waker.clone();
        // PostgreSQL's signal handlers may run only on the main thread. The new thread inherits the blocked
        // signals, and passes them on to any thread or process that it starts.
        let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK);
        let spawned = std::thread::Builder::new().spawn(|| work(waker));
        before.and_then(|mask| mask.thread_set_mask()).expect("any mask can be set");
        if let Err(error) = spawned {
            pgrx::error!("could not start a thread: {error}");
        }
    }

    /// Sleeps for at most `limit`, or with `None` until woken. Exits if the postmaster has died.
    pub fn wait(&self, limit: Option<Duration>) -> Wake {
        let events = pg_sys::WL_LATCH_SET
            | pg_sys::WL_SOCKET_READABLE
            | pg_sys::WL_EXIT_ON_PM_DEATH
            | limit.map_or(0, |_| pg_sys::WL_TIMEOUT);
        let limit_ms = limit.map_or(-1, |limit| limit.as_millis().min(i32::MAX as u128) as _);
        // SAFETY: this is the main thread of a worker, which owns `MyLatch`; the socket is open.
        unsafe {
            let (latch, socket) = (pg_sys::MyLatch, self.alarm.as_raw_fd());
            pg_sys::WaitLatchOrSocket(
                latch,
                events as _,
                socket,
                limit_ms,
                pg_sys::PG_WAIT_EXTENSION,
            );
            pg_sys::ResetLatch(latch);
        }
        // Empty the socket. One read is enough, as bytes that are left over only end the next wait early.
        let _ = (&self.alarm).read(&mut [0; 256]);
        // Every process must answer interrupts: `DROP DATABASE`, for example, can wait until all have.
        pg_sys::check_for_interrupts!();
        if BackgroundWorker::sigterm_received() {
            Wake::Stop
        } else if BackgroundWorker::sighup_received() {
            // SAFETY: on the main thread, and outside any transaction. pgrx's signal handler also
            // sets PostgreSQL's own flag, which is ours to clear.
            unsafe {
                (&raw mut pg_sys::ConfigReloadPending).write_volatile(0);
                pg_sys::ProcessConfigFile(pg_sys::GucContext::PGC_SIGHUP);
            }
            Wake::Reloaded
        } else {
            Wake::Nudged
        }
    }

    /// Exits with status 1. After a 0 the postmaster would never start the worker again, so one
    /// `pg_terminate_backend` would end it for good.
    pub fn exit(self) -> ! {
        // SAFETY: on the main thread. The other threads use nothing that this tears down.
        unsafe { pg_sys::proc_exit(1) };
        // The bindings of PostgreSQL 18 do not say that `proc_exit` never returns.
        #[cfg(feature = "pg18")]
        unreachable!()
    }
}
