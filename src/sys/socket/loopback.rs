//! The loopback interface, which is down in a new network namespace.

use crate::sys::ffi::{check, own};
use std::os::fd::AsRawFd;
use std::{io, mem};

/// Brings up the loopback interface of this network namespace.
pub(crate) fn raise_loopback() -> io::Result<()> {
    // The request needs a socket in the namespace, and any kind will do.
    let kind = libc::SOCK_DGRAM | libc::SOCK_CLOEXEC;
    // SAFETY: socket takes integers and returns a new descriptor.
    let socket = unsafe { own(libc::socket(libc::AF_INET, kind, 0)) }?;

    // SAFETY: all zeroes is a valid ifreq.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    for (slot, &letter) in request.ifr_name.iter_mut().zip(b"lo") {
        *slot = letter as _;
    }
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as _;

    // SAFETY: this ioctl reads one ifreq.
    check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;
    Ok(())
}
