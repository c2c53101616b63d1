//! A flag that one thread sets and others wait for.

use crate::sys::ffi::own;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

/// A flag that is readable while it is set, so that a `poll` can wait for it.
pub(crate) struct Event(File);

impl Event {
    pub(crate) fn new() -> io::Result<Self> {
        let flags = libc::EFD_CLOEXEC | libc::EFD_NONBLOCK;
        // SAFETY: eventfd takes integers and returns a new descriptor.
        let counter = unsafe { own(libc::eventfd(0, flags)) }?;
        Ok(Self(counter.into()))
    }

    pub(crate) fn set(&self) {
        // Only a full counter fails, and then the flag is set already.
        let _ = (&self.0).write(&1u64.to_ne_bytes());
    }

    pub(crate) fn clear(&self) {
        // Only an empty counter fails, and then the flag is clear already.
        let _ = (&self.0).read(&mut [0; size_of::<u64>()]);
    }
}

impl AsFd for Event {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
