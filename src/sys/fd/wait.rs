//! Waiting until one of several descriptors is ready.

use crate::sys::ffi::retry;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::ptr;
use std::time::Instant;

/// The kernel passes over an entry whose descriptor is negative.
const NO_DESCRIPTOR: RawFd = -1;
const ONLY_ERRORS_AND_HANG_UPS: i16 = 0;

/// One entry of a [`poll`]. An error or a full hang-up always counts as ready.
#[repr(transparent)]
pub(crate) struct Watch(libc::pollfd);

impl Watch {
    fn new(fd: Option<BorrowedFd>, events: i16) -> Self {
        Self(libc::pollfd {
            fd: fd.map_or(NO_DESCRIPTOR, |fd| fd.as_raw_fd()),
            events,
            revents: 0,
        })
    }

    pub(crate) fn read(fd: &impl AsFd) -> Self {
        Self::new(Some(fd.as_fd()), libc::POLLIN)
    }

    /// With `None` it is never ready.
    pub(crate) fn read_if(fd: Option<&impl AsFd>) -> Self {
        Self::new(fd.map(AsFd::as_fd), libc::POLLIN)
    }

    pub(crate) fn write(fd: &impl AsFd) -> Self {
        Self::new(Some(fd.as_fd()), libc::POLLOUT)
    }

    /// Ready once the peer has closed fully, and not when it has only stopped writing.
    pub(crate) fn closed(fd: Option<BorrowedFd>) -> Self {
        Self::new(fd, ONLY_ERRORS_AND_HANG_UPS)
    }

    /// Ready once the peer has stopped writing, whatever is still unread.
    pub(crate) fn finished(fd: &impl AsFd) -> Self {
        Self::new(Some(fd.as_fd()), libc::POLLRDHUP)
    }

    /// Whether the last [`poll`] found it ready.
    pub(crate) fn ready(&self) -> bool {
        self.0.revents != 0
    }
}

/// Waits until a watch is ready (true) or the deadline has passed (false).
pub(crate) fn poll(watches: &mut [Watch], deadline: Option<Instant>) -> io::Result<bool> {
    let count = watches.len() as libc::nfds_t;
    let entries = watches.as_mut_ptr().cast::<libc::pollfd>();

    let ready_count = retry(|| {
        // Worked out for each try, so that signals cannot lengthen the wait.
        let timeout = deadline.map(time_until);
        let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: `Watch` is a transparent `pollfd`, `count` is the slice's own length, and
        // `timeout` is null or points to a live timespec.
        unsafe { libc::ppoll(entries, count, timeout, ptr::null()) }
    })?;
    Ok(ready_count > 0)
}

fn time_until(deadline: Instant) -> libc::timespec {
    let left = deadline.saturating_duration_since(Instant::now());
    libc::timespec {
        tv_sec: left.as_secs() as _,
        tv_nsec: left.subsec_nanos().into(),
    }
}

/// Whether the watch is ready at this moment.
pub(crate) fn is_ready(watch: Watch) -> bool {
    poll(&mut [watch], Some(Instant::now())).unwrap_or(false)
}
