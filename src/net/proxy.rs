//! The forward proxy that is the only way out of a sandbox with an allow list.
//!
//! It listens inside the sandbox's network namespace, and connects from the host's.

use super::carry;
use super::http::Head;
use super::judge::Judge;
use super::proxy_request::{ProxyRequest, RequestKind};
use super::refusal::Refusal;
use super::relay::{MAX_CONNECTIONS, PATIENCE, Patience, Relay, Relays};
use crate::call::after;
use crate::error::Result;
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
const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

pub(crate) struct Proxy {
    shared: Arc<Shared>,
    acceptor: Acceptor,
}

/// What the threads of all connections use.
struct Shared {
    judge: Arc<Judge>,
    relays: Arc<Relays>,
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

        // Loopback stays the sandbox's own, but for the hosts that the list names.
        let mut direct_hosts = LOOPBACK_HOSTS.to_vec();
        direct_hosts.retain(|host| !self.shared.judge.allow_list().has_host(host));
        let direct_hosts = direct_hosts.join(",");

        let mut variables = Vec::new();
        for (name, value) in [
            ("http_proxy", &url),
            ("https_proxy", &url),
            ("all_proxy", &url),
            ("no_proxy", &direct_hosts),
        ] {
            // Programs differ in which case they read.
            variables.push((name.to_uppercase(), value.clone()));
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
        let (request, upstream) = match self.open(&mut from_client) {
            Ok(opened) => opened,
            Err(refusal) => return refusal.send(&client),
        };

        // Reading the head may have taken some of what follows it off the socket.
        let early = from_client.buffer().to_vec();
        let relay = Relay::new(client, upstream, &self.relays, stop);
        match request.kind {
            RequestKind::Tunnel => carry::tunnel(&relay, early),
            RequestKind::Forward(forward) => carry::one_request(&relay, forward, early),
        }
    }

    /// Reads a request, and makes the connection that it asks for.
    fn open(&self, from_client: &mut impl BufRead) -> Result<(ProxyRequest, TcpStream), Refusal> {
        let head = Head::read(from_client)?;
        let request = ProxyRequest::parse(&head)?;
        let upstream = self.judge.connect(&request.endpoint)?;
        Ok((request, upstream))
    }
}

#[cfg(test)]
mod tests;
