//! Who is calling.

use pgrx::pg_sys;

/// The OID of the role that has logged in or was chosen with `SET ROLE`. Calling a
/// `SECURITY DEFINER` function does not change it.
pub fn of_session() -> u32 {
    // SAFETY: reads a variable of this process, which is connected to a database.
    unsafe { pg_sys::GetOuterUserId() }.to_u32()
}

/// Inside a `SECURITY DEFINER` function, this is about the function's owner.
pub fn is_superuser() -> bool {
    // SAFETY: a catalog read inside a transaction.
    unsafe { pg_sys::superuser() }
}

/// Whether the current role is only borrowed, as in a `SECURITY DEFINER` function.
pub fn is_borrowed() -> bool {
    // SAFETY: both read a variable of this process.
    unsafe { pg_sys::InLocalUserIdChange() || pg_sys::InSecurityRestrictedOperation() }
}
