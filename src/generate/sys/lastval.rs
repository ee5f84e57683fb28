//! Makes PostgreSQL's own `lastval()` return an ID, for clients that read new keys that way.
//!
//! `lastval()` returns what this connection remembers of the sequence that it last drew from, and
//! `setval` overwrites that memory. So we draw from the sequence `_snowflake.lastval`, throw the
//! number away, and set it to the ID. No ID is ever read from the sequence, so neither another
//! connection nor a change to the sequence can make one wrong.

use engine::base::diagnostic::{Diagnostic, SqlState};
use pgrx::pg_sys::{self, Oid};

/// The lock that `nextval` takes, and keeps until the transaction ends.
const LOCK: i32 = pg_sys::RowExclusiveLock as i32;

pub fn set(id: i64) -> Result<(), LastvalError> {
    // SAFETY: only this backend's one thread writes the variable.
    if unsafe { pg_sys::XactReadOnly } {
        return Err(LastvalError::ReadOnly);
    }
    let (sequence, owner) = find_sequence().ok_or(LastvalError::NoSequence)?;
    let (mut caller, mut context) = (Oid::INVALID, 0);
    // SAFETY: both are built-in functions, and get the types that they declare. They run as the
    // sequence's owner, since no other role may write it, and they run no code of a user's. If one
    // raises an error, the transaction's abort makes the caller the current user again.
    unsafe {
        pg_sys::GetUserIdAndSecContext(&mut caller, &mut context);
        let as_owner = context | pg_sys::SECURITY_LOCAL_USERID_CHANGE as i32;
        pg_sys::SetUserIdAndSecContext(owner, as_owner);
        let (nextval, setval) = (pg_sys::F_NEXTVAL.into(), pg_sys::F_SETVAL_REGCLASS_INT8.into());
        pg_sys::OidFunctionCall1Coll(nextval, Oid::INVALID, sequence.into());
        pg_sys::OidFunctionCall2Coll(setval, Oid::INVALID, sequence.into(), id.into());
        pg_sys::SetUserIdAndSecContext(caller, context);
    }
    Ok(())
}

/// Locks the sequence, and returns it with its owner.
fn find_sequence() -> Option<(Oid, Oid)> {
    // SAFETY: these read the catalog inside a transaction. A name that is missing gives an invalid
    // OID, which opens no relation, and the relation is read only while it is open.
    unsafe {
        let schema = pg_sys::get_namespace_oid(c"_snowflake".as_ptr(), true);
        let sequence = pg_sys::get_relname_relid(c"lastval".as_ptr(), schema);
        let relation = pg_sys::try_relation_open(sequence, LOCK);
        let class = &*relation.as_ref()?.rd_rel;
        let (is_sequence, owner) =
            (class.relkind as u8 == pg_sys::RELKIND_SEQUENCE, class.relowner);
        pg_sys::relation_close(relation, pg_sys::NoLock as i32);
        is_sequence.then_some((sequence, owner))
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
