//! Named pieces of shared memory, each with a lock.
//!
//! A piece is initialised by the first process that uses it. The postmaster only allocates its room and never
//! attaches: after a crash there is new memory, and new children would inherit a pointer into the old.
//!
//! During an upgrade, old and new libraries run in one server and find each other's pieces by name. So
//! a name never changes, and a change to any piece's bytes or their meaning raises [`FORMAT`]. A library
//! that finds a piece of another format or size refuses, and never makes a second generator.

use std::cell::UnsafeCell;
use std::ffi::CStr;
use std::mem::MaybeUninit;

use engine::base::atom::Atom;
use engine::daily;
use engine::generator::bookkeeping::Bookkeeping;
use engine::generator::shared::Shared;
use once_cell::race::OnceRef;
use pgrx::pg_sys::{self, LWLockMode::LW_EXCLUSIVE};

use super::allocation;

/// The version of the bytes in all pieces. Every release so far has this one.
const FORMAT: u8 = 1;

/// The index of `AddinShmemInitLock` in `MainLWLockArray`, the same in PostgreSQL 14 to 18.
const ADDIN_SHMEM_INIT_LOCK: usize = 21;

/// # Safety
/// The type must hold no pointer and nothing to drop, and synchronise every write across processes.
pub unsafe trait Shareable: Sync + 'static {}

// SAFETY: it is one atomic integer.
unsafe impl Shareable for Atom {}
// SAFETY: each element is shareable.
unsafe impl<const N: usize> Shareable for [Atom; N] {}
// SAFETY: it is built from `Atom`s alone.
unsafe impl Shareable for Shared {}
// SAFETY: it is built from `Atom`s alone.
unsafe impl Shareable for Bookkeeping {}
// SAFETY: it is built from `Atom`s, and from bytes that never change.
unsafe impl Shareable for daily::DailyState {}
// SAFETY: it is built from `Atom`s alone.
unsafe impl Shareable for daily::Holders {}

/// Defines a [`Shareable`] struct of `Atom`s, or of arrays of them, that all start at zero.
macro_rules! shareable {
    ($(#[$doc:meta])* $vis:vis struct $name:ident { $($(#[$about:meta])* $field:ident: $type:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Default)]
        #[repr(C)]
        $vis struct $name { $($(#[$about])* $field: $type,)+ }

        #[allow(unsafe_code)]
        // SAFETY: the bounds prove that every field is shareable.
        unsafe impl $crate::sys::shmem::Shareable for $name where $($type: $crate::sys::shmem::Shareable,)+ {}
    };
}
pub(crate) use shareable;

#[repr(C)]
struct Stored<T> {
    value: MaybeUninit<T>,
    lock: UnsafeCell<pg_sys::LWLock>,
    /// [`FORMAT`] of the library that filled the piece in, or zero until then.
    format: u8,
}

// SAFETY: `T` is `Sync`, the lock is made for sharing, and `format` is written only before a
// reference to the piece exists.
unsafe impl<T: Shareable> Sync for Stored<T> {}

pub struct Piece<T: Shareable> {
    name: &'static CStr,
    create: fn() -> T,
    stored: OnceRef<'static, Stored<T>>,
}

impl<T: Shareable> Piece<T> {
    /// `create` runs once in each incarnation of the server, under a lock.
    pub const fn new(name: &'static CStr, create: fn() -> T) -> Self {
        Self { name, create, stored: OnceRef::new() }
    }

    /// The value, if this process has attached to it. Cannot fail.
    #[inline]
    pub fn attached(&self) -> Option<&'static T> {
        self.stored.get().map(Stored::value)
    }

    pub fn get(&self) -> &'static T {
        self.stored().value()
    }

    pub fn lock(&self) -> Guard {
        Guard::acquire(self.stored().lock.get())
    }

    fn stored(&self) -> &'static Stored<T> {
        self.stored.get_or_init(|| self.attach())
    }

    /// Allocates the piece before the lock table can use up the spare room. Only the postmaster calls this.
    pub fn set_aside(&self) {
        self.locate();
    }

    /// The piece, and the lock that lets one process at a time look at it and fill it in.
    fn locate(&self) -> (*mut Stored<T>, Guard) {
        const { assert!(align_of::<Stored<T>>() <= pg_sys::PG_CACHE_LINE_SIZE as usize) };
        // SAFETY: we take the lock that `find_or_make` needs. The memory has a piece's size and alignment.
        unsafe {
            let creating =
                Guard::acquire(&raw mut (*pg_sys::MainLWLockArray.add(ADDIN_SHMEM_INIT_LOCK)).lock);
            let (piece, is_new) = allocation::find_or_make(self.name, size_of::<Stored<T>>());
            let piece = piece.cast::<Stored<T>>();
            if is_new {
                (&raw mut (*piece).format).write(0);
            }
            (piece, creating)
        }
    }

    #[cold]
    fn attach(&self) -> &'static Stored<T> {
        let (piece, _creating) = self.locate();
        // SAFETY: the piece lasts as long as the process, and we hold the lock for filling it in.
        unsafe {
            let lock = UnsafeCell::raw_get(&raw const (*piece).lock);
            // The format is zero if the piece is new, was only set aside, or an attempt to fill it in failed.
            if (*piece).format == 0 {
                self.fill_in(piece);
            } else if (*piece).format != FORMAT {
                allocation::refuse(self.name);
            }
            pg_sys::LWLockRegisterTranche((*lock).tranche.into(), self.name.as_ptr());
            &*piece
        }
    }

    /// It is not inlined, because its large stack frame would cost every new connection some page faults.
    ///
    /// # Safety
    /// `piece` must come from [`Piece::locate`], whose lock must still be held.
    #[inline(never)]
    unsafe fn fill_in(&self, piece: *mut Stored<T>) {
        // SAFETY: as the caller promises.
        unsafe {
            allocation::refuse_another(self.name, piece.cast());
            (&raw mut (*piece).value).write(MaybeUninit::new((self.create)()));
            let lock = UnsafeCell::raw_get(&raw const (*piece).lock);
            pg_sys::LWLockInitialize(lock, pg_sys::LWLockNewTrancheId());
            (*piece).format = FORMAT;
        }
    }
}

impl<T> Stored<T> {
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
        // Do not release the lock during an error. PostgreSQL releases it itself, and has already zeroed the
        // count of held-off interrupts, which a release here would take below zero.
        if !std::thread::panicking() {
            // SAFETY: this process holds the lock.
            unsafe { pg_sys::LWLockRelease(self.0) };
        }
    }
}
