//! The loopback interface, which is down in a new network namespace.

use super::create::{DEFAULT_PROTOCOL, new_socket};
use crate::sys::ffi::check;
use std::fs::File;
use std::io::{self, Write};
use std::mem;
use std::net::IpAddr;
use std::os::fd::AsRawFd;

/// The same in every network namespace.
const LOOPBACK_INDEX: u32 = 1;

/// Brings up the loopback interface of this network namespace.
pub(crate) fn raise_loopback() -> io::Result<()> {
    // The request needs a socket in the namespace, and any kind will do.
    let socket = new_socket(libc::AF_INET, libc::SOCK_DGRAM, DEFAULT_PROTOCOL)?;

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

/// Gives that interface one more address, and no route to its neighbours. The kernel does so before
/// this returns, and a refusal of its own is not read.
pub(crate) fn add_to_loopback(address: IpAddr) -> io::Result<()> {
    let kernel = new_socket(libc::AF_NETLINK, libc::SOCK_RAW, libc::NETLINK_ROUTE)?;
    File::from(kernel).write_all(&request_to_add(address))
}

fn request_to_add(address: IpAddr) -> Vec<u8> {
    let (family, octets) = match address {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };

    // An `ifaddrmsg`. Without the flag, an IPv6 address could not be used at once.
    let prefix_bits = 8 * octets.len() as u8;
    let flags = libc::IFA_F_NODAD as u8;
    let mut body = vec![family as u8, prefix_bits, flags, libc::RT_SCOPE_HOST];
    body.extend(LOOPBACK_INDEX.to_ne_bytes());

    // An `rtattr`: its length, its type, and the address.
    let attribute_bytes = 2 * size_of::<u16>() + octets.len();
    body.extend((attribute_bytes as u16).to_ne_bytes());
    body.extend(libc::IFA_LOCAL.to_ne_bytes());
    body.extend(octets);

    // An `nlmsghdr` goes in front. Its sequence number and its sender stay zero.
    let header_bytes = size_of::<libc::nlmsghdr>();
    let mut request = Vec::new();
    request.extend(((header_bytes + body.len()) as u32).to_ne_bytes());
    request.extend(libc::RTM_NEWADDR.to_ne_bytes());
    request.extend(((libc::NLM_F_REQUEST | libc::NLM_F_CREATE) as u16).to_ne_bytes());
    request.resize(header_bytes, 0);
    request.extend(body);
    request
}
