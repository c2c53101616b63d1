//! Making a socket, and connecting it, for the kinds and ways that `std` lacks.

use crate::sys::ffi::{check, own};
use std::ffi::c_int;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::{io, ptr};

/// The usual protocol of a family and kind.
pub(super) const DEFAULT_PROTOCOL: c_int = 0;

/// No program that we start inherits it.
pub(super) fn new_socket(family: c_int, kind: c_int, protocol: c_int) -> io::Result<OwnedFd> {
    // SAFETY: socket takes integers and returns a new descriptor.
    unsafe { own(libc::socket(family, kind | libc::SOCK_CLOEXEC, protocol)) }
}

/// `address` is one of the `sockaddr` types.
pub(super) fn connect<Address>(socket: &impl AsFd, address: &Address) -> io::Result<()> {
    let socket = socket.as_fd().as_raw_fd();
    let length = size_of::<Address>() as libc::socklen_t;
    // SAFETY: connect reads `length` bytes, which is the size of what the pointer points to.
    check(unsafe { libc::connect(socket, ptr::from_ref(address).cast(), length) })?;
    Ok(())
}
