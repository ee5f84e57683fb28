//! Makes PostgreSQL's own `lastval()` return an ID, for clients that read new keys that way.
//!
//! `lastval()` returns what this connection remembers of the sequence that it last drew from, and
//! `setval` overwrites that memory. So we draw from the sequence `_snowflake.lastval`, throw the
//! number away, and set it to the ID. No ID is ever read from the sequence, so neither another
//! connection nor a change to the sequence can make one wrong.

use std::cell::Cell;

use engine::base::diagnostic::{Diagnostic, SqlState};
use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;
use pgrx::pg_sys::{self, Datum, FunctionCallInfo, Oid, PGFunction};

use crate::sys::local::{Local, MainThread};

/// The lock that `nextval` takes, and keeps until the transaction ends.
const LOCK: i32 = pg_sys::RowExclusiveLock as i32;

// Declared here because pgrx's bindings wrap each call in an error guard, which would add a third to the cost.
unsafe extern "C-unwind" {
    fn nextval_internal(sequence: Oid, checks_rights: bool) -> i64;
    fn setval_oid(call: FunctionCallInfo) -> Datum;
    fn DirectFunctionCall2Coll(function: PGFunction, collation: Oid, a: Datum, b: Datum) -> Datum;
    fn GetUserIdAndSecContext(role: *mut Oid, context: *mut i32);
    fn SetUserIdAndSecContext(role: Oid, context: i32);
}

#[derive(Clone, Copy, PartialEq)]
pub struct LastvalSequence {
    oid: Oid,
    owner: Oid,
}

static KNOWN: Local<Cell<Option<LastvalSequence>>> = Local::new(Cell::new(None));

/// Handles a relcache invalidation of `relation`, where an invalid OID means every relation.
pub fn note_change(thread: MainThread, relation: Oid) {
    KNOWN.on(thread).update(|known| known.filter(|it| ![it.oid, Oid::INVALID].contains(&relation)));
}

fn is_read_only() -> bool {
    // SAFETY: only this backend's one thread writes the variable.
    unsafe { pg_sys::XactReadOnly }
}

impl LastvalSequence {
    /// The sequence as an earlier call has found it, if this transaction may write it.
    #[inline]
    pub fn known(thread: MainThread) -> Option<Self> {
        KNOWN.on(thread).get().filter(|_| !is_read_only())
    }

    /// `None` if the sequence has changed. Only a quick way may call this, as an error jumps over the caller.
    #[inline]
    pub fn set_quickly(self, thread: MainThread, id: i64) -> Option<i64> {
        // SAFETY: a quick way has nothing to drop.
        unsafe {
            nextval_internal(self.oid, false);
            // Only now is the sequence locked, and any change of its owner known.
            (KNOWN.on(thread).get() == Some(self)).then(|| self.overwrite(id))
        }
    }

    pub fn find_and_set(thread: MainThread, id: i64) -> Result<(), LastvalError> {
        if is_read_only() {
            return Err(LastvalError::ReadOnly);
        }
        let sequence = Self::find().ok_or(LastvalError::NoSequence)?;
        KNOWN.on(thread).set(Some(sequence));
        // SAFETY: the boundary turns an error into a panic, and the closure has nothing to drop.
        unsafe {
            pg_guard_ffi_boundary(|| {
                nextval_internal(sequence.oid, false);
                sequence.overwrite(id)
            });
        }
        Ok(())
    }

    /// # Safety
    /// An error may jump over the caller.
    #[inline]
    unsafe fn overwrite(self, id: i64) -> i64 {
        let (mut caller, mut context) = (Oid::INVALID, 0);
        // SAFETY: `setval` gets the types that it declares. It runs as the sequence's owner, since no other
        // role may write the sequence, and it runs no code of a user's. If it raises an error, the
        // transaction's abort makes the caller the current user again.
        unsafe {
            GetUserIdAndSecContext(&mut caller, &mut context);
            SetUserIdAndSecContext(
                self.owner,
                context | pg_sys::SECURITY_LOCAL_USERID_CHANGE as i32,
            );
            DirectFunctionCall2Coll(Some(setval_oid), Oid::INVALID, self.oid.into(), id.into());
            SetUserIdAndSecContext(caller, context);
        }
        id
    }

    /// Also locks the sequence.
    fn find() -> Option<Self> {
        // SAFETY: these read the catalog inside a transaction. A name that is missing gives an invalid
        // OID, which opens no relation, and the relation is read only while it is open.
        unsafe {
            let schema = pg_sys::get_namespace_oid(c"_snowflake".as_ptr(), true);
            let oid = pg_sys::get_relname_relid(c"lastval".as_ptr(), schema);
            let relation = pg_sys::try_relation_open(oid, LOCK);
            let class = &*relation.as_ref()?.rd_rel;
            let (is_sequence, owner) =
                (class.relkind as u8 == pg_sys::RELKIND_SEQUENCE, class.relowner);
            pg_sys::relation_close(relation, pg_sys::NoLock as i32);
            is_sequence.then_some(Self { oid, owner })
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum LastvalError {
    #[error("cannot execute snowflake_serial() in a read-only transaction")]
    ReadOnly,
    #[error("sequence \"_snowflake.lastval\" is missing")]
    NoSequence,
}

impl Diagnostic for LastvalError {
    fn sql_state(&self) -> SqlState {
        match self {
            Self::ReadOnly => SqlState::ReadOnly,
            Self::NoSequence => SqlState::NotReady,
        }
    }

    fn detail(&self) -> String {
        "snowflake_serial() writes each ID to the sequence _snowflake.lastval, so that lastval() \
         returns it."
            .into()
    }

    fn hint(&self) -> String {
        match self {
            Self::ReadOnly => "Call snowflake_id(), which works in a read-only transaction.",
            Self::NoSequence => "If the sequence or its schema was renamed, give it its name back.",
        }
        .into()
    }
}
