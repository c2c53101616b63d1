//! Starts the resolver and the listeners, and joins each client to its place.

use super::fixed::literal_address;
use super::listeners::Listeners;
use super::resolver::Resolver;
use crate::error::{Error, Result};
use crate::net::endpoint::Endpoint;
use crate::net::inside::Inside;
use crate::net::judge::Judge;
use crate::net::relay::{MAX_CONNECTIONS, PATIENCE, Relay, Relays};
use crate::stream::Acceptor;
use crate::sys::fd::Event;
use crate::sys::{self, socket};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

/// Where the C library asks even if there is no `resolv.conf`.
const RESOLVER: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 53);

/// Dropping it ends the resolver, the listeners and their connections.
pub(crate) struct Direct {
    stop_resolver: Arc<Event>,
    _acceptor: Acceptor,
}

impl Direct {
    /// `own_ports` are those of the sandbox's 127.0.0.1 on which we serve something else.
    ///
    /// A socket that cannot be had is only a warning, since the proxy still leads to every place.
    pub(crate) fn start(
        judge: &Arc<Judge>,
        sandbox: &Inside,
        own_ports: &[u16],
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let listeners = Listeners::new()?;
        let direct = Self {
            stop_resolver: Arc::new(Event::new()?),
            _acceptor: accept(judge.clone(), listeners.clone())?,
        };

        for place in judge.allow_list().entries() {
            if let Err(error) = listen_if_fixed(place, sandbox, own_ports, &listeners) {
                warnings.push(format!(
                    "{place} is reached only through the proxy: {error}"
                ));
            }
        }

        match sandbox.bind_udp(RESOLVER) {
            Ok(socket) => {
                socket.set_nonblocking(true)?;
                let resolver = Resolver::new(judge.clone(), sandbox.clone(), listeners);
                let stop = direct.stop_resolver.clone();
                sys::thread("resolver", move || resolver.serve(&socket, &stop))?;
            }
            Err(error) => warnings.push(format!(
                "names are reached only through the proxy: cannot start a resolver: {error}"
            )),
        }
        Ok(direct)
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        self.stop_resolver.set();
    }
}

fn accept(judge: Arc<Judge>, listeners: Listeners) -> Result<Acceptor> {
    let relays = Relays::new(PATIENCE);

    // We do not know the client's protocol, so only the owner can be told a reason.
    let serve = move |(client, place), stop: &Arc<_>| match judge.connect(&place) {
        Ok(server) => drop(Relay::new(client, server, &relays, stop).carry_bytes()),
        Err(_) => socket::reset(&client),
    };
    let acceptor = Acceptor::start("direct", listeners, MAX_CONNECTIONS, serve)?;
    Ok(acceptor)
}

fn listen_if_fixed(
    place: &Endpoint,
    sandbox: &Inside,
    own_ports: &[u16],
    listeners: &Listeners,
) -> Result<()> {
    let listen_on = |address: IpAddr| -> Result<()> {
        let listener = sandbox.listen((address, place.port()))?;
        Ok(listeners.add(listener, place.clone())?)
    };

    // The list may have it twice.
    if listeners.has(place) {
        return Ok(());
    }
    if let Some(address) = literal_address(place) {
        return listen_on(address);
    }

    if place.is_localhost() {
        if own_ports.contains(&place.port()) {
            return Err(Error::invalid("agent-socket uses that port in the sandbox"));
        }
        listen_on(Ipv4Addr::LOCALHOST.into())?;
        // The machine may have no IPv6.
        let _ = listen_on(Ipv6Addr::LOCALHOST.into());
    }
    Ok(())
}
