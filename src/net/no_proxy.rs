//! The hosts that the owner's `NO_PROXY` keeps from a company's proxy.
//!
//! No standard describes that variable. This reads what curl and Go agree on, and their ports and
//! ranges of addresses.

use super::endpoint::Endpoint;
use std::net::IpAddr;

#[derive(Default)]
pub(super) struct NoProxy(Vec<String>);

impl NoProxy {
    /// The lower-case name wins, as it does for curl.
    pub(super) fn of_this_process() -> Self {
        let values = ["no_proxy", "NO_PROXY"].map(|name| std::env::var(name).unwrap_or_default());
        let set = values.into_iter().find(|value| !value.trim().is_empty());
        Self::parse(&set.unwrap_or_default())
    }

    pub(super) fn parse(list: &str) -> Self {
        let entries = list.split([',', ' ', '\t']).filter(|text| !text.is_empty());
        Self(entries.map(str::to_ascii_lowercase).collect())
    }

    /// Loopback needs no entry. To a proxy, it would be that proxy's own machine.
    pub(super) fn covers(&self, endpoint: &Endpoint) -> bool {
        endpoint.is_loopback() || self.0.iter().any(|entry| entry_covers(entry, endpoint))
    }
}

/// An entry that cannot be read covers nothing.
fn entry_covers(entry: &str, endpoint: &Endpoint) -> bool {
    if entry == "*" {
        return true;
    }

    let host = endpoint.host();
    let domain = entry.trim_start_matches('*').trim_start_matches('.');
    if let Some(with_port) = Endpoint::parse(domain) {
        return with_port.port() == endpoint.port() && host_covers(with_port.host(), host);
    }
    host_covers(domain.trim_end_matches('.'), host)
}

fn host_covers(pattern: &str, host: &str) -> bool {
    if let Ok(address) = host.parse() {
        return range_has(pattern, address).unwrap_or(false);
    }

    let before_domain = host.strip_suffix(pattern);
    before_domain.is_some_and(|before| before.is_empty() || before.ends_with('.'))
}

/// A range is `10.0.0.0/8`, or one address.
fn range_has(range: &str, address: IpAddr) -> Option<bool> {
    let (first, prefix_bits) = match range.split_once('/') {
        Some((first, bits)) => (first, Some(bits.parse::<u32>().ok()?)),
        None => (range, None),
    };

    let first: IpAddr = first.trim_matches(['[', ']']).parse().ok()?;
    let (equal_bits, all_bits) = match (first, address) {
        (IpAddr::V4(a), IpAddr::V4(b)) => ((a.to_bits() ^ b.to_bits()).leading_zeros(), 32),
        (IpAddr::V6(a), IpAddr::V6(b)) => ((a.to_bits() ^ b.to_bits()).leading_zeros(), 128),
        _ => return None,
    };
    Some(equal_bits >= prefix_bits.unwrap_or(all_bits))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_entry_covers_its_own_hosts_and_no_others() {
        for (list, covered, other) in [
            ("example.org", "example.org:1", "badexample.org:1"),
            ("x, Example.ORG.", "a.b.example.org:1", "example.org.y:1"),
            (".example.org", "example.org:1", "org:1"),
            ("*.example.org", "a.example.org:1", "aexample.org:1"),
            ("example.org:80", "a.example.org:80", "a.example.org:443"),
            ("10.1.2.3", "10.1.2.3:1", "10.1.2.2:1"),
            ("10.1.2.3:80", "10.1.2.3:80", "10.1.2.3:81"),
            ("10.0.0.0/9", "10.127.0.1:1", "10.128.0.1:1"),
            ("2001:db8::/32", "[2001:db8::1]:1", "[2001:db9::1]:1"),
            ("2001:db8::1", "[2001:db8::1]:1", "10.0.0.1:1"),
            ("2.3,10.0.0.0/x,.,a", "a:1", "10.1.2.3:1"),
        ] {
            let covers = |text| NoProxy::parse(list).covers(&Endpoint::parse(text).unwrap());
            assert!(covers(covered), "{list} {covered}");
            assert!(!covers(other), "{list} {other}");
        }
    }

    #[test]
    fn a_star_covers_everything_and_an_empty_list_nothing() {
        let endpoint = Endpoint::parse("example.org:443").unwrap();
        assert!(NoProxy::parse("*").covers(&endpoint));
        assert!(!NoProxy::parse(" ,.").covers(&endpoint));
    }
}
