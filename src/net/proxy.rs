//! The forward proxy that is the only way out of a sandbox with an allow list.
//!
//! It listens inside the sandbox's network namespace, and connects from the host's.

use super::allow_list::AllowList;
use super::carry;
use super::dial::{DialError, dial};
use super::endpoint::Endpoint;
use super::http::Head;
use super::proxy_request::{ProxyRequest, RequestKind};
use super::refusal::{Refusal, Status};
use super::relay::{Patience, Relay, Relays};
use crate::call::after;
use crate::error::Result;
use crate::stream::{Acceptor, Timed};
use crate::sys::fd::Event;
use std::io::{self, BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// The proxy's port inside the sandbox. It is below the range that the kernel hands out, so no
/// listener chances on it.
pub(crate) const PORT: u16 = 23128;

const MAX_CONNECTIONS: usize = 128;
const PATIENCE: Patience = Patience {
    usual: Duration::from_secs(3600),
    when_crowded: Duration::from_secs(5),
    crowd: MAX_CONNECTIONS / 2,
    check_interval: Duration::from_secs(1),
};
/// For reading a request's head.
const HEAD_TIME: Duration = Duration::from_secs(30);
const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

const NOT_LISTED: &str = "it is not on the sandbox's network allow list";
const NOT_PUBLIC: &str = "it resolves to a loopback, private or link-local address, \
                          which the allow list must give literally";
const LOOPBACK_HINT: &str =
    "; a server inside the sandbox is reached as localhost, without the proxy";

/// Is told the `host:port` that was refused, and the reason.
type OnRefusal = Box<dyn Fn(&str, &str) + Send + Sync>;

pub(crate) struct Proxy {
    shared: Arc<Shared>,
    acceptor: Acceptor,
}

/// What the threads of all connections use.
struct Shared {
    allow_list: AllowList,
    on_refusal: OnceLock<OnRefusal>,
    relays: Arc<Relays>,
}

impl Proxy {
    pub(crate) fn start(listener: TcpListener, allow_list: AllowList) -> Result<Self> {
        Self::start_with(listener, allow_list, PATIENCE)
    }

    fn start_with(
        listener: TcpListener,
        allow_list: AllowList,
        patience: Patience,
    ) -> Result<Self> {
        let shared = Arc::new(Shared {
            allow_list,
            on_refusal: OnceLock::new(),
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
        direct_hosts.retain(|host| !self.shared.allow_list.has_host(host));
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

    /// Sets who hears of forbidden endpoints. Only the first call counts.
    pub(crate) fn on_refusal(&self, tell: OnRefusal) {
        let _ = self.shared.on_refusal.set(tell);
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
        let upstream = self.connect_if_allowed(&request.endpoint)?;
        Ok((request, upstream))
    }

    fn connect_if_allowed(&self, endpoint: &Endpoint) -> Result<TcpStream, Refusal> {
        // This comes before the look-up, because a name sent to a resolver can carry data out.
        if !self.allow_list.allows(endpoint) {
            return Err(self.forbid(endpoint, NOT_LISTED));
        }

        match dial(endpoint) {
            Ok(upstream) => Ok(upstream),
            Err(DialError::NotPublic) => Err(self.forbid(endpoint, NOT_PUBLIC)),
            Err(DialError::Unreachable(error)) => {
                let reason = format!("cannot reach {endpoint}: {error}");
                Err(Refusal::new(Status::BadGateway, reason))
            }
        }
    }

    /// Reports a forbidden endpoint, and returns the client's answer.
    fn forbid(&self, endpoint: &Endpoint, reason: &str) -> Refusal {
        if let Some(tell) = self.on_refusal.get() {
            tell(&endpoint.to_string(), reason);
        }

        let mut answer = format!("{endpoint} is refused: {reason}");
        if endpoint.is_loopback() {
            answer.push_str(LOOPBACK_HINT);
        }
        Refusal::new(Status::Forbidden, answer)
    }
}

#[cfg(test)]
mod tests;
