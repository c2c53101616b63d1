//! The forward proxy that is the only way out of a sandbox with an allow list.
//!
//! It listens inside the sandbox's network namespace, and connects from the host's.

use super::http::{Head, refuse};
use crate::call::after;
use crate::error::Result;
use crate::stream::{Acceptor, Timed};
use crate::sys::fd::Event;
use std::io::{self, BufReader, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Inside the sandbox. It is below the range that the kernel hands out, so no listener chances on it.
pub(crate) const PORT: u16 = 23128;
const MAX_CONNECTIONS: usize = 128;
const HEAD_TIME: Duration = Duration::from_secs(30);
const CONNECT_TIME: Duration = Duration::from_secs(10);
/// One direction of a tunnel may be silent this long.
const IDLE_TIME: Duration = Duration::from_secs(3600);

type OnRefusal = Box<dyn Fn(&str, &str) + Send + Sync>;

/// A host, in lower case or as the plainest spelling of an address, and a port.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Endpoint(String, u16);

impl Endpoint {
    pub(super) fn parse(text: &str) -> Option<Self> {
        if let Ok(address) = text.parse::<SocketAddr>() {
            return Some(Self::of(address));
        }
        let (host, port) = text.rsplit_once(':')?;
        let host = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
        let is_label = |label: &str| {
            !label.is_empty()
                && label
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        let is_name = host.len() <= 253
            && host
                .strip_prefix("*.")
                .unwrap_or(&host)
                .split('.')
                .all(is_label);
        Some(Self(host, port.parse().ok()?)).filter(|_| is_name)
    }

    fn of(address: SocketAddr) -> Self {
        Self(address.ip().to_canonical().to_string(), address.port())
    }

    fn covers(&self, wanted: &Self) -> bool {
        let is_below = |domain| wanted.0.ends_with(domain) && wanted.0.parse::<IpAddr>().is_err();
        self.1 == wanted.1
            && self
                .0
                .strip_prefix('*')
                .map_or(self.0 == wanted.0, is_below)
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            !(v4.is_loopback()
                || v4.is_private()
                || v4.is_link_local()
                || matches!(
                    v4.octets(),
                    [0 | 224.., ..] | [100, 64..=127, ..] | [198, 18 | 19, ..] | [192, 0, 0, _]
                ))
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(IpAddr::V4((u32::from(high) << 16 | u32::from(low)).into()))
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

pub(crate) struct Proxy {
    shared: Arc<Shared>,
    acceptor: Acceptor,
}

struct Shared {
    allowed: Vec<Endpoint>,
    on_refusal: OnceLock<OnRefusal>,
}

impl Proxy {
    pub(crate) fn start(listener: TcpListener, allowed: super::AllowList) -> Result<Self> {
        let shared = Arc::new(Shared {
            allowed: allowed.entries,
            on_refusal: OnceLock::new(),
        });
        let serving = shared.clone();
        let acceptor = Acceptor::start("proxy", listener, MAX_CONNECTIONS, move |client, stop| {
            drop(serving.serve(&client, stop))
        })?;
        Ok(Self { shared, acceptor })
    }

    /// The usual variables. Loopback stays the sandbox's own, but for the hosts that the list names.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let url = format!("http://127.0.0.1:{PORT}");
        let own: Vec<_> = ["localhost", "127.0.0.1", "::1"]
            .into_iter()
            .filter(|host| self.shared.allowed.iter().all(|place| place.0 != *host))
            .collect();
        let both_cases = |(name, value): (&str, String)| {
            [
                (name.to_uppercase(), value.clone()),
                (name.to_owned(), value),
            ]
        };
        let usual = [
            ("http_proxy", url.clone()),
            ("https_proxy", url.clone()),
            ("all_proxy", url),
            ("no_proxy", own.join(",")),
        ];
        usual
            .into_iter()
            .flat_map(both_cases)
            .chain([("NODE_USE_ENV_PROXY".into(), "1".into())])
    }

    pub(crate) fn on_refusal(&self, tell: OnRefusal) {
        let _ = self.shared.on_refusal.set(tell);
    }

    pub(crate) fn stop(&self) {
        self.acceptor.stop();
    }
}

impl Shared {
    fn serve(&self, client: &TcpStream, stop: &Arc<Event>) -> io::Result<()> {
        let mut from = BufReader::new(Timed::new(client, after(HEAD_TIME)).until(stop));
        let opened = Head::read(&mut from)
            .map_err(|why| (400, why.into()))
            .and_then(|head| self.open(&head));
        let Ok((upstream, onward_head)) =
            opened.map_err(|(status, reason)| refuse(client, status, &reason))
        else {
            return Ok(());
        };
        if onward_head.is_empty() {
            Timed::new(client, after(HEAD_TIME))
                .write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
        }
        Timed::new(&upstream, after(HEAD_TIME))
            .write_all(&[onward_head.as_bytes(), from.buffer()].concat())?;
        let (from, to, halt) = (client.try_clone()?, upstream.try_clone()?, stop.clone());
        let outward = crate::sys::thread("proxy", move || relay(&from, &to, &halt))?;
        relay(&upstream, client, stop);
        let _ = outward.join();
        Ok(())
    }

    /// Connects if that is allowed. Returns what to send first, which for a tunnel is nothing.
    fn open(&self, head: &Head) -> Result<(TcpStream, String), (u16, String)> {
        let unclear = || {
            (
                400,
                "only CONNECT host:port and http:// addresses are served".to_owned(),
            )
        };
        if head.method == "CONNECT" {
            return Ok((
                self.connect(&Endpoint::parse(&head.target).ok_or_else(unclear)?)?,
                String::new(),
            ));
        }
        let rest = head.target.strip_prefix("http://").ok_or_else(unclear)?;
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let place = Endpoint::parse(authority)
            .or_else(|| Endpoint::parse(&format!("{authority}:80")))
            .ok_or_else(unclear)?;
        let is_ours = |name: &str| {
            [
                "host",
                "connection",
                "keep-alive",
                "proxy-connection",
                "proxy-authorization",
            ]
            .contains(&name.to_lowercase().as_str())
        };
        let headers: String = head
            .headers
            .iter()
            .filter(|(name, _)| !is_ours(name))
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let slash = if path.starts_with('/') { "" } else { "/" };
        Ok((
            self.connect(&place)?,
            format!(
                "{} {slash}{path} {}\r\nHost: {authority}\r\nConnection: close\r\n{headers}\r\n",
                head.method, head.version
            ),
        ))
    }

    fn connect(&self, wanted: &Endpoint) -> Result<TcpStream, (u16, String)> {
        let name = format!("{}:{}", wanted.0, wanted.1);
        let refused = |why: &str| {
            self.on_refusal.get().inspect(|tell| tell(&name, why));
            Err((403, format!("{name} is refused: {why}")))
        };
        if !self.allowed.iter().any(|place| place.covers(wanted)) {
            return refused("it is not on the sandbox's network allow list");
        }
        let unreachable = |error: io::Error| (502, format!("cannot reach {name}: {error}"));
        // Resolved once, so that what is checked is what is connected to.
        let addresses: Vec<_> = (wanted.0.as_str(), wanted.1)
            .to_socket_addrs()
            .map_err(unreachable)?
            .collect();
        if addresses.iter().any(|&address| !is_public(address.ip()))
            && wanted.0.parse::<IpAddr>().is_err()
        {
            return refused(
                "it resolves to a loopback, private or link-local address, which the allow list must give literally",
            );
        }
        let attempt = |earlier: io::Result<_>, address| {
            earlier.or_else(|_| TcpStream::connect_timeout(address, CONNECT_TIME))
        };
        addresses
            .iter()
            .take(4)
            .fold(Err(io::ErrorKind::NotFound.into()), attempt)
            .map_err(unreachable)
    }
}

/// Copies one direction. A clean end is passed on, and a fault ends both directions.
fn relay(from: &TcpStream, to: &TcpStream, stop: &Event) {
    let _ = to.set_nodelay(true);
    let mut buffer = [0; 32 << 10];
    loop {
        match Timed::new(from, after(IDLE_TIME))
            .until(stop)
            .read(&mut buffer)
        {
            Ok(0) => return drop(to.shutdown(Shutdown::Write)),
            Ok(count)
                if Timed::new(to, after(IDLE_TIME))
                    .until(stop)
                    .write_all(&buffer[..count])
                    .is_ok() => {}
            _ => return drop([from, to].map(|stream| stream.shutdown(Shutdown::Both))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_subdomains_on_its_port_and_nothing_else() {
        let covers = |entry, wanted| {
            Endpoint::parse(entry)
                .unwrap()
                .covers(&Endpoint::parse(wanted).unwrap())
        };
        assert!(
            covers("*.example.org:443", "A.b.Example.org.:443")
                && covers("127.0.0.1:80", "[::ffff:127.0.0.1]:80")
        );
        for wanted in [
            "example.org:443",
            "badexample.org:443",
            "a.example.org:80",
            "a.example.org.test:443",
        ] {
            assert!(!covers("*.example.org:443", wanted), "{wanted}");
        }
        assert!(!covers("*.1:80", "127.0.0.1:80"));
        assert!(
            ["example.org", "*:443", "a@b:1", "https://a:1", "a:70000"]
                .iter()
                .all(|entry| Endpoint::parse(entry).is_none())
        );
    }

    #[test]
    fn addresses_of_the_machine_and_its_networks_are_not_public() {
        for address in [
            "127.0.0.2",
            "0.0.0.0",
            "10.1.1.1",
            "172.16.0.1",
            "192.168.0.1",
            "169.254.1.1",
            "100.64.0.1",
            "::1",
            "::",
            "fe80::1",
            "fd00::1",
            "::ffff:10.0.0.1",
            "64:ff9b::a00:1",
        ] {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        assert!(
            ["192.0.2.1", "2001:db8::1"]
                .iter()
                .all(|address| is_public(address.parse().unwrap()))
        );
    }
}
