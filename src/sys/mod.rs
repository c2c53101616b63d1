//! Every `unsafe` block and every use of `libc`: one safe wrapper a system call, and no policy.

pub(crate) mod entry;
pub(crate) mod fd;
pub(crate) mod landlock;
pub(crate) mod mount;
pub(crate) mod process;
pub(crate) mod rights;
pub(crate) mod seccomp;
pub(crate) mod signal;
pub(crate) mod socket;

use std::ffi::{CString, OsStr};
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex. No user code runs under our locks, so poison carries no information.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a named thread. Unlike `thread::spawn`, running out of threads is not a panic.
pub(crate) fn thread<T>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> io::Result<std::thread::JoinHandle<()>> {
    // Boxed, so that the binary has one copy of the machinery.
    let body: Box<dyn FnOnce() + Send> = Box::new(|| drop(body()));
    std::thread::Builder::new().name(name.into()).spawn(body)
}

/// Eight bytes from the kernel's random generator.
pub(crate) fn random() -> io::Result<u64> {
    let mut bytes = [0; 8];
    // SAFETY: the kernel writes at most `bytes.len()` bytes into `bytes`.
    retry(|| unsafe { libc::getrandom(bytes.as_mut_ptr().cast(), bytes.len(), 0) })?;
    Ok(u64::from_ne_bytes(bytes))
}

fn check<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    if result < T::default() {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

fn retry<T: Default + PartialOrd>(mut call: impl FnMut() -> T) -> io::Result<T> {
    loop {
        match check(call()) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Takes the result of a system call that returns a new descriptor.
///
/// # Safety
/// `result` is negative, or a descriptor that nothing else owns.
unsafe fn own(result: impl Into<i64>) -> io::Result<OwnedFd> {
    let fd = check(result.into())? as RawFd;
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    CString::new(text.as_ref().as_bytes())
        .map_err(|_| io::Error::new(io::ErrorKind::InvalidInput, "it holds a NUL byte"))
}
