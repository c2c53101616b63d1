//! A set of descriptors that can change while threads wait for it.

use crate::sys::ffi::{check, own, retry};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

/// It is readable while one of its members is, so that a `poll` can wait for all of them.
pub(crate) struct WatchSet(OwnedFd);

impl WatchSet {
    pub(crate) fn new() -> io::Result<Self> {
        // SAFETY: epoll_create1 takes an integer and returns a new descriptor.
        let set = unsafe { own(libc::epoll_create1(libc::EPOLL_CLOEXEC)) }?;
        Ok(Self(set))
    }

    pub(crate) fn add(&self, member: &impl AsFd, key: u64) -> io::Result<()> {
        self.change(libc::EPOLL_CTL_ADD, member.as_fd(), key)
    }

    /// Closing a member is not enough, while a fork of this process holds a copy.
    pub(crate) fn remove(&self, member: &impl AsFd) -> io::Result<()> {
        self.change(libc::EPOLL_CTL_DEL, member.as_fd(), 0)
    }

    fn change(&self, operation: i32, member: BorrowedFd, key: u64) -> io::Result<()> {
        let mut event = libc::epoll_event {
            events: libc::EPOLLIN as u32,
            u64: key,
        };
        let set = self.0.as_raw_fd();
        // SAFETY: epoll_ctl reads one event, and keeps no pointer to it.
        check(unsafe { libc::epoll_ctl(set, operation, member.as_raw_fd(), &mut event) })?;
        Ok(())
    }

    /// The key of a member that is readable now. Several take turns.
    pub(crate) fn next_ready(&self) -> io::Result<Option<u64>> {
        let mut event = libc::epoll_event { events: 0, u64: 0 };
        // SAFETY: epoll_wait writes at most the one event that it is given room for.
        let count = retry(|| unsafe { libc::epoll_wait(self.0.as_raw_fd(), &mut event, 1, 0) })?;
        Ok((count == 1).then_some(event.u64))
    }
}

impl AsFd for WatchSet {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
