//! Gets the host sockets of the sandbox's own network.
//!
//! A job makes each of them, with a command's rights. So no thread of the host enters a namespace,
//! and none of these sockets reaches more than a command does.

use crate::call::Call;
use crate::error::Result;
use crate::plan::{Job, REPLY_TIMEOUT};
use crate::process::Runner;
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Inside(pub(crate) Arc<Runner>);

impl Inside {
    pub(crate) fn listen(&self, address: impl Into<SocketAddr>) -> Result<TcpListener> {
        self.socket(&Job::ListenTcp(address.into()))
    }

    pub(super) fn bind_udp(&self, address: impl Into<SocketAddr>) -> Result<UdpSocket> {
        self.socket(&Job::BindUdp(address.into()))
    }

    /// Connects to a port of the sandbox's loopback, in whichever family has a listener.
    pub(super) fn connect(&self, port: u16) -> Result<TcpStream> {
        self.socket(&Job::ConnectTcp(port))
    }

    fn socket<S: From<OwnedFd>>(&self, job: &Job) -> Result<S> {
        let socket = self.0.fetch(job, &Call::within(REPLY_TIMEOUT))?;
        Ok(socket.into())
    }
}
