//! Chooses the way to an allowed endpoint, from the host's network.

use super::address::is_public;
use super::company_proxy::CompanyProxy;
use super::endpoint::Endpoint;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

pub(super) enum Route<'a> {
    /// The name is resolved once, so that what was checked is what is connected to.
    Direct(Vec<SocketAddr>),
    Through(&'a CompanyProxy),
}

#[derive(Debug)]
pub(super) enum NoRoute {
    /// A name leads to this address, of this machine or of a network around it.
    NotPublic(Endpoint),
    Unresolved(io::Error),
}

/// `is_allowed` tells whether the owner has named an address.
pub(super) fn route<'a>(
    endpoint: &Endpoint,
    company_proxy: Option<&'a CompanyProxy>,
    is_allowed: impl Fn(&Endpoint) -> bool,
) -> Result<Route<'a>, NoRoute> {
    // No resolver gets a say in where this leads.
    if endpoint.is_localhost() {
        let loopback: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        let addresses = loopback.map(|address| (address, endpoint.port()).into());
        return Ok(Route::Direct(addresses.into()));
    }

    let company_proxy = company_proxy.filter(|proxy| proxy.serves(endpoint));
    let addresses = match endpoint.resolve() {
        Ok(addresses) => addresses,
        // Behind a company's proxy, often only that proxy can look the internet's names up.
        Err(error) => {
            return company_proxy
                .map(Route::Through)
                .ok_or(NoRoute::Unresolved(error));
        }
    };
    if let Some(address) = first_forbidden(&addresses, is_allowed) {
        return Err(NoRoute::NotPublic(address));
    }

    let is_this_machine = addresses.iter().any(|each| each.ip().is_loopback());
    match company_proxy {
        Some(proxy) if !is_this_machine => Ok(Route::Through(proxy)),
        _ => Ok(Route::Direct(addresses)),
    }
}

/// Whoever controls a name can point it anywhere. So an address that is not public is reached only
/// if the owner has named that very address and port.
fn first_forbidden(
    addresses: &[SocketAddr],
    is_allowed: impl Fn(&Endpoint) -> bool,
) -> Option<Endpoint> {
    let not_public = addresses.iter().filter(|each| !is_public(each.ip()));
    not_public
        .map(|&address| Endpoint::from(address))
        .find(|address| !is_allowed(address))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn forbidden(addresses: &[&str], listed: &str) -> Option<String> {
        let addresses: Vec<_> = addresses.iter().map(|text| text.parse().unwrap()).collect();
        let found = first_forbidden(&addresses, |address| address.to_string() == listed);
        found.map(|address| address.to_string())
    }

    #[test]
    fn every_address_of_a_name_must_be_public_or_listed_with_its_port() {
        let [public, private, other] = ["192.0.2.1:443", "10.0.0.1:443", "10.0.0.2:443"];

        assert_eq!(forbidden(&[public, public], ""), None);
        assert_eq!(forbidden(&[public, private], private), None);
        assert_eq!(forbidden(&["[::ffff:10.0.0.1]:443"], private), None);

        assert_eq!(forbidden(&[public, private], "").unwrap(), private);
        assert_eq!(
            forbidden(&[private, public], "10.0.0.1:80").unwrap(),
            private
        );
        assert_eq!(forbidden(&[private, other], private).unwrap(), other);
    }

    #[test]
    fn only_localhost_itself_is_a_name_for_loopback() {
        let route_to = |text| route(&Endpoint::parse(text).unwrap(), None, |_| false);

        let Ok(Route::Direct(addresses)) = route_to("localhost:80") else {
            panic!("localhost is refused");
        };
        assert_eq!(format!("{addresses:?}"), "[127.0.0.1:80, [::1]:80]");

        // The C library reads this name as an address.
        let Err(NoRoute::NotPublic(address)) = route_to("127.1:80") else {
            panic!("127.1 is not refused");
        };
        assert_eq!(address.to_string(), "127.0.0.1:80");
    }
}
