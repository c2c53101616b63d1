//! The socket that Codex takes for its executor. Each connection to it gets Codex's own
//! `exec-server` in the sandbox, behind a relay.

use super::command_executor::ExecServer;
use super::relay::Relay;
use crate::agents::gateway::Gateway;
use crate::agents::stops::Stopper;
use crate::agents::turn_end::TurnEnd;
use crate::agents::wiring::Wiring;
use crate::error::Result;
use crate::net::{SocketFile, admits};
use crate::outcome::FailureKind;
use crate::process::Job;
use crate::sandbox::LocalHandle;
use crate::stream::Acceptor;
use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

const MAX_CONNECTIONS: usize = 4;

/// Dropping it removes the socket.
pub(super) struct ExecutorSocket {
    file: SocketFile,
    _acceptor: Acceptor,
}

/// What each connection needs.
struct Shared {
    gateway: Arc<Gateway>,
    exec_server: Arc<ExecServer>,
    stopper: Stopper,
}

impl ExecutorSocket {
    /// `codex` has the words that start Codex, which the sandbox must show.
    pub(super) fn listen(
        wiring: &Wiring,
        sandbox: &LocalHandle,
        codex: &[OsString],
    ) -> Result<Self> {
        let mut argv = codex.to_vec();
        argv.extend(["exec-server", "--listen", "stdio"].map(OsString::from));

        let exec_server = ExecServer {
            runner: sandbox.runner().clone(),
            job: Job::exec(sandbox.workspace(), argv, sandbox.env()),
            trace: wiring.trace("executor"),
        };
        let shared = Shared {
            gateway: wiring.gateway.clone(),
            exec_server: Arc::new(exec_server),
            stopper: wiring.stops.stopper.clone(),
        };

        let (file, listener) = wiring.gate().listen_privately()?;
        let acceptor = Acceptor::start("executor", listener, MAX_CONNECTIONS, move |stream, _| {
            shared.serve(stream);
        })?;

        Ok(Self {
            file,
            _acceptor: acceptor,
        })
    }

    pub(super) fn path(&self) -> &Path {
        self.file.path()
    }
}

impl Shared {
    fn serve(&self, stream: UnixStream) {
        if !admits(&stream) {
            return;
        }

        // Left to itself, Codex would carry on without commands and call the turn complete.
        if let Err(error) = self.relay(stream) {
            let cause = format!("Codex's executor in the sandbox is gone: {error}");
            let end = TurnEnd::failed(FailureKind::Transport, cause);
            self.stopper.stop(end);
        }
    }

    fn relay(&self, stream: UnixStream) -> Result<()> {
        Relay::start(self.gateway.clone(), stream, self.exec_server.clone())?.run()
    }
}
