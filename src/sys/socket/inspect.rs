//! Questions about a Unix socket: who is at its other end, and whether anyone listens.

use super::create::{DEFAULT_PROTOCOL, connect, new_socket};
use crate::sys::fd::{Watch, is_ready};
use crate::sys::ffi::{c_string, check, own};
use crate::sys::pid::Pid;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::{io, mem};

/// The longest path that a socket can have.
pub(crate) const MAX_PATH: usize = 107;

const SO_PEERPIDFD: libc::c_int = 77;

/// Reads a socket option into `value`, whose type must hold nothing but integers.
fn option<T: Copy>(socket: &impl AsFd, name: libc::c_int, mut value: T) -> io::Result<T> {
    let mut size = size_of::<T>() as libc::socklen_t;
    // SAFETY: the kernel writes at most `size` bytes into `value`, and any bytes are valid
    // integers.
    check(unsafe {
        libc::getsockopt(
            socket.as_fd().as_raw_fd(),
            libc::SOL_SOCKET,
            name,
            (&raw mut value).cast(),
            &mut size,
        )
    })?;
    Ok(value)
}

/// The uid and the pid of whoever connected. The pid is 0 outside our pid namespace.
pub(crate) fn peer(stream: &UnixStream) -> io::Result<(u32, Pid)> {
    let blank = libc::ucred {
        pid: 0,
        uid: 0,
        gid: 0,
    };
    let credentials = option(stream, libc::SO_PEERCRED, blank)?;
    Ok((credentials.uid, credentials.pid))
}

/// Whether the process that connected is known to have ended, so that its pid may be another's.
/// Kernels before 6.5 cannot tell.
pub(crate) fn peer_has_ended(stream: &UnixStream) -> bool {
    match peer_pidfd(stream) {
        Ok(process) => is_ready(Watch::read(&process)),
        // Which of the two means "already reaped" depends on the kernel's version.
        Err(error) => matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EINVAL)),
    }
}

fn peer_pidfd(stream: &UnixStream) -> io::Result<OwnedFd> {
    let fd = option::<RawFd>(stream, SO_PEERPIDFD, -1)?;
    // SAFETY: this option's value is a new descriptor.
    unsafe { own(fd) }
}

#[cfg(feature = "cli")]
pub(crate) fn is_listening(socket: &impl AsFd) -> bool {
    let accepts = option::<libc::c_int>(socket, libc::SO_ACCEPTCONN, 0);
    accepts.is_ok_and(|flag| flag != 0)
}

/// Connects and hangs up. It does not wait, even for a server whose backlog is full.
pub(crate) fn knock(path: &Path) -> io::Result<()> {
    let kind = libc::SOCK_STREAM | libc::SOCK_NONBLOCK;
    let socket = new_socket(libc::AF_UNIX, kind, DEFAULT_PROTOCOL)?;
    connect(&socket, &address_of(path)?)
}

fn address_of(path: &Path) -> io::Result<libc::sockaddr_un> {
    let path = c_string(path)?;
    // SAFETY: it holds only integers, so all zeroes is valid.
    let mut address: libc::sockaddr_un = unsafe { mem::zeroed() };
    address.sun_family = libc::AF_UNIX as _;

    // The last byte stays zero, and ends the string.
    for (slot, &byte) in address.sun_path[..MAX_PATH].iter_mut().zip(path.as_bytes()) {
        *slot = byte as _;
    }
    Ok(address)
}
