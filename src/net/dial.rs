//! Makes the proxy's connections, from the host's network.

use super::address::is_public;
use super::attempts::connect_to_any;
use super::endpoint::Endpoint;
use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};

#[derive(Debug)]
pub(super) enum DialError {
    /// A name leads to this machine or to a network around it.
    NotPublic,
    Unreachable(io::Error),
}

/// Connects to an endpoint that the allow list has passed.
pub(super) fn dial(endpoint: &Endpoint) -> Result<TcpStream, DialError> {
    // Resolved once, so that what is checked is what is connected to.
    let addresses = resolve(endpoint).map_err(DialError::Unreachable)?;
    if !may_connect(endpoint, &addresses) {
        return Err(DialError::NotPublic);
    }

    connect_to_any(&addresses).map_err(DialError::Unreachable)
}

fn resolve(endpoint: &Endpoint) -> io::Result<Vec<SocketAddr>> {
    let addresses = (endpoint.host(), endpoint.port()).to_socket_addrs()?;
    Ok(addresses.collect())
}

/// Whoever controls a name can point it anywhere. So an address that is not public is reached only
/// if the owner listed that very address.
fn may_connect(endpoint: &Endpoint, addresses: &[SocketAddr]) -> bool {
    endpoint.is_address() || addresses.iter().all(|address| is_public(address.ip()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::loopback::{ClosedPort, listen, try_accept};

    fn endpoint(host: &str, port: u16) -> Endpoint {
        Endpoint::parse(&format!("{host}:{port}")).unwrap()
    }

    #[test]
    fn loopback_is_reached_by_its_address_and_not_by_a_name() {
        let (listener, address) = listen();

        let by_name = dial(&endpoint("localhost", address.port()));
        assert!(matches!(by_name, Err(DialError::NotPublic)), "{by_name:?}");
        assert!(try_accept(&listener).is_none());

        let by_address = dial(&endpoint("127.0.0.1", address.port())).unwrap();
        assert_eq!(by_address.peer_addr().unwrap(), address);
    }

    #[test]
    fn every_address_of_a_name_must_be_public() {
        let name = endpoint("example.org", 443);
        let public = "192.0.2.1:443".parse().unwrap();
        let private = "10.0.0.1:443".parse().unwrap();

        assert!(may_connect(&name, &[public, public]));
        assert!(!may_connect(&name, &[private]));
        assert!(!may_connect(&name, &[public, private]));
        assert!(!may_connect(&name, &[private, public]));
    }

    #[test]
    fn a_closed_port_is_unreachable_with_the_kernels_reason() {
        let closed = ClosedPort::new();
        let result = dial(&endpoint("127.0.0.1", closed.address.port()));

        let Err(DialError::Unreachable(error)) = result else {
            panic!("{result:?}");
        };
        assert_eq!(error.kind(), io::ErrorKind::ConnectionRefused);
    }
}
