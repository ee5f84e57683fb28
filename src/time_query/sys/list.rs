//! PostgreSQL's lists, in which null is the empty one.

use pgrx::pg_sys;

/// # Safety
/// `list` must be a list, and must not change length while the cells are in use.
pub(super) unsafe fn cells<'p>(list: *mut pg_sys::List) -> &'p mut [pg_sys::ListCell] {
    // SAFETY: a list keeps its cells in one array.
    unsafe {
        match list.as_ref() {
            Some(list) => std::slice::from_raw_parts_mut(list.elements, list.length as usize),
            None => &mut [],
        }
    }
}

/// # Safety
/// `list` must be a list of pointers to `T`.
pub(super) unsafe fn pointers<T>(list: *mut pg_sys::List) -> Vec<*mut T> {
    // SAFETY: as the caller promises.
    unsafe { cells(list).iter().map(|cell| cell.ptr_value.cast()).collect() }
}

/// # Safety
/// `list` must be a list of OIDs.
pub(super) unsafe fn oids(list: *mut pg_sys::List) -> Vec<pg_sys::Oid> {
    // SAFETY: as the caller promises.
    unsafe { cells(list).iter().map(|cell| cell.oid_value).collect() }
}

/// A new list in the current memory context.
pub(super) fn of<T>(items: impl IntoIterator<Item = *mut T>) -> *mut pg_sys::List {
    // SAFETY: `lappend` only stores the pointer.
    items
        .into_iter()
        .fold(std::ptr::null_mut(), |list, item| unsafe { pg_sys::lappend(list, item.cast()) })
}
