//! Where this library was loaded from.

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Asks the dynamic loader, because `dynamic_library_path` may lead outside PostgreSQL's own folder.
pub fn path() -> PathBuf {
    let mut about = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: the address lies in this library, so `dladdr` fills in `about`. The name in it ends in
    // a zero, and lasts as long as the library is loaded.
    let name = unsafe {
        assert_ne!(libc::dladdr(path as *const _, about.as_mut_ptr()), 0);
        CStr::from_ptr(about.assume_init().dli_fname)
    };
    OsStr::from_bytes(name.to_bytes()).into()
}
