//! Has a host listen on a control socket.

use super::server::ControlServer;
use crate::host::HostBuilder;
use std::path::PathBuf;

impl HostBuilder {
    /// Listens here for `agent-socket ctl`, from `build` until the host is shut down. The socket is
    /// hidden from the sandbox. It counts as an [`Approver`](crate::Approver), so a call that is
    /// asked about waits for an answer.
    pub fn control(mut self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        self.start_control = Some(Box::new(move |gate| {
            Ok(Box::new(ControlServer::bind(gate, &path)?))
        }));
        self
    }
}
