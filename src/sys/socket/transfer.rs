//! Sending and receiving bytes together with descriptors.

use crate::sys::fd::{Watch, poll};
use crate::sys::ffi::{own, retry};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::time::Instant;
use std::{io, mem};

/// The rest of a longer message is lost.
const MAX_PACKET_BYTES: usize = 2048;
/// Further descriptors are neither sent nor received.
const MAX_DESCRIPTORS: usize = 5;
/// Not every version of `libc` has a name for it.
const SCM_PIDFD: libc::c_int = 4;

/// One message as it arrived.
pub(crate) struct Packet {
    pub(crate) bytes: Vec<u8>,
    /// Fewer than were sent, if this process has run out of descriptors.
    pub(crate) fds: Vec<OwnedFd>,
}

/// An `SCM_RIGHTS` control message, laid out as the kernel has it.
#[repr(C)]
struct Control {
    header: libc::cmsghdr,
    fds: [RawFd; MAX_DESCRIPTORS],
}

impl Control {
    fn empty() -> Self {
        // SAFETY: it holds only integers, so all zeroes is valid.
        unsafe { mem::zeroed() }
    }

    fn carrying(fds: &[BorrowedFd]) -> Self {
        let mut control = Self::empty();
        for (slot, fd) in control.fds.iter_mut().zip(fds) {
            *slot = fd.as_raw_fd();
        }

        control.header.cmsg_level = libc::SOL_SOCKET;
        control.header.cmsg_type = libc::SCM_RIGHTS;
        control.header.cmsg_len = Self::length_for(fds.len().min(MAX_DESCRIPTORS)) as _;
        control
    }

    /// The length in bytes of a header and `count` descriptors.
    fn length_for(count: usize) -> usize {
        mem::offset_of!(Self, fds) + count * size_of::<RawFd>()
    }

    /// How many descriptors the header says that there are.
    fn count(&self) -> usize {
        // Whoever gave us the socket may have had it report other things, such as the sender's pid
        // and uid. Taken for descriptors, those numbers would close files of ours.
        let holds_descriptors = self.header.cmsg_level == libc::SOL_SOCKET
            && matches!(self.header.cmsg_type, libc::SCM_RIGHTS | SCM_PIDFD);
        if !holds_descriptors {
            return 0;
        }

        // The field's type differs between the C libraries.
        let length: usize = self.header.cmsg_len as _;
        length.saturating_sub(Self::length_for(0)) / size_of::<RawFd>()
    }
}

/// The header of a message that has one buffer and no control message.
fn header_for(data: &mut libc::iovec) -> libc::msghdr {
    // SAFETY: it holds only integers and raw pointers, so all zeroes is valid.
    let mut header: libc::msghdr = unsafe { mem::zeroed() };
    header.msg_iov = data;
    header.msg_iovlen = 1;
    header
}

/// Sends what the socket has room for, waiting for room until the deadline. Never raises SIGPIPE.
pub(crate) fn send(
    socket: &impl AsFd,
    bytes: &[u8],
    fds: &[BorrowedFd],
    deadline: Instant,
) -> io::Result<usize> {
    loop {
        match send_without_waiting(socket.as_fd(), bytes, fds) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            sent => return sent,
        }

        let has_room = poll(&mut [Watch::write(socket)], Some(deadline))?;
        if !has_room {
            return Err(io::ErrorKind::TimedOut.into());
        }
    }
}

fn send_without_waiting(socket: BorrowedFd, bytes: &[u8], fds: &[BorrowedFd]) -> io::Result<usize> {
    let mut data = libc::iovec {
        iov_base: bytes.as_ptr().cast_mut().cast(),
        iov_len: bytes.len(),
    };
    let mut control = Control::carrying(fds);
    let mut header = header_for(&mut data);
    if !fds.is_empty() {
        header.msg_controllen = control.header.cmsg_len;
        header.msg_control = (&raw mut control).cast();
    }

    let flags = libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT;
    // SAFETY: the header points to buffers that outlive the call, with lengths that lie within
    // them, and the kernel only reads them.
    let sent = retry(|| unsafe { libc::sendmsg(socket.as_raw_fd(), &header, flags) })?;
    Ok(sent as usize)
}

/// Blocks for one message. It has no bytes if the peer has finished.
pub(super) fn receive(socket: BorrowedFd) -> io::Result<Packet> {
    let mut buffer = [0u8; MAX_PACKET_BYTES];
    let mut data = libc::iovec {
        iov_base: buffer.as_mut_ptr().cast(),
        iov_len: buffer.len(),
    };
    let mut control = Control::empty();
    let mut header = header_for(&mut data);
    header.msg_control = (&raw mut control).cast();
    header.msg_controllen = Control::length_for(MAX_DESCRIPTORS) as _;

    // Another thread may start a program at any moment, and that must not inherit what arrives.
    let flags = libc::MSG_CMSG_CLOEXEC;
    // SAFETY: the header points to buffers that outlive the call, with their true sizes.
    let length = retry(|| unsafe { libc::recvmsg(socket.as_raw_fd(), &mut header, flags) })?;

    let mut fds = Vec::new();
    for &fd in control.fds.iter().take(control.count()) {
        // SAFETY: the kernel has just made these descriptors, and counted them in the header.
        fds.push(unsafe { own(fd) }?);
    }
    Ok(Packet {
        bytes: buffer[..length as usize].to_vec(),
        fds,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_control_message_has_the_length_that_the_c_library_gives() {
        for count in 0..=MAX_DESCRIPTORS {
            // SAFETY: CMSG_LEN only does arithmetic.
            let expected = unsafe { libc::CMSG_LEN(4 * count as u32) };
            assert_eq!(Control::length_for(count), expected as usize);
        }
    }

    #[test]
    fn a_senders_credentials_are_not_taken_for_descriptors() {
        let (sender, receiver) = std::os::unix::net::UnixDatagram::pair().unwrap();
        // Closing what is not ours would end every test, so nothing that arrives is closed.
        let count_arrivals = |fds: &[BorrowedFd]| {
            send(&sender, b"x", fds, Instant::now()).unwrap();
            receive(receiver.as_fd()).unwrap().fds.leak().len()
        };
        assert_eq!(count_arrivals(&[sender.as_fd()]), 1);

        let on: libc::c_int = 1;
        let value = (&raw const on).cast();
        let socket = receiver.as_raw_fd();
        // SAFETY: this option reads one int.
        let set =
            unsafe { libc::setsockopt(socket, libc::SOL_SOCKET, libc::SO_PASSCRED, value, 4) };
        assert_eq!(set, 0);

        assert_eq!(count_arrivals(&[]), 0);
    }
}
