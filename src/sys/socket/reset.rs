//! Ending a TCP connection so that its peer sees a failure.

use std::net::TcpStream;
use std::os::fd::AsRawFd;

/// After a plain close the peer would read a clean end, which many take for a success.
///
/// It acts at once, also while another thread polls the stream.
pub(crate) fn reset(stream: &TcpStream) {
    // To connect to no address is to abort the connection.
    let nowhere = libc::sockaddr {
        sa_family: libc::AF_UNSPEC as _,
        sa_data: [0; 14],
    };
    let length = size_of_val(&nowhere) as libc::socklen_t;
    // SAFETY: connect reads as many bytes as it is told, which is the whole value.
    unsafe { libc::connect(stream.as_raw_fd(), &nowhere, length) };
}
