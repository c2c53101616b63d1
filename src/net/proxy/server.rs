//! The proxy's listener, and the course of one connection through it.

use super::carry;
use super::fetcher::Fetcher;
use super::request::{Forward, ProxyRequest, RequestKind};
use crate::call::after;
use crate::error::Result;
use crate::net::endpoint::{Endpoint, LOCALHOST, LOOPBACK_ADDRESSES};
use crate::net::http::Head;
use crate::net::judge::Judge;
use crate::net::refusal::Refusal;
use crate::net::relay::{MAX_CONNECTIONS, PATIENCE, Patience, Relay, Relays};
use crate::net::route::Route;
use crate::stream::{Acceptor, Timed};
use crate::sys::fd::Event;
use std::io::{self, BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

/// The proxy's port inside the sandbox. It is below the range that the kernel hands out, so no
/// listener chances on it.
pub(crate) const PORT: u16 = 23128;

/// For reading a request's head.
const HEAD_TIME: Duration = Duration::from_secs(30);

pub(crate) struct Proxy {
    shared: Arc<Shared>,
    acceptor: Acceptor,
}

/// What the threads of all connections use.
struct Shared {
    judge: Arc<Judge>,
    relays: Arc<Relays>,
}

/// A request that has passed the judge.
struct Opened<'a> {
    kind: RequestKind,
    /// It leads to the fetcher, if there is one, and otherwise to the server.
    stream: TcpStream,
    fetcher: Option<Fetcher<'a>>,
}

impl Proxy {
    pub(crate) fn start(listener: TcpListener, judge: Arc<Judge>) -> Result<Self> {
        Self::start_with(listener, judge, PATIENCE)
    }

    fn start_with(listener: TcpListener, judge: Arc<Judge>, patience: Patience) -> Result<Self> {
        let shared = Arc::new(Shared {
            judge,
            relays: Relays::new(patience),
        });

        let serving = Arc::clone(&shared);
        let acceptor = Acceptor::start("proxy", listener, MAX_CONNECTIONS, move |client, stop| {
            // A connection that fails is closed, which is all that its client can be told.
            let _ = serving.serve(client, stop);
        })?;

        Ok(Self { shared, acceptor })
    }

    /// The environment variables that lead programs to the proxy.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let url = format!("http://127.0.0.1:{PORT}");

        // Loopback stays the sandbox's own, but for the addresses that the list names. A listed
        // port of `localhost` needs no proxy.
        let list = self.shared.judge.allow_list();
        let mut direct_hosts = vec![LOCALHOST];
        direct_hosts.extend(
            LOOPBACK_ADDRESSES
                .iter()
                .filter(|host| !list.has_host(host)),
        );
        let direct_hosts = direct_hosts.join(",");

        let mut variables = Vec::new();
        for (name, value) in [
            ("http_proxy", &url),
            ("https_proxy", &url),
            ("all_proxy", &url),
            ("no_proxy", &direct_hosts),
        ] {
            // Programs differ in which case they read.
            variables.push((name.to_ascii_uppercase(), value.clone()));
            variables.push((name.to_owned(), value.clone()));
        }
        // Node reads the others only if it is told to.
        variables.push(("NODE_USE_ENV_PROXY".into(), "1".into()));

        variables.into_iter()
    }

    pub(crate) fn stop(&self) {
        self.acceptor.stop();
    }
}

impl Shared {
    fn serve(&self, client: TcpStream, stop: &Arc<Event>) -> io::Result<()> {
        let timed = Timed::new(&client, after(HEAD_TIME)).cut_off_by(stop);
        let mut from_client = BufReader::new(timed);
        let opened = match self.open(&mut from_client) {
            Ok(opened) => opened,
            Err(refusal) => return refusal.send(&client),
        };

        // Reading the head may have taken some of what follows it off the socket.
        let early = from_client.buffer().to_vec();
        let relay = Relay::new(client, opened.stream, &self.relays, stop);
        match opened.kind {
            RequestKind::Tunnel => carry::tunnel(&relay, early),
            RequestKind::Forward(forward) => {
                carry::one_request(&relay, &forward, early, opened.fetcher.as_ref())
            }
        }
    }

    /// Reads a request, and makes the connection that it asks for.
    fn open(&self, from_client: &mut dyn BufRead) -> Result<Opened<'_>, Refusal> {
        let head = Head::read(from_client)?;
        let ProxyRequest { endpoint, kind } = ProxyRequest::parse(&head)?;

        self.judge.ask_if_unlisted(&endpoint)?;

        // What follows an upgrade is not judged, so no other proxy may read it as a request.
        let (stream, fetcher) = match &kind {
            RequestKind::Forward(forward) if !forward.offers_upgrade => {
                self.connect_for(forward, endpoint)?
            }
            _ => (self.judge.connect(&endpoint)?, None),
        };
        Ok(Opened {
            kind,
            stream,
            fetcher,
        })
    }

    /// Many companies' proxies give no tunnel to port 80, so they get a plain request itself.
    fn connect_for(
        &self,
        request: &Forward,
        endpoint: Endpoint,
    ) -> Result<(TcpStream, Option<Fetcher<'_>>), Refusal> {
        match self.judge.route(&endpoint)? {
            Route::Through(proxy) => {
                let fetcher = Fetcher::new(&self.judge, proxy, endpoint);
                Ok((fetcher.connect(request)?, Some(fetcher)))
            }
            direct => Ok((self.judge.connect_by(&direct, &endpoint)?, None)),
        }
    }
}

#[cfg(test)]
mod tests;
