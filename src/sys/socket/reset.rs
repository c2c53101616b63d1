//! Ending a TCP connection so that its peer sees a failure.

use super::create::connect;
use std::io::{self, ErrorKind};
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

/// If nothing listens on a local port, and Linux picks that very port to connect from, TCP joins
/// the socket to itself. That counts as refused.
pub(crate) fn unless_joined_to_itself(stream: TcpStream) -> io::Result<TcpStream> {
    if let (Ok(ours), Ok(theirs)) = (stream.local_addr(), stream.peer_addr())
        && ours == theirs
    {
        // A plain close would keep the port from its server for a minute.
        reset(&stream);
        return Err(ErrorKind::ConnectionRefused.into());
    }
    Ok(stream)
}
