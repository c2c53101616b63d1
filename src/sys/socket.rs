//! Unix sockets: messages that carry descriptors, and who is at the other end.

use super::fd::{Watch, is_ready, poll};
use super::{check, own, retry};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Instant;

/// The longest path that a socket can have.
pub(crate) const MAX_PATH: usize = 107;

/// A control message with up to five descriptors, laid out as the kernel has it.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    fds: [RawFd; 5],
}

/// One end of a pair of sockets that keep message boundaries. No message is empty.
pub(crate) struct Channel(pub(crate) OwnedFd);

impl Channel {
    pub(crate) fn pair() -> io::Result<(Self, Self)> {
        let mut fds = [0; 2];
        // SAFETY: socketpair writes two new descriptors into `fds`.
        unsafe {
            check(libc::socketpair(
                libc::AF_UNIX,
                libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC,
                0,
                fds.as_mut_ptr(),
            ))?;
            Ok((Self(own(fds[0])?), Self(own(fds[1])?)))
        }
    }

    pub(crate) fn send(
        &self,
        bytes: &[u8],
        fds: &[BorrowedFd],
        deadline: Instant,
    ) -> io::Result<()> {
        send(&self.0, bytes, fds, deadline).map(drop)
    }

    /// Blocks for one message. `None` means that the peer has finished.
    pub(crate) fn receive(&self) -> io::Result<Option<(Vec<u8>, Vec<OwnedFd>)>> {
        let mut bytes = [0; 2048];
        // SAFETY: all zeroes is valid for both structures. The message points to buffers that
        // outlive the call, with their true sizes. The descriptors that arrive are new, and the
        // kernel counts them in `cmsg_len`.
        unsafe {
            let mut rights: Rights = std::mem::zeroed();
            let mut data = libc::iovec {
                iov_base: bytes.as_mut_ptr().cast(),
                iov_len: bytes.len(),
            };
            let mut message: libc::msghdr = std::mem::zeroed();
            (message.msg_iov, message.msg_iovlen) = (&mut data, 1);
            (message.msg_control, message.msg_controllen) = (
                (&raw mut rights).cast(),
                libc::CMSG_LEN(size_of_val(&rights.fds) as u32) as _,
            );
            let length =
                retry(|| libc::recvmsg(self.0.as_raw_fd(), &mut message, libc::MSG_CMSG_CLOEXEC))?;
            let count = (rights.header.cmsg_len as u32).saturating_sub(libc::CMSG_LEN(0)) as usize
                / size_of::<RawFd>();
            let fds = rights
                .fds
                .iter()
                .take(count)
                .map(|&fd| own(fd))
                .collect::<io::Result<_>>()?;
            Ok((length > 0).then(|| (bytes[..length as usize].to_vec(), fds)))
        }
    }

