//! Named pieces of shared memory, each with a lock.
//!
//! A piece is made on first use, from the room that PostgreSQL keeps spare, so nothing needs
//! preloading. The postmaster never attaches: a crash restart gives its children new memory.

use std::cell::UnsafeCell;
use std::ffi::CStr;
use std::mem::MaybeUninit;

use once_cell::race::OnceRef;
use pgrx::pg_sys::{self, LWLockMode::LW_EXCLUSIVE};

use crate::engine::base::atom::Atom;
use crate::engine::daily;
use crate::engine::generator::shared::Shared;

/// All of the extension's pieces together stay within this.
const BUDGET_BYTES: usize = 64 * 1024;

/// Its position among the named locks, the same in PostgreSQL 14 to 18.
const ADDIN_SHMEM_INIT_LOCK: usize = 21;

/// # Safety
/// The type must hold no pointer and nothing to drop, and synchronise every write across processes.
pub unsafe trait Shareable: Sync + 'static {}

// SAFETY: it is built from `Atom`s alone.
unsafe impl Shareable for Shared {}
// SAFETY: it is built from `Atom`s, and from bytes that never change.
unsafe impl Shareable for daily::DailyState {}
// SAFETY: an `Atom` is one atomic integer.
unsafe impl<const N: usize> Shareable for [Atom; N] {}

#[repr(C)]
struct Piece<T> {
    value: MaybeUninit<T>,
    lock: UnsafeCell<pg_sys::LWLock>,
    is_ready: bool,
}

// SAFETY: `T` is `Sync`, the lock is made for sharing, and `is_ready` is written only before a
// reference to the piece exists.
unsafe impl<T: Shareable> Sync for Piece<T> {}

pub struct Segment<T: Shareable> {
    name: &'static CStr,
    create: fn() -> T,
    piece: OnceRef<'static, Piece<T>>,
}

impl<T: Shareable> Segment<T> {
    /// `create` runs once in each life of the server, under a lock.
    pub const fn new(name: &'static CStr, create: fn() -> T) -> Self {
        Self { name, create, piece: OnceRef::new() }
    }

    /// The value, if this process has attached to it. Cannot fail.
    #[inline]
    pub fn attached(&self) -> Option<&'static T> {
        self.piece.get().map(Piece::value)
    }

    pub fn get(&self) -> &'static T {
        self.piece().value()
    }

    pub fn lock(&self) -> Guard {
        Guard::acquire(self.piece().lock.get())
    }

    fn piece(&self) -> &'static Piece<T> {
        self.piece.get_or_init(|| self.attach())
    }

    #[cold]
    fn attach(&self) -> &'static Piece<T> {
        const { assert!(align_of::<Piece<T>>() <= pg_sys::PG_CACHE_LINE_SIZE as usize) };
        // SAFETY: ShmemInitStruct returns memory of this size, aligned to a cache line, that lasts
        // as long as the process. The lock lets one process at a time look at it and fill it in.
        unsafe {
            let _creating =
                Guard::acquire(&raw mut (*pg_sys::MainLWLockArray.add(ADDIN_SHMEM_INIT_LOCK)).lock);
            let mut found = false;
            let piece =
                pg_sys::ShmemInitStruct(self.name.as_ptr(), size_of::<Piece<T>>(), &mut found);
            let piece = piece.cast::<Piece<T>>();
            if !found {
                (&raw mut (*piece).is_ready).write(false);
            }
            let lock = UnsafeCell::raw_get(&raw const (*piece).lock);
            // Also after an earlier attempt that failed half-way.
            if !(*piece).is_ready {
                (&raw mut (*piece).value).write(MaybeUninit::new((self.create)()));
                pg_sys::LWLockInitialize(lock, pg_sys::LWLockNewTrancheId());
                (*piece).is_ready = true;
            }
            pg_sys::LWLockRegisterTranche((*lock).tranche.into(), self.name.as_ptr());
            &*piece
        }
    }
}

impl<T> Piece<T> {
    #[inline]
    fn value(&self) -> &T {
        // SAFETY: `attach` hands out a piece only once its value is written.
        unsafe { self.value.assume_init_ref() }
    }
}

/// Holds a lightweight lock, which also holds off cancellation.
pub struct Guard(*mut pg_sys::LWLock);

impl Guard {
    fn acquire(lock: *mut pg_sys::LWLock) -> Self {
        // SAFETY: both callers pass an initialised lock in shared memory.
        unsafe { pg_sys::LWLockAcquire(lock, LW_EXCLUSIVE) };
        Self(lock)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // After an error PostgreSQL releases the lock itself, having already reset the count of
        // held-off interrupts that a release here would lower.
        if !std::thread::panicking() {
            // SAFETY: this process holds the lock.
            unsafe { pg_sys::LWLockRelease(self.0) };
        }
    }
}

/// Asks for room of our own, rather than lean on what is spare. Only while being preloaded.
pub fn request_room() {
    #[cfg(feature = "pg14")]
    // SAFETY: allowed while shared_preload_libraries is being processed.
    unsafe {
        pg_sys::RequestAddinShmemSpace(BUDGET_BYTES);
    }
    #[cfg(not(feature = "pg14"))]
    {
        static mut EARLIER: pg_sys::shmem_request_hook_type = None;

        #[pgrx::pg_guard]
        unsafe extern "C-unwind" fn request() {
            // SAFETY: PostgreSQL calls this hook when requests are allowed; the earlier one is C's.
            unsafe {
                if let Some(earlier) = EARLIER {
                    pg_sys::ffi::pg_guard_ffi_boundary(|| earlier());
                }
                pg_sys::RequestAddinShmemSpace(BUDGET_BYTES);
            }
        }

        // SAFETY: the postmaster has one thread, and is the only process yet.
        unsafe {
            EARLIER = pg_sys::shmem_request_hook;
            pg_sys::shmem_request_hook = Some(request);
        }
    }
}
