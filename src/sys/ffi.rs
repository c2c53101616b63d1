//! C's conventions for errors, descriptors and strings, turned into Rust's.

use std::ffi::{CString, OsStr};
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;

/// Turns a negative result into the error that `errno` holds.
pub(super) fn check<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    let zero = T::default();
    if result < zero {
        return Err(io::Error::last_os_error());
    }
    Ok(result)
}

/// Like [`check`], and makes the call again whenever a signal interrupts it.
pub(super) fn retry<T: Default + PartialOrd>(mut call: impl FnMut() -> T) -> io::Result<T> {
    loop {
        match check(call()) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            result => return result,
        }
    }
}

/// Takes the result of a system call that returns a new descriptor.
///
/// # Safety
/// `result` is negative, or a descriptor that nothing else owns.
pub(super) unsafe fn own(result: impl Into<i64>) -> io::Result<OwnedFd> {
    let fd = check(result.into())? as RawFd;
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

pub(super) fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    CString::new(text.as_ref().as_bytes())
        .map_err(|_| io::Error::new(io::ErrorKind::InvalidInput, "it holds a NUL byte"))
}
