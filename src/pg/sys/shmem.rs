//! Named pieces of shared memory, each with a lock.
//!
//! A piece is filled in on first use. The postmaster only sets its room aside and never attaches,
//! because after a crash its new children get new memory.

use std::cell::UnsafeCell;
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use once_cell::race::OnceRef;
use pgrx::pg_sys::{self, LWLockMode::LW_EXCLUSIVE};

use super::allocation;
use crate::engine::base::atom::Atom;
use crate::engine::daily;
use crate::engine::generator::shared::Shared;
use crate::engine::generator::supplement::Supplement;

/// Its position among the named locks, the same in PostgreSQL 14 to 18.
const ADDIN_SHMEM_INIT_LOCK: usize = 21;

/// # Safety
/// The type must hold no pointer and nothing to drop, and synchronise every write across processes.
pub unsafe trait Shareable: Sync + 'static {}

// SAFETY: it is built from `Atom`s alone.
unsafe impl Shareable for Shared {}
// SAFETY: it is built from `Atom`s alone.
unsafe impl Shareable for Supplement {}
// SAFETY: it is built from `Atom`s, and from bytes that never change.
unsafe impl Shareable for daily::DailyState {}
// SAFETY: it is built from `Atom`s alone.
unsafe impl Shareable for daily::Holders {}
// SAFETY: an `Atom` is one atomic integer.
unsafe impl<const N: usize> Shareable for [Atom; N] {}

/// Release 1.0.0 shares pieces with this library, so these fields stay as they are.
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
    /// Where the postmaster has set the piece aside.
    reserved: AtomicPtr<Piece<T>>,
}

impl<T: Shareable> Segment<T> {
    /// `create` runs once in each incarnation of the server, under a lock.
    pub const fn new(name: &'static CStr, create: fn() -> T) -> Self {
        Self { name, create, piece: OnceRef::new(), reserved: AtomicPtr::new(std::ptr::null_mut()) }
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

    /// Sets the piece's room aside before the lock table can take it. Only the postmaster calls this.
    pub fn reserve(&self) {
        self.reserved.store(self.locate().0, Relaxed);
    }

    /// The value as the postmaster's children have left it, if any of them used it.
    pub fn left_behind(&self) -> Option<&T> {
        // SAFETY: the postmaster keeps its shared memory until its exit callbacks have run.
        let piece = unsafe { self.reserved.load(Relaxed).as_ref() }?;
        piece.is_ready.then(|| piece.value())
    }

    /// The piece, and the lock that lets one process at a time look at it and fill it in.
    fn locate(&self) -> (*mut Piece<T>, Guard) {
        const { assert!(align_of::<Piece<T>>() <= pg_sys::PG_CACHE_LINE_SIZE as usize) };
        // SAFETY: the lock is the one that `find_or_make` needs, and the memory has the size and
        // the alignment of a piece.
        unsafe {
            let creating =
                Guard::acquire(&raw mut (*pg_sys::MainLWLockArray.add(ADDIN_SHMEM_INIT_LOCK)).lock);
            let (piece, is_new) = allocation::find_or_make(self.name, size_of::<Piece<T>>());
            let piece = piece.cast::<Piece<T>>();
            if is_new {
                (&raw mut (*piece).is_ready).write(false);
            }
            (piece, creating)
        }
    }

    #[cold]
    fn attach(&self) -> &'static Piece<T> {
        let (piece, _creating) = self.locate();
        // SAFETY: the piece lasts as long as the process, and we hold the lock for filling it in.
        unsafe {
            let lock = UnsafeCell::raw_get(&raw const (*piece).lock);
            // It may be new, set aside by the postmaster, or left by an attempt that failed half-way.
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
        // SAFETY: a piece is handed out only once its value is written.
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