    /// Says that nothing more will be sent. Unlike a close, this works though a fork holds a copy.
    pub(crate) fn finish(&self) {
        // SAFETY: shutdown takes integers.
        unsafe { libc::shutdown(self.0.as_raw_fd(), libc::SHUT_WR) };
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Sends what the socket has room for, waiting for room until the deadline. Never raises SIGPIPE.
pub(crate) fn send(
    socket: &impl AsFd,
    bytes: &[u8],
    fds: &[BorrowedFd],
    deadline: Instant,
) -> io::Result<usize> {
    loop {
        // SAFETY: all zeroes is valid for both structures. The message points to buffers that
        // outlive the call and that the kernel only reads; `count` keeps it within `rights`.
        let sent = unsafe {
            let mut rights: Rights = std::mem::zeroed();
            let count = rights
                .fds
                .iter_mut()
                .zip(fds)
                .map(|(slot, fd)| *slot = fd.as_raw_fd())
                .count();
            let mut data = libc::iovec {
                iov_base: bytes.as_ptr().cast_mut().cast(),
                iov_len: bytes.len(),
            };
            let mut message: libc::msghdr = std::mem::zeroed();
            (message.msg_iov, message.msg_iovlen) = (&mut data, 1);
            if count > 0 {
                let length = libc::CMSG_LEN((count * size_of::<RawFd>()) as u32);
                (rights.header.cmsg_level, rights.header.cmsg_type) =
                    (libc::SOL_SOCKET, libc::SCM_RIGHTS);
                rights.header.cmsg_len = length as _;
                (message.msg_control, message.msg_controllen) =
                    ((&raw mut rights).cast(), length as _);
            }
            retry(|| {
                libc::sendmsg(
                    socket.as_fd().as_raw_fd(),
                    &message,
                    libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT,
                )
            })
        };
        match sent {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                if !poll(&mut [Watch::write(socket)], Some(deadline))? {
                    return Err(io::ErrorKind::TimedOut.into());
                }
            }
            sent => return sent.map(|count| count as usize),
        }
    }
}

/// Reads a socket option into `value`, whose type must hold nothing but integers.
fn option<T: Copy>(socket: &impl AsFd, name: libc::c_int, mut value: T) -> io::Result<T> {
    let mut size = size_of::<T>() as libc::socklen_t;
    // SAFETY: the kernel writes at most `size` bytes into `value`, and for integers any bytes are valid.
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

/// Who connected. The pid is 0 for a process outside our pid namespace.
pub(crate) fn peer(stream: &UnixStream) -> io::Result<(u32, i32)> {
    option(
        stream,
        libc::SO_PEERCRED,
        libc::ucred {
            pid: 0,
            uid: 0,
            gid: 0,
        },
    )
    .map(|who| (who.uid, who.pid))
}

/// Whether the process that connected is known to have ended, so that its pid may be another's.
/// Kernels before 6.5 cannot tell.
pub(crate) fn peer_has_ended(stream: &UnixStream) -> bool {
    const SO_PEERPIDFD: libc::c_int = 77;
    // SAFETY: this option's value is a new descriptor.
    let process = option::<RawFd>(stream, SO_PEERPIDFD, -1).and_then(|fd| unsafe { own(fd) });
    match process {
        Ok(process) => is_ready(Watch::read(&process)),
        Err(error) => matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EINVAL)),
    }
}

/// Brings up the loopback interface of this network namespace.
pub(crate) fn raise_loopback() -> io::Result<()> {
    // SAFETY: socket returns a new descriptor, all zeroes is a valid ifreq, and the ioctl reads one.
    unsafe {
        let socket = own(libc::socket(
            libc::AF_INET,
            libc::SOCK_DGRAM | libc::SOCK_CLOEXEC,
            0,
        ))?;
        let mut request: libc::ifreq = std::mem::zeroed();
        (request.ifr_name[0], request.ifr_name[1]) = (b'l' as _, b'o' as _);
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as _;
        check(libc::ioctl(
            socket.as_raw_fd(),
            libc::SIOCSIFFLAGS as _,
            &request,
        ))
        .map(drop)
    }
}

/// Connects and hangs up. It does not wait, even for a server whose backlog is full.
pub(crate) fn knock(path: &std::path::Path) -> io::Result<()> {
    let path = super::c_string(path)?;
    // SAFETY: socket returns a new descriptor, all zeroes is a valid address, the copy leaves its
    // last byte zero, and connect reads the size that it is given.
    unsafe {
        let socket = own(libc::socket(
            libc::AF_UNIX,
            libc::SOCK_STREAM | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK,
            0,
        ))?;
        let mut address: libc::sockaddr_un = std::mem::zeroed();
        address.sun_family = libc::AF_UNIX as _;
        address
            .sun_path
            .iter_mut()
            .zip(path.as_bytes())
            .take(MAX_PATH)
            .for_each(|(to, &byte)| *to = byte as _);
        check(libc::connect(
            socket.as_raw_fd(),
            (&raw const address).cast(),
            size_of_val(&address) as _,
        ))
        .map(drop)
    }
}

#[cfg(feature = "cli")]
pub(crate) fn is_listening(socket: &impl AsFd) -> bool {
    option::<libc::c_int>(socket, libc::SO_ACCEPTCONN, 0).is_ok_and(|listening| listening != 0)
}
