//! Begins a TCP connection without waiting for it, so that several can be tried at once, and checks
//! one that has come about.

use super::create::{DEFAULT_PROTOCOL, connect, new_socket};
use super::reset::reset;
use std::net::{SocketAddr, TcpStream};
use std::{io, mem};

/// The stream does not block. It becomes writable when the attempt has ended, and `take_error` then
/// tells how.
pub(crate) fn begin_connecting(address: SocketAddr) -> io::Result<TcpStream> {
    match address {
        SocketAddr::V4(address) => {
            // SAFETY: all zeroes is a valid sockaddr_in.
            let mut raw: libc::sockaddr_in = unsafe { mem::zeroed() };
            raw.sin_family = libc::AF_INET as _;
            raw.sin_port = address.port().to_be();
            raw.sin_addr.s_addr = address.ip().to_bits().to_be();
            begin(libc::AF_INET, &raw)
        }
        SocketAddr::V6(address) => {
            // SAFETY: all zeroes is a valid sockaddr_in6.
            let mut raw: libc::sockaddr_in6 = unsafe { mem::zeroed() };
            raw.sin6_family = libc::AF_INET6 as _;
            raw.sin6_port = address.port().to_be();
            raw.sin6_addr.s6_addr = address.ip().octets();
            raw.sin6_scope_id = address.scope_id();
            begin(libc::AF_INET6, &raw)
        }
    }
}

/// If nothing listens on a local port, and Linux picks that very port to connect from, TCP joins
/// the socket to itself. That counts as refused.
pub(crate) fn unless_joined_to_itself(stream: TcpStream) -> io::Result<TcpStream> {
    if let (Ok(ours), Ok(theirs)) = (stream.local_addr(), stream.peer_addr())
        && ours == theirs
    {
        // A plain close would keep the port from its server for a minute.
        reset(&stream);
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    Ok(stream)
}

fn begin<Address>(family: libc::c_int, address: &Address) -> io::Result<TcpStream> {
    let kind = libc::SOCK_STREAM | libc::SOCK_NONBLOCK;
    let socket = new_socket(family, kind, DEFAULT_PROTOCOL)?;

    match connect(&socket, address) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
        _ => Ok(socket.into()),
    }
}
