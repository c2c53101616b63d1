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
            let socket = gate.listen_at(&path)?;
            Ok(Box::new(ControlServer::start(gate, socket, true)?))
        }));
        self
    }

    /// As [`control`](Self::control), for a socket in a hidden folder that the owner has not asked
    /// for. Unless someone attends it, no question waits for it, and a failure only goes to `warn`.
    #[cfg(feature = "cli")]
    pub(crate) fn automatic_control(
        mut self,
        path: PathBuf,
        is_attended: bool,
        warn: fn(String),
    ) -> Self {
        self.start_control = Some(Box::new(move |gate| {
            let socket = crate::net::SocketFile::in_hidden_folder(&path);
            match socket.and_then(|socket| ControlServer::start(gate, socket, is_attended)) {
                Ok(server) => Ok(Box::new(server)),
                Err(error) if is_attended => Err(error.help("name a socket with --control")),
                Err(error) => {
                    let cause = error.cause();
                    warn(format!("the run goes on without a control socket: {cause}"));
                    Ok(Box::new(()))
                }
            }
        }));
        self
    }
}
