//! The allowed places that a client reaches without asking the resolver.

use crate::net::allow_list::AllowList;
use crate::net::endpoint::{Endpoint, LOOPBACK_ADDRESSES};
use std::net::IpAddr;

/// The address of such an entry is added to the sandbox's loopback interface.
///
/// An address of loopback itself is not among them. It stays the sandbox's own, and only the proxy
/// leads to the host's.
pub(super) fn literal_address(entry: &Endpoint) -> Option<IpAddr> {
    let address: IpAddr = entry.host().parse().ok()?;
    (!entry.is_loopback()).then_some(address)
}

pub(crate) fn literal_addresses(list: &AllowList) -> impl Iterator<Item = IpAddr> {
    list.entries().iter().filter_map(literal_address)
}

/// The ports of the host's loopback that appear on the sandbox's.
pub(crate) fn localhost_ports(list: &AllowList) -> impl Iterator<Item = u16> {
    let is_localhost = |entry: &&Endpoint| entry.is_localhost();
    let entries = list.entries().iter();
    entries.filter(is_localhost).map(Endpoint::port)
}

/// A warning for each listed address of loopback at which a client without the proxy would find
/// the sandbox's own port. To lead that port out would take it from commands' servers.
pub(crate) fn loopback_warnings(list: &AllowList) -> Vec<String> {
    let mut warnings = Vec::new();
    for entry in list.entries() {
        let port = entry.port();
        let is_usual_address = LOOPBACK_ADDRESSES.contains(&entry.host());

        if is_usual_address && !localhost_ports(list).any(|other| other == port) {
            warnings.push(format!(
                "{entry} is reached only through the proxy, which Go and some other programs do \
                 not use for loopback; --allow localhost:{port} serves those too"
            ));
        }
    }
    warnings
}
