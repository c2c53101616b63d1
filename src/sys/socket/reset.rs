//! Ending a TCP connection so that its peer sees a failure.

use super::create::connect;
use std::net::TcpStream;

/// After a plain close the peer would read a clean end, which many take for a success.
///
/// It acts at once, also while another thread polls the stream.
pub(crate) fn reset(stream: &TcpStream) {
    // To connect to no address is to abort the connection.
    let nowhere = libc::sockaddr {
        sa_family: libc::AF_UNSPEC as _,
        sa_data: [0; 14],
    };
    let _ = connect(stream, &nowhere);
}
