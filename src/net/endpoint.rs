//! A host and a port, in one spelling, so that two of them can be compared.

use std::fmt::{self, Display};
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

pub(super) const LOCALHOST: &str = "localhost";
pub(super) const LOOPBACK_ADDRESSES: [&str; 2] = ["127.0.0.1", "::1"];
pub(super) const HTTP_PORT: u16 = 80;
/// The longest name that DNS allows.
const MAX_NAME_BYTES: usize = 253;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Endpoint {
    /// The plainest spelling of an address, or a name in lower case, which may start with `*.`.
    host: String,
    port: u16,
}

impl Endpoint {
    /// Reads `host:port`. An IPv6 address stands in brackets.
    pub(super) fn parse(text: &str) -> Option<Self> {
        if let Ok(address) = text.parse::<SocketAddr>() {
            return Some(address.into());
        }

        let (name, port) = text.rsplit_once(':')?;
        // A last dot only says that the name is complete.
        let name = name.strip_suffix('.').unwrap_or(name);
        if !is_name(name) {
            return None;
        }

        Some(Self {
            host: name.to_ascii_lowercase(),
            port: port.parse().ok()?,
        })
    }

    /// Reads `host[:port]`, as a URL has it.
    pub(super) fn parse_with_default(text: &str, port: u16) -> Option<Self> {
        Self::parse(text).or_else(|| Self::parse(&format!("{text}:{port}")))
    }

    pub(super) fn host(&self) -> &str {
        &self.host
    }

    pub(super) fn port(&self) -> u16 {
        self.port
    }

    /// Asks the host's resolver, unless the host is an address. A name that is sent there can carry
    /// data out, so it must have been allowed.
    pub(super) fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        Ok((self.host(), self.port).to_socket_addrs()?.collect())
    }

    /// Whether it stands for many hosts, as only an entry of the allow list may.
    pub(super) fn is_wildcard(&self) -> bool {
        self.host.starts_with('*')
    }

    /// Whether the host is a literal address, and not a name.
    pub(super) fn is_address(&self) -> bool {
        self.host.parse::<IpAddr>().is_ok()
    }

    /// As an entry, it shows one port of the host's loopback on the sandbox's.
    pub(super) fn is_localhost(&self) -> bool {
        self.host == LOCALHOST
    }

    pub(super) fn loopback_port(&self) -> Option<u16> {
        self.is_loopback().then_some(self.port)
    }

    /// Whether the host, as it is written, means the machine of whoever asks.
    pub(super) fn is_loopback(&self) -> bool {
        match self.host.parse::<IpAddr>() {
            // Servers print `0.0.0.0` as their address, and Linux takes it to mean loopback.
            Ok(address) => address.is_loopback() || address.is_unspecified(),
            Err(_) => self.is_localhost() || self.host.ends_with(".localhost"),
        }
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        Self {
            // `::ffff:127.0.0.1` and `127.0.0.1` are the same host.
            host: address.ip().to_canonical().to_string(),
            port: address.port(),
        }
    }
}

impl Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_ipv6 = self.host.contains(':');
        if is_ipv6 {
            return write!(f, "[{}]:{}", self.host, self.port);
        }
        write!(f, "{}:{}", self.host, self.port)
    }
}

fn is_name(name: &str) -> bool {
    let domain = name.strip_prefix("*.").unwrap_or(name);
    name.len() <= MAX_NAME_BYTES && domain.split('.').all(is_label)
}

fn is_label(label: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    !label.is_empty() && label.bytes().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_known_in_each_spelling() {
        let is_loopback = |host| {
            Endpoint::parse(&format!("{host}:80"))
                .unwrap()
                .is_loopback()
        };

        for host in [
            "127.0.0.2",
            "[::1]",
            "0.0.0.0",
            "LOCALHOST",
            "app.localhost",
        ] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["192.0.2.1", "localhost.example.org"] {
            assert!(!is_loopback(host), "{host}");
        }
    }

    #[test]
    fn each_host_has_one_spelling() {
        for (written, plain) in [
            ("example.org:443", "example.org:443"),
            ("Example.ORG:443", "example.org:443"),
            ("example.org.:443", "example.org:443"),
            ("example.org:0443", "example.org:443"),
            ("a-1_b.example.org:65535", "a-1_b.example.org:65535"),
            ("*.Example.org.:80", "*.example.org:80"),
            ("127.0.0.1:80", "127.0.0.1:80"),
            ("[::ffff:127.0.0.1]:80", "127.0.0.1:80"),
            ("[2001:DB8:0:0::1]:80", "[2001:db8::1]:80"),
        ] {
            assert_eq!(Endpoint::parse(written).unwrap().to_string(), plain);
        }
    }

    #[test]
    fn what_is_not_a_host_and_a_port_is_refused() {
        for text in [
            "example.org",
            "example.org:",
            "example.org:https",
            "example.org:65536",
            ":443",
            "*:443",
            "*example.org:443",
            "a.*.example.org:443",
            "*.*.example.org:443",
            ".example.org:443",
            "a..example.org:443",
            "example.org..:443",
            "user@example.org:443",
            "https://example.org:443",
            "ex ample.org:443",
            "exämple.org:443",
            "::1:80",
        ] {
            assert_eq!(Endpoint::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_name_may_have_253_bytes_and_no_more() {
        let with_length = |length| Endpoint::parse(&format!("{}:1", "a".repeat(length)));
        assert!(with_length(253).is_some());
        assert_eq!(with_length(254), None);
    }

    #[test]
    fn an_address_is_told_from_a_name() {
        let is_address = |text| Endpoint::parse(text).unwrap().is_address();
        assert!(is_address("127.0.0.1:80"));
        assert!(is_address("[::1]:80"));
        assert!(!is_address("localhost:80"));
        assert!(!is_address("127.1:80"));
    }
}
