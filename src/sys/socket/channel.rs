//! A pair of sockets for messages between two processes.

use super::transfer::{self, Packet};
use crate::sys::ffi::{check, own};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

/// One end of a pair of sockets that keep message boundaries. No message is empty.
pub(crate) struct Channel(OwnedFd);

impl Channel {
    pub(crate) fn pair() -> io::Result<(Self, Self)> {
        let kind = libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC;
        let mut fds = [0; 2];
        // SAFETY: socketpair writes two new descriptors into `fds`, and each gets one owner.
        unsafe {
            check(libc::socketpair(libc::AF_UNIX, kind, 0, fds.as_mut_ptr()))?;
            Ok((Self(own(fds[0])?), Self(own(fds[1])?)))
        }
    }

    /// Blocks for one message. `None` means that the peer has finished.
    pub(crate) fn receive(&self) -> io::Result<Option<Packet>> {
        let packet = transfer::receive(self.as_fd())?;
        if packet.bytes.is_empty() {
            return Ok(None);
        }
        Ok(Some(packet))
    }

    /// Says that nothing more will be sent. Unlike a close, this works though a fork holds a copy.
    pub(crate) fn finish(&self) {
        // SAFETY: shutdown takes integers.
        unsafe { libc::shutdown(self.0.as_raw_fd(), libc::SHUT_WR) };
    }
}

impl From<OwnedFd> for Channel {
    fn from(fd: OwnedFd) -> Self {
        Self(fd)
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
