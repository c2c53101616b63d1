//! Ending a TCP connection so that its peer sees a failure.

use std::net::TcpStream;
use std::os::fd::AsRawFd;

/// After a plain close the peer would read an empty answer, which many take for a success.
pub(crate) fn reset(stream: TcpStream) {
    let at_once = libc::linger {
        l_onoff: 1,
        l_linger: 0,
    };
    // SAFETY: setsockopt reads as many bytes as it is told, which is the whole value.
    unsafe {
        libc::setsockopt(
            stream.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_LINGER,
            (&raw const at_once).cast(),
            size_of_val(&at_once) as libc::socklen_t,
        )
    };
}
