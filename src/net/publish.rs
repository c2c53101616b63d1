//! Leads a port of the host's loopback to a server in the sandbox.

use super::inside::Inside;
use super::relay::{MAX_CONNECTIONS, PATIENCE, Relay, Relays};
use crate::error::{Context, Result};
use crate::stream::Acceptor;
use crate::sys::socket;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

/// The host's port is free again once the result is dropped.
pub(crate) fn publish(host_port: u16, sandbox: Inside, port: u16) -> Result<Acceptor> {
    let help = format!("choose another port of the host's, with --publish HOSTPORT:{port}");
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, host_port))
        .context(format_args!("cannot publish on 127.0.0.1:{host_port}"))
        .map_err(|error| error.into_invalid().help(help))?;

    // Each client gets a fresh try, so the server may start and restart at any time.
    let relays = Relays::new(PATIENCE);
    let serve = move |client, stop: &Arc<_>| match sandbox.connect(port) {
        Ok(server) => drop(Relay::new(client, server, &relays, stop).carry_bytes()),
        Err(_) => socket::reset(&client),
    };
    let acceptor = Acceptor::start("publish", listener, MAX_CONNECTIONS, serve)?;
    Ok(acceptor)
}

pub(crate) fn is_in_use(host_port: u16) -> bool {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, host_port));
    listener.is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
}
